import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.video.timing import at_most, in_time_order


def kept(times, max_fps=30):
    return [index for index, _, _ in at_most(max_fps, ((time, None) for time in times))]


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([1, 2, 4, 3, 5, 7, 6, 8], [0, 1, 2, 3, 4, 5, 6, 7]),
        ([None, None, None], [0, 1, 2]),
        ([5, 5, 5], [0, 1, 2]),
        ([0, 1, 2, 10], [0, 1, 2, 10]),
    ],
)
def test_frames_keep_their_order_and_get_sorted_times(stamps, times):
    frames = range(len(stamps))
    assert list(in_time_order(zip(stamps, frames, strict=True), 1)) == list(zip(times, frames, strict=True))


@given(st.lists(st.none() | st.integers(-50, 50), min_size=1))
def test_any_stamps_give_every_frame_a_later_time(stamps):
    times, frames = zip(*in_time_order(((stamp, i) for i, stamp in enumerate(stamps)), 25), strict=True)
    assert frames == tuple(range(len(stamps)))
    assert times[0] == 0 and all(np.diff(times) > 0)


@pytest.mark.parametrize(
    ("fps", "step"), [(10, 1), (29.97, 1), (30, 1), (30.3, 1), (59.94, 2), (60, 2), (120, 4)]
)
def test_common_rates_are_thinned_evenly_despite_millisecond_stamps(fps, step):
    assert kept(np.round(np.arange(5000) / fps, 3)) == list(range(0, 5000, step))


def test_a_jittering_clock_loses_no_frame():
    times = np.arange(3000) / 30 + np.random.default_rng(0).uniform(0, 0.003, 3000)
    assert len(kept(times)) == 3000


@given(st.floats(1, 240), st.floats(1, 60))
def test_the_rate_ends_near_the_lower_of_the_two(fps, max_fps):
    count = len(kept(np.arange(0, 40, 1 / fps), max_fps))
    expected = 40 * min(fps, max_fps)
    assert abs(count - expected) <= 0.06 * expected + 1  # a count is whole
