import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def texture():
    def make(height, width, seed=0):
        noise = np.random.default_rng(seed).normal(size=(height, width, 3))
        return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 1.5), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)

    return make


@pytest.fixture(scope="session")
def scene(texture):
    """Frames of a square that moves right 3 pixels a frame, on a background that moves down by `pan`."""

    def make(frames=20, height=96, width=131, side=40, pan=0):
        background, square = texture(height + pan * frames, width), texture(side, side, seed=1)
        images = []
        for frame in range(frames):
            image = background[pan * (frames - frame) :][:height].copy()
            top = (height - side) // 2
            image[top : top + side, 3 * frame : 3 * frame + side] = square
            images.append(image)
        return images

    return make
