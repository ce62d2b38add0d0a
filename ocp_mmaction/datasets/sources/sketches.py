"""A clip in a few numbers a step, which is enough to recognise its copies and its scene."""

from collections.abc import Sequence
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
SIDE = 16  # of a thumbnail, in pixels
_DECODED = VideoSettings(short_side=4 * SIDE)
_BLUR = 2.0  # decoded pixels. Without it, the thumbnail of a crop would not be a crop of the thumbnail


def sketch(path: Path, features: np.ndarray | None = None) -> np.ndarray:
    """The first `MAX_STEPS` steps of a clip, made small.

    Args:
        path: A video, folder of frames or feature file.
        features: The file's (time, channels) values, if they are already loaded.

    Returns:
        For features, a (time, CHANNELS) float32 projection. Else (time, SIDE, SIDE) grey uint8 thumbnails.
    """
    if features is None and is_feature_file(path):
        features = read_features(path)
    if features is not None:
        return np.asarray(features[:MAX_STEPS], np.float32) @ _projection(features.shape[1])
    with closing(read_frames(path, _DECODED)) as frames:
        return np.stack([_thumbnail(frame.image) for frame in islice(frames, MAX_STEPS)])


@cache
def _projection(width: int) -> np.ndarray:
    """(width, CHANNELS) orthogonal directions. They keep distances, exactly so where the width is less."""
    directions = np.random.default_rng(0).standard_normal((max(width, CHANNELS), CHANNELS))
    return np.ascontiguousarray(np.linalg.qr(directions)[0][:width], np.float32)


def _thumbnail(image: np.ndarray) -> np.ndarray:
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (4 * SIDE,) * 2, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(grey, (0, 0), _BLUR), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def are_thumbnails(sketches: Sequence[np.ndarray]) -> bool:
    """Whether the sketches are of pictures. A set never mixes those with features."""
    return sketches[0].ndim == 3
