from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.features.networks import SlidingWindow, WindowBatcher


class Telling(SimpleNamespace):
    """A network whose frames are numbers. A row is its frame's, then those of the whole window."""

    def resize(self, image):
        return image

    def __call__(self, windows):
        return np.array([[[frame, *window] for frame in window] for window in windows], np.float16)


def rows(steps, frames, batch_size=1):
    batcher = WindowBatcher(Telling(frames=frames, width=frames + 1, batch_size=batch_size))
    window, taken = SlidingWindow(batcher), []
    for step in range(steps):
        window.push(step)
        taken.append(window.take())
    window.finish()
    batcher.flush()
    return np.concatenate([*taken, window.take()])


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 4))
def test_every_step_gets_its_own_frame_s_row_from_a_window_in_order(steps, frames, batch_size):
    found = rows(steps, frames, batch_size)
    assert found[:, 0].tolist() == list(range(steps))
    assert np.isin(np.diff(found[:, 1:]), [1] if steps >= frames else [0, 1]).all()


def test_the_last_window_reaches_back_and_a_short_video_is_stretched():
    assert rows(6, 4)[:, 1:].tolist() == [[0, 1, 2, 3]] * 4 + [[2, 3, 4, 5]] * 2
    assert rows(3, 6)[:, 1:].tolist() == [[0, 0, 1, 1, 2, 2]] * 3
