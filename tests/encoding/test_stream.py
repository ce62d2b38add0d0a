import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.encoding import TrajectoryEncoder
from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories import TrackSettings, Trajectories


def assert_frames_match(encoder, video, frames, num_frames, step, reference_vector):
    assert frames.shape == (len(range(0, num_frames, step)), encoder.frame_width)
    for row, frame in zip(frames, range(0, num_frames, step), strict=True):
        through = (video.frame - video.settings.length <= frame) & (frame <= video.frame)
        if not through.any():
            assert not row.any()
            continue
        names = ("hof", "mbhx", "mbhy")
        expected = [reference_vector(encoder.encoders_[n], getattr(video, n)[through]) for n in names]
        assert np.linalg.norm(row - np.concatenate(expected)) < 0.02


def run(encoder, video, num_frames, cuts=(), **options):
    stream = encoder.stream(**options)
    for rows in np.split(video.rows, cuts):
        stream.push(Trajectories(rows, video.settings))
    return stream.finish(num_frames)


@given(ends=st.lists(st.integers(0, 59), max_size=40), step=st.sampled_from([1, 2, 3, 7, 16, 17, 100]))
def test_each_row_encodes_the_trajectories_through_its_frame(
    encoder, make_video, reference_vector, ends, step
):
    video = make_video(ends)
    assert_frames_match(encoder, video, encoder.transform_frames(video, 60, step), 60, step, reference_vector)


@pytest.mark.parametrize("step", [1, 2, 5])
def test_a_busy_video_matches_across_blocks_and_is_exactly_zero_in_its_pause(
    encoder, make_video, reference_vector, step
):
    video = make_video(np.repeat([*range(15, 40), *range(70, 75)], 45))
    frames, _ = run(encoder, video, 80, step=step)
    assert_frames_match(encoder, video, frames, 80, step, reference_vector)


def test_the_window_follows_the_trajectory_length(make_video, reference_vector):
    settings = TrackSettings(length=6, spatial_cells=1)
    video = make_video(np.repeat([6, 7, 20], 60), settings=settings)
    encoder = TrajectoryEncoder.from_arrays(TrajectoryEncoder(3).fit([video]).to_arrays())
    assert_frames_match(encoder, video, encoder.transform_frames(video, 25), 25, 1, reference_vector)


@given(cuts=st.lists(st.integers(0, 1200), max_size=12).map(sorted))
def test_chunking_changes_nothing(encoder, make_video, cuts):
    video = make_video(np.repeat(range(15, 45), 40))
    frames, whole = run(encoder, video, 50, cuts, step=2)
    np.testing.assert_array_equal(frames, encoder.transform_frames(video, 50, step=2))
    np.testing.assert_array_equal(whole, encoder.transform([video])[0])


@given(
    ends=st.lists(st.integers(15, 59), max_size=60).map(sorted),
    stops=st.lists(st.integers(0, 60), max_size=30).map(sorted),
    step=st.sampled_from([1, 2, 5, 17]),
)
def test_rows_can_be_taken_a_trajectorys_length_after_their_frame(encoder, make_video, ends, stops, step):
    video, stream, taken = make_video(ends), encoder.stream(step), []
    for start, stop in pairwise([0, *stops, 60]):
        stream.push(Trajectories(video.rows[(start <= video.frame) & (video.frame < stop)]))
        taken.extend(stream.take(stop))
        assert len(taken) == len(range(0, stop - 15, step))
    rest, whole = stream.finish(60)
    expected = run(encoder, video, 60, step=step)
    np.testing.assert_allclose([*taken, *rest], expected[0], atol=1e-4)
    np.testing.assert_allclose(whole, expected[1], atol=1e-4)


def test_taking_rows_keeps_memory_flat(encoder, make_video):
    stream, held = encoder.stream(), []
    tracemalloc.start()
    for frame in range(15, 400):
        stream.push(make_video([frame]))
        stream.take(frame + 1)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[300:]) < 1.2 * max(held[:100])


def test_a_trajectory_that_would_change_rows_already_taken_is_refused(encoder, make_video):
    stream = encoder.stream()
    stream.take(30)
    with pytest.raises(InputError, match="order"):
        stream.push(make_video([29]))


@pytest.mark.parametrize("num_frames", [0, 1, 16, 17])
def test_a_video_without_trajectories_is_zero(encoder, num_frames):
    frames, whole = encoder.stream(reduce=lambda rows: rows[:, :5]).finish(num_frames)
    np.testing.assert_array_equal(frames, np.zeros((num_frames, 5)))
    np.testing.assert_array_equal(whole, np.zeros(encoder.global_width))


def test_reducing_as_frames_complete_equals_reducing_afterwards(encoder, make_video):
    video = make_video(range(15, 70))
    frames, _ = run(encoder, video, 70, reduce=lambda rows: rows[:, ::7])
    np.testing.assert_array_equal(frames, encoder.transform_frames(video, 70)[:, ::7])


def test_a_long_video_is_never_held_unreduced(encoder, make_video):
    video = make_video(range(15, 4000, 5))
    run(encoder, make_video([15]), 16)
    tracemalloc.start()
    run(encoder, video, 4000, reduce=lambda rows: rows[:, :4])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * encoder.frame_width * 4 / 5


def test_streams_on_threads_do_not_disturb_each_other(encoder, make_video):
    videos = [make_video(np.repeat(range(15, 45), 40), seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda video: run(encoder, video, 45)[0], videos))
    np.testing.assert_array_equal(together, [run(encoder, video, 45)[0] for video in videos])


@pytest.mark.parametrize(("ends", "cuts"), [([20, 19], ()), ([20, 19], [1]), ([-1], ())])
def test_trajectories_out_of_order_are_refused(encoder, make_video, ends, cuts):
    with pytest.raises(InputError, match="order"):
        run(encoder, make_video(ends), 30, cuts)


def test_a_trajectory_past_the_last_frame_is_refused(encoder, make_video):
    with pytest.raises(InputError, match=r"frame 30.*num_frames is 30"):
        run(encoder, make_video([30]), 30)


@pytest.mark.parametrize("step", [0, -1, 1.5])
def test_a_bad_step_is_refused(encoder, step):
    with pytest.raises(InputError, match="step"):
        encoder.stream(step)


def test_a_finished_stream_takes_no_more(encoder, make_video):
    stream = encoder.stream()
    stream.finish(20)
    with pytest.raises(RuntimeError, match="finished"):
        stream.push(make_video([15]))
