from pathlib import Path

import numpy as np

from ocp_mmaction.datasets.recordings import Recording, Segment
from ocp_mmaction.engine.timelines import step_labels
from ocp_mmaction.segmenting import BACKGROUND


def test_an_event_that_is_briefer_than_a_step_is_still_trained_on():
    segments = Segment(0, 2, 0), Segment(4.1, 4.3, 1)
    recording = Recording(Path("a"), "a", (), np.arange(8.0), "seconds", segments, background=2, unlabelled=2)
    assert step_labels(recording).tolist() == [0, 0, BACKGROUND, BACKGROUND, 1, BACKGROUND, BACKGROUND]
