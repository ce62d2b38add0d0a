import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.errors import InputError
from ocp_mmaction.workflows.timeline import Stretch, Timeline, slide


def test_neighbours_with_one_answer_merge_and_doubtful_ones_get_no_label():
    scores = np.array([[0.9, 0.1], [0.8, 0.2], [0.6, 0.4], [0.3, 0.7], [0.25, 0.75]])
    assert Timeline(np.array([0, 2, 3, 4, 5, 7.0]), scores, 0.75).stretches() == [
        Stretch(0, 3, 0, pytest.approx(0.85)),
        Stretch(3, 5, None, pytest.approx(0.65)),
        Stretch(5, 7, 1, 0.75),
    ]


def test_labels_that_occur_together_each_get_their_own_stretches():
    scores = np.array([[0.9, 0.1], [0.9, 0.6], [0.2, 0.8], [0.1, 0.3], [0.7, 0.1]])
    assert Timeline(np.arange(6.0), scores, 0.5, multi_label=True).stretches() == [
        Stretch(0, 2, 0, pytest.approx(0.9)),
        Stretch(1, 3, 1, pytest.approx(0.7)),
        Stretch(3, 4, None, 0.3),
        Stretch(4, 5, 0, 0.7),
    ]


def test_scores_are_those_of_neighbouring_stretches_alone_averaged(make_model, make_clip):
    model = make_model({"features": 3}, interval=2)
    features = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    timeline = slide(model, make_clip({"features": features}, np.arange(31) * 0.1), 0.6, None)
    windows = torch.from_numpy(features).unfold(0, 6, 1).mT.contiguous()
    alone = model.cls_head(windows).softmax(1).detach()
    np.testing.assert_allclose(timeline.scores[1:-1], (alone[:-2] + alone[1:-1] + alone[2:]) / 3, atol=1e-5)
    np.testing.assert_allclose(timeline.edges[[0, 1, 2, -2, -1]], [0, 0.35, 0.45, 2.65, 3])
    assert timeline.threshold == pytest.approx(2 / 3)


@given(gaps=st.lists(st.floats(0.01, 1), min_size=1, max_size=60), window=st.floats(1, 40))
def test_stretches_cover_a_recording_of_any_length_and_rate(make_model, make_clip, gaps, window):
    edges = np.cumsum([0, *gaps])
    clip = make_clip({"features": np.random.default_rng(0).normal(size=(len(gaps), 3))}, edges)
    stretches = slide(make_model({"features": 3}), clip, window, 0.5).stretches()
    assert [each.start for each in stretches] == [0, *(each.end for each in stretches[:-1])]
    assert stretches[-1].end == edges[-1]
    assert all(each.start < each.end for each in stretches)


def test_a_window_shorter_than_a_step_is_refused(make_model, make_clip):
    with pytest.raises(InputError, match="Lengthen --window"):
        slide(make_model({"features": 3}), make_clip({"features": np.ones((5, 3))}), 0.5, None)
