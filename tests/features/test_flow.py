import cv2
import numpy as np
import pytest

from ocp_mmaction.features import FeatureSettings, VideoEncoder
from ocp_mmaction.features.flow import FlowGrid
from ocp_mmaction.video import read_frames, write_video

RIGHT, DOWN, LEFT, UP = range(4)


def frames(count, right=0, down=0):
    """The left half of a textured picture slides by so many pixels a frame."""
    still = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8), (0, 0), 2)
    still = cv2.normalize(still, None, 0, 255, cv2.NORM_MINMAX)
    moved = (np.roll(still, (round(down * at), round(right * at)), (0, 1)) for at in range(count))
    return [np.concatenate([each[:, :64], still[:, 64:]], axis=1) for each in moved]


def shares(images, step):
    """`(steps, rows, columns, directions)`."""
    grid = FlowGrid(step)
    for image in images:
        grid.push(image)
    grid.finish()
    return np.square(grid.take(), dtype=float).reshape(-1, 12, 16, 4)


@pytest.mark.parametrize(
    ("right", "down", "direction"), [(0.6, 0, RIGHT), (0, 0.6, DOWN), (-0.6, 0, LEFT), (0, -0.6, UP)]
)
def test_flow_says_where_things_move_and_which_way(right, down, direction):
    assert (shares(frames(16, right, down), step=10)[:, :, :9, direction].sum(axis=(1, 2)) > 0.85).all()


@pytest.mark.parametrize(("count", "step"), [(1, 5), (5, 5), (6, 5), (7, 1), (9, 2), (24, 12)])
def test_a_still_video_has_a_row_of_zeros_for_each_step(count, step):
    rows = shares(frames(count), step)
    assert len(rows) == len(range(0, count, step)) and rows.max() < 1e-3


def test_live_frames_give_the_files_rows(tmp_path):
    write_video(tmp_path / "a.mp4", frames(23, right=0.6), 30)
    encoder = VideoEncoder(FeatureSettings(step=5, appearance=None, motion=None, flow=True))
    live = encoder.live()
    parts = [*map(live.push, read_frames(tmp_path / "a.mp4")), live.finish()]
    streamed = np.concatenate([part.streams["flow"] for part in parts])
    assert streamed.shape == (5, encoder.width("flow"))
    assert (streamed == encoder(tmp_path / "a.mp4")["flow"]).all()
