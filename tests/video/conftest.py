from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest


@pytest.fixture
def scene():
    """Draws a moment of one scene at any size: four colours, and a disc that crosses them in a second."""

    def draw(time, width=96, height=64):
        image = np.empty((height, width, 3), np.uint8)
        image[: height // 2, : width // 2], image[: height // 2, width // 2 :] = (200, 60, 60), (60, 200, 60)
        image[height // 2 :, : width // 2], image[height // 2 :, width // 2 :] = (60, 60, 200), (40, 40, 40)
        centre = (round(width * (0.1 + 0.8 * time)), height // 3)
        return cv2.circle(image, centre, height // 8, (240, 240, 240), -1)

    return draw


@pytest.fixture
def encode(tmp_path):
    """Saves images with PyAV alone. `prepare(container, stream)` may first add to the file."""

    def save(
        name,
        images,
        codec="libx264",
        pix_fmt="yuv420p",
        fps=30,
        times=None,
        prepare=None,
        muxer=None,
        form=None,
        piped=False,
    ):
        path = tmp_path / name
        options = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        written = bytearray()
        target = SimpleNamespace(write=written.extend) if piped else f"file:{path}"
        with av.open(target, "w", form, container_options=muxer) as container:
            stream = container.add_stream(codec, Fraction(fps), options)
            stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
            stream.codec_context.pix_fmt = pix_fmt
            stream.codec_context.thread_count = 1  # the same bytes whatever the number of cores
            if codec == "libx264" and images[0].shape[0] > 1000:
                stream.options = {"preset": "ultrafast"}
            if times is not None:
                stream.codec_context.time_base = Fraction(1, 1000)
            if prepare:
                prepare(container, stream)
            for index, image in enumerate(images):
                frame = av.VideoFrame.from_ndarray(image, format="bgr24")
                if times is not None:
                    frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        if piped:
            path.write_bytes(written)
        return path

    return save
