import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.video.timing import at_most, at_rate, in_time_order


def kept(times, max_fps=30):
    return [index for index, _, _ in at_most(max_fps, ((time, None) for time in times))]


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([1, 2, 4, 3, 5, 7, 6, 8], [0, 1, 2, 3, 4, 5, 6, 7]),
        ([None, None, None], [0, 1, 2]),
        ([5, 5, 5], [0, 1, 2]),
        ([0, 1, 2, 10], [0, 1, 2, 10]),
        ([100, 101, 102, 0, 5, 10, 15], [0, 1, 2, 3, 8, 13, 18]),
        ([100, 101, 102, 0, 104, 105], [0, 1, 2, 3, 4, 5]),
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


def retimed(times, fps):
    return [index for _, index in at_rate(fps, ((time, index) for index, time in enumerate(times)))]


@pytest.mark.parametrize(
    ("own", "wanted", "frames"),
    [
        (10, 30, [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5]),
        (20, 30, [0, 1, 1, 2, 3, 3, 4, 5, 5]),
        (30, 10, [0, 3]),
        (30, 20, [0, 1, 3, 4]),
        (23.976, 30, [0, 1, 2, 3, 4, 5]),
        (30, 24, [0, 1, 2, 3, 4, 5]),
        (1, None, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_frames_are_dropped_or_repeated_only_for_quite_another_rate(own, wanted, frames):
    assert retimed(np.arange(6) / own, wanted) == frames


def test_a_film_that_is_stamped_on_a_finer_grid_is_left_alone():
    assert retimed(np.round(np.arange(100) * 30 / 25) / 30, 25) == list(range(100))


def test_a_camera_that_slows_down_keeps_the_rate_and_a_break_is_not_filled():
    times = [*np.arange(60) / 30, *(2 + np.arange(40) / 10)]
    found = np.array([time for time, _ in at_rate(30, ((time, None) for time in times))])
    assert np.histogram(found + 1e-6, [0, 1, 2, 3, 4, 5, 6])[0] == pytest.approx([30] * 6, abs=2)
    assert retimed([0, 1 / 30, 3600, 3600 + 1 / 30], 30) == [0, 1, 2, 3]


@given(st.lists(st.floats(0.001, 5), max_size=40), st.floats(0.5, 60))
def test_retimed_frames_rise_in_time_and_never_come_before_they_were_filmed(gaps, fps):
    times = np.cumsum([0, *gaps])
    found, frames = map(np.array, zip(*at_rate(fps, zip(times, range(99), strict=False)), strict=True))
    assert (np.diff(found) > 0).all() and (np.diff(frames) >= 0).all() and (found >= times[frames]).all()
