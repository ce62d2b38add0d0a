from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.trajectory_agreement import compare
from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories import (
    Tracker,
    TrackSettings,
    Trajectories,
    extract_trajectories,
    read_trajectories,
    track,
)
from ocp_mmaction.trajectories.drawing import draw_trajectories
from ocp_mmaction.trajectories.pyramid import Pyramid, aligned
from ocp_mmaction.trajectories.tracks import TrackPool


def tracked(images, **options):
    settings = options.setdefault("settings", TrackSettings())
    return Trajectories.concatenate(track(images, **options), settings)


@pytest.mark.parametrize("name", ["basketball_static", "bowling_moving", "kth_boxing"])
def test_rows_agree_with_densetrackstab(real_data, name):
    folder = real_data / "idt" / "reference"
    ours = Trajectories.concatenate(extract_trajectories(folder / f"{name}.avi"))
    assert compare(read_trajectories(folder / f"{name}.idt.npz"), ours).holds


def test_all_ten_leading_columns_match_densetrackstabs_text(real_data):
    folder = real_data / "idt" / "reference"
    theirs = read_trajectories(folder / "kth_boxing.first20.txt")
    ours = next(extract_trajectories(folder / "kth_boxing.avi"))
    np.testing.assert_allclose(ours.rows[:5, :10], theirs.rows[:5, :10], rtol=1e-4)


def test_a_sliding_square_gives_straight_tracks_and_the_background_none(scene):
    found = tracked(scene())
    fine = found.scale == 1
    assert np.all((found.mean_y[fine] > 22) & (found.mean_y[fine] < 74))
    fine &= np.all(np.abs(found.points[:, 0] - [20, 48]) < 12, axis=1)  # those that start well inside it
    # Sixteen points 3 pixels apart spread by 3 sqrt((16^2 - 1) / 12).
    assert np.median(found.rows[fine, 3:6], axis=0) == pytest.approx([13.83, 0, 45], abs=0.15)
    assert np.median(found.trajectory[fine], axis=0) == pytest.approx([1 / 15, 0] * 15, abs=0.002)
    np.testing.assert_allclose(found.points.mean(axis=1), found.rows[:, 1:3], atol=1e-3)
    np.testing.assert_allclose(
        found.rows[:, 7:10], (found.rows[:, [1, 2, 0]] - [0, 0, 7.5]) / [131, 96, 20], 1e-6
    )
    assert found.frame[0] == 15 and np.all(np.diff(found.frame) >= 0)


def test_stabilising_drops_the_tracks_of_a_panning_background(scene):
    images = scene(pan=2)
    steady, plain = tracked(images), tracked(images, settings=TrackSettings(stabilize=False))
    assert np.sum(plain.mean_x > 105) > 50
    assert np.sum(steady.mean_x > 105) < 0.1 * np.sum(plain.mean_x > 105)


def test_boxes_keep_a_large_actor_from_being_taken_for_the_camera(texture):
    background, actor = texture(120, 200), texture(120, 150, seed=1)
    images = [background.copy() for _ in range(8)]
    for frame, image in enumerate(images):
        image[:, 3 * frame : 3 * frame + 135] = actor[:, :135]
    boxes = [np.array([[0, 0, 3 * frame + 135, 120]]) for frame in range(8)]
    settings = TrackSettings(length=6)
    boxed, unboxed = (tracked(images, settings=settings, boxes=given) for given in (boxes, None))
    assert np.median(boxed.trajectory, axis=0) == pytest.approx([1 / 6, 0] * 6, abs=0.03)
    assert len(boxed) > 3 * len(unboxed)


def test_frames_tracked_at_half_size_give_rows_and_take_boxes_in_their_own_pixels(scene):
    small, boxes = scene(frames=12, pan=1), np.tile([[20, 0, 110, 96]], (12, 1, 1))
    large = [image.repeat(2, axis=0).repeat(2, axis=1) for image in small]
    settings = TrackSettings(length=6, short_side=96)
    halved = tracked(large, settings=settings, boxes=2 * boxes)
    expected = tracked(small, settings=TrackSettings(length=6), boxes=boxes)
    # Pruning counts in the given frame's pixels, so that keeps slower tracks too.
    among = (halved.rows[:, None, [0, 7, 8]] == expected.rows[:, [0, 7, 8]]).all(axis=2).argmax(axis=0)
    assert 100 < len(expected) < len(halved)
    np.testing.assert_allclose(halved.points[among], 2 * expected.points, rtol=1e-6)
    np.testing.assert_allclose(halved.rows[among, 1:7], 2 * expected.rows[:, 1:7], rtol=1e-6)
    np.testing.assert_allclose(halved.rows[among, 7:], expected.rows[:, 7:], atol=1e-6)


def test_small_frames_are_not_enlarged(scene):
    found = tracked(scene(), settings=TrackSettings(short_side=120))
    np.testing.assert_array_equal(found.rows, tracked(scene()).rows)


@pytest.mark.parametrize(
    ("steps", "steady", "kept"),
    [
        ([1] * 15, 1.1, True),
        ([1] * 15, 1.0, False),  # the camera's
        ([0.37] * 15, 2, False),  # still: a spread of 1.71
        ([0.38] * 15, 2, True),
        ([10.8] * 15, 2, True),
        ([10.9] * 15, 2, False),  # erratic: a spread of 50.2
        ([21] + [0.6] * 14, 2, False),  # one jump is 71% of the length
        ([21] + [0.7] * 14, 2, True),
        ([19] + [0] * 14, 2, True),
        ([-1] * 15, 2, False),  # leaves the picture
    ],
)
def test_pruning_limits(steps, steady, kept):
    settings = TrackSettings(levels=1)
    pyramid = Pyramid(200, 32, settings)
    pool = TrackPool(pyramid, settings)
    strength, flow, steady_flow = (aligned(rows, pyramid.pitch) for rows in (32, 64, 64))
    strength[7, 7], steady_flow[::2] = 1, steady
    pool.seed(strength, np.zeros(1, np.float32))
    for flow[::2] in steps:
        rows, _ = pool.advance(flow, steady_flow)
    assert len(rows) == kept


def test_tracks_survive_their_storage_growing():
    settings = TrackSettings(levels=1, length=20, stabilize=False)
    pyramid = Pyramid(40, 40, settings)
    pool, flow = TrackPool(pyramid, settings), aligned(80, pyramid.pitch)
    # Everything is swept into one spot, so nearly every cell is seeded anew on every frame.
    flow[::2, :40], flow[1::2] = 31 - np.arange(40), 31 - np.arange(40)[:, None]
    flow.clip(-10, 10, out=flow)
    for _ in range(20):
        pool.seed(aligned(40, pyramid.pitch) + 1, np.zeros(1, np.float32))
        _, points = pool.advance(flow, flow)
    assert pool.tracks.counts[0] > 10 * 64
    assert points[0, :5].tolist() == [[2, 2], [12, 12], [22, 22], [31, 31], [31, 31]]


def test_tracks_start_only_on_every_third_frame_if_asked(scene):
    found = tracked(scene(frames=25), settings=TrackSettings(reseed=3), first_frame=100)
    assert set(found.frame) == {115, 118, 121, 124}


def test_rows_do_not_depend_on_threads_or_on_other_videos_running(scene):
    images = scene(frames=30, pan=1)
    expected = tracked(images).rows
    with ThreadPoolExecutor(4) as executor:
        for found in executor.map(lambda threads: tracked(images, threads=threads), [1, 2, 3, 50]):
            np.testing.assert_array_equal(found.rows, expected)


def test_a_reader_may_reuse_its_buffer(scene):
    images, buffer = scene(), np.empty((96, 131, 3), np.uint8)

    def reusing():
        for buffer[:] in images:
            yield buffer

    np.testing.assert_array_equal(tracked(reusing(), threads=2, frame_count=20).rows, tracked(images).rows)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_endless_stream_gives_rows_as_it_goes(scene, threads):
    read = count()
    chunks = track((image for image, _ in zip(cycle(scene()), read, strict=False)), threads=threads)
    assert next(chunks).frame[0] == 15
    assert next(read) <= 20


@pytest.mark.parametrize(("threads", "delay"), [(1, 0), (2, 3)])
def test_a_tracker_says_up_to_which_frame_it_has_delivered(scene, threads, delay):
    tracker, chunks = Tracker(threads=threads), []
    for pushed, image in enumerate(scene(), start=1):
        chunks.append(tracker.push(image))
        assert tracker.tracked == max(pushed - delay, 0)
        assert set(chunks[-1].frame) == ({tracker.tracked - 1} if tracker.tracked > 15 else set())
    assert [chunk.frame[0] for chunk in tracker.finish()] == list(range(20 - delay, 20))
    assert tracker.tracked == 20
    with pytest.raises(RuntimeError, match="finished"):
        tracker.push(image)


@pytest.mark.parametrize("shape", [(0, 40, 40), (15, 64, 64), (20, 1, 1), (20, 31, 200), (20, 64, 64)])
def test_short_tiny_and_blank_videos_give_no_rows(shape):
    assert list(track(np.full((*shape, 3), 90, np.uint8))) == []


@given(st.integers(4, 70), st.integers(4, 70), st.integers(1, 80), st.integers(4, 40))
def test_noise_of_any_size_gives_finite_normalised_rows(height, width, stride, patch):
    images = np.random.default_rng(stride).integers(0, 256, (6, height, width, 3), np.uint8)
    found = tracked(images, settings=TrackSettings(length=3, stride=stride, patch=patch))
    assert np.isfinite(found.rows).all()
    for histogram in (found.hog, found.hof, found.mbhx, found.mbhy):
        np.testing.assert_allclose((histogram**2).sum(axis=1), 3, rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda image: image[..., 0], {}, "Frame 2 is uint8 of shape"),
        (lambda image: image / 255, {}, "Frame 2 is float64"),
        (lambda image: image[1:], {"threads": 2}, "Frame 2 has shape"),
        (lambda image: image, {"boxes": [[], []]}, "boxes end before frame 2"),
        (lambda image: image, {"boxes": [[[1, 2, 3, 4, 0.9]]] * 3}, "boxes of frame 0"),
    ],
)
def test_unusable_frames_and_boxes_are_refused(scene, change, options, message):
    *images, last = scene(frames=3)
    with pytest.raises(InputError, match=message):
        tracked([*images, change(last)], **options)


@pytest.mark.parametrize(
    "bad",
    [
        {"length": 0},
        {"length": 2},
        {"stride": 2.5},
        {"patch": 10**6},
        {"stabilize": "no"},
        {"short_side": 31},
    ],
)
def test_unusable_settings_are_refused_by_name(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        TrackSettings(**bad)


def test_a_track_is_drawn_on_exactly_the_frames_it_passes_through():
    settings = TrackSettings(length=3)
    rows = np.zeros((1, settings.width))
    rows[0, 0] = 15
    chunk = Trajectories(rows, settings, np.array([[[5, 9], [15, 9], [25, 9], [35, 9]]]))
    drawn = list(draw_trajectories(np.zeros((7, 20, 40, 3), np.uint8), [chunk], first_frame=10))
    assert [image.any() for image in drawn] == [False, False, True, True, True, True, False]
    trail, head, ahead = drawn[4][9, [10, 25, 32]]
    assert (trail.argmax(), head.tolist(), ahead.tolist()) == (1, [0, 0, 255], [0, 0, 0])
