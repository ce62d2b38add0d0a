import numpy as np
import pytest

from ocp_mmaction.features.tracking import FrameTracker
from ocp_mmaction.trajectories import TrackSettings, track
from ocp_mmaction.video import VideoSettings, read_frames

SETTINGS = TrackSettings(length=8)


@pytest.mark.parametrize(("copies", "threads"), [(1, 1), (3, 1), (3, 4)])
def test_repeats_change_nothing_but_the_numbers_of_frames(drawn_videos, copies, threads):
    frames = list(read_frames(drawn_videos / "test/slide-spin/test0.mp4", VideoSettings(short_side=72)))
    expected = np.concatenate([each.rows for each in track((frame.image for frame in frames), SETTINGS)])
    tracker = FrameTracker(SETTINGS, threads=threads)
    ended = [each for frame in frames for _ in range(copies) for each in tracker.push(frame)]
    found = np.concatenate([each.rows for each in ended + tracker.finish()])
    np.testing.assert_array_equal(found[:, 1:], expected[:, 1:])
    np.testing.assert_array_equal(found[:, 0] - 4, copies * (expected[:, 0] - 4))  # their middles
