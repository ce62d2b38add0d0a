"""A clip in a few numbers a step, which is enough to recognise its copies and its scene."""

from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ocp_mmaction.datasets.feature_files import is_feature_file, read_features
from ocp_mmaction.video import VideoSettings, read_frames

MAX_STEPS = 300  # ten seconds of video, which bounds the time and memory that a long clip takes
CHANNELS = 16
SIDE, SCENE_SIDE = 16, 64  # pixels of a frame's thumbnail, and of the one picture of the scene
_SCENE_FRAMES = 9
_BLUR = 2.0  # scene pixels. Without it, the thumbnail of a crop would not be a crop of the thumbnail


def sketch(path: Path, features: np.ndarray | None = None) -> np.ndarray:
    """The first `MAX_STEPS` steps of a clip, made small.

    Args:
        path: A video, folder of frames or feature file.
        features: The file's (time, channels) values, if they are already loaded.

    Returns:
        For features, a (time, CHANNELS) float32 projection. Else grey uint8 for `scene_and_thumbnails`.
    """
    if features is None and is_feature_file(path):
        features = read_features(path)
    if features is not None:
        return np.asarray(features[:MAX_STEPS], np.float32) @ _projection(features.shape[1])
    with closing(read_frames(path, VideoSettings(short_side=SCENE_SIDE))) as frames:
        images = (cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY) for frame in islice(frames, MAX_STEPS))
        greys = [_resized(image, SCENE_SIDE) for image in images]
    scene = np.median(greys[:: max(1, len(greys) // _SCENE_FRAMES)], 0).astype(np.uint8)
    thumbnails = [_resized(cv2.GaussianBlur(grey, (0, 0), _BLUR), SIDE) for grey in greys]
    return np.concatenate([scene.reshape(-1, SIDE, SIDE), thumbnails])


def is_of_video(values: np.ndarray) -> bool:
    """Whether a sketch is of pictures, and not of features."""
    return values.ndim == 3


def scene_and_thumbnails(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A video's median picture, (SCENE_SIDE, SCENE_SIDE), and its frames, (time, SIDE, SIDE), as float32."""
    scene, thumbnails = np.split(values.astype(np.float32), [(SCENE_SIDE // SIDE) ** 2])
    return scene.reshape(SCENE_SIDE, SCENE_SIDE), thumbnails


@cache
def _projection(width: int) -> np.ndarray:
    """(width, CHANNELS) orthogonal directions. They keep distances, exactly so where the width is less."""
    directions = np.random.default_rng(0).standard_normal((max(width, CHANNELS), CHANNELS))
    return np.ascontiguousarray(np.linalg.qr(directions)[0][:width], np.float32)


def _resized(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
