"""The sampler that stands in for `UniformSampleFrames`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from mmaction.datasets import UniformSampleFrames

from ocp_mmaction.backbones.samplers import OrderedUniformSampleFrames


def frames_of(sampler, total, **options):
    np.random.seed(0)  # noqa: NPY002 - mmaction2's samplers draw from it
    return sampler(num_clips=3, **options)(dict(total_frames=total))["frame_inds"].reshape(3, -1).tolist()


@given(st.integers(1, 99), st.booleans())
def test_short_clip_gives_every_frame_in_order(total, test_mode):
    for view in frames_of(OrderedUniformSampleFrames, total, clip_len=100, test_mode=test_mode):
        assert view == sorted(view)
        assert set(view) == set(range(total))


def test_short_clip_is_slowed_evenly():
    assert frames_of(OrderedUniformSampleFrames, 3, clip_len=6) == [[0, 0, 1, 1, 2, 2]] * 3


@given(st.integers(20, 70), st.booleans())
def test_long_clip_gives_the_stock_frames(total, test_mode):
    options = dict(clip_len=20, test_mode=test_mode, seed=7)
    expected = frames_of(UniformSampleFrames, total, **options)
    assert frames_of(OrderedUniformSampleFrames, total, **options) == expected
