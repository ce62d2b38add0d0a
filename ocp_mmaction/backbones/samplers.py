"""A stand-in for the stock sampler that has no option to keep a short clip's order."""

import math
from collections.abc import Callable

import numpy as np
from mmaction.datasets import UniformSampleFrames
from mmaction.registry import TRANSFORMS


@TRANSFORMS.register_module()
class OrderedUniformSampleFrames(UniformSampleFrames):
    """`UniformSampleFrames`, which slows a clip shorter than `clip_len` down and does not wrap it round.

    Other clips get the stock frames. mmaction2's `UniformSample` keeps order too, but it draws other frames
    from those, and fails on a pose annotation as inference is given one, without a `start_index`.
    """

    def _get_train_clips(self, num_frames: int, clip_len: int) -> np.ndarray:
        return _slowed(super()._get_train_clips, num_frames, clip_len)

    def _get_test_clips(self, num_frames: int, clip_len: int) -> np.ndarray:
        return _slowed(super()._get_test_clips, num_frames, clip_len)


def _slowed(sample: Callable[[int, int], np.ndarray], num_frames: int, clip_len: int) -> np.ndarray:
    """Sample as if each frame were repeated until there are enough."""
    repeats = math.ceil(clip_len / num_frames)
    return sample(num_frames * repeats, clip_len) // repeats
