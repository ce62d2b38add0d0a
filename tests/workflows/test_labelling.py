from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.errors import InputError
from ocp_mmaction.features import FeatureSettings, VideoEncoder
from ocp_mmaction.segmenting import BACKGROUND, Settled
from ocp_mmaction.workflows.labelling import Labeller, label_recording


def test_scores_are_those_of_neighbouring_windows_alone_averaged(make_model, make_clip):
    model = make_model({"features": 3}, interval=2)
    features = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    timeline = label_recording(model, make_clip({"features": features}, np.arange(31) * 0.1), 0.6)
    windows = torch.from_numpy(features).unfold(0, 6, 1).mT.contiguous()
    alone = model.cls_head(windows).softmax(1).detach()
    np.testing.assert_allclose(timeline.scores[1:-1], (alone[:-2] + alone[1:-1] + alone[2:]) / 3, atol=1e-5)
    np.testing.assert_allclose(timeline.edges[[0, 1, 2, -2, -1]], [0, 0.35, 0.45, 2.65, 3])
    assert timeline.threshold == pytest.approx(2 / 3)


@given(gaps=st.lists(st.floats(0.01, 1), min_size=1, max_size=60), window=st.floats(1, 40), data=st.data())
def test_windows_cover_a_recording_of_any_length_and_rate_however_it_arrives(
    make_model, make_clip, gaps, window, data
):
    model, edges = make_model({"features": 3}), np.cumsum([0, *gaps])
    clip = make_clip({"features": np.random.default_rng(0).normal(size=(len(gaps), 3))}, edges)
    stretches = label_recording(model, clip, window, 0.5).stretches
    assert [each.start for each in stretches] == [0, *(each.end for each in stretches[:-1])]
    assert stretches[-1].end == edges[-1]
    assert all(each.start < each.end for each in stretches)

    labeller, live = Labeller(model, clip.path, "steps", window, 0.5), []
    for first, stop in pairwise(sorted({0, len(gaps), *data.draw(st.lists(st.integers(0, len(gaps))))})):
        live += labeller.push(clip.streams["features"][first:stop], edges[first : stop + 1])[1]
    live += labeller.finish()[1]
    assert [(each.start, each.end, each.label) for each in live] == [
        (each.start, each.end, each.label) for each in stretches
    ]


def test_a_window_shorter_than_a_step_is_refused(make_model, make_clip):
    with pytest.raises(InputError, match="Lengthen --window"):
        label_recording(make_model({"features": 3}), make_clip({"features": np.ones((5, 3))}), 0.5)


class SignSegmenter:
    """Stands in for a segmenter. Channel 0 names each step's class, or with -1 the background."""

    def live(self):
        return self

    def push(self, features, edges):
        labels, self.end = features[:, 0].astype(int), edges[-1:]
        return Settled(edges, np.where(labels < 0, BACKGROUND, labels), 0.9 * np.eye(3)[labels])

    def finish(self):
        return Settled(self.end, np.zeros(0, int), np.zeros((0, 3)))


@pytest.fixture
def judged(make_model):
    """A model for which a part is as familiar as the mean of its channel 1."""
    model, lengths = make_model({"features": 2}), []

    def of_parts(batch, scores):
        lengths.extend(batch.lengths.tolist())
        return batch.map(lambda frames, _: frames[:, :, 1].mean(dim=1))

    model.segmenter, model.familiarity = SignSegmenter(), SimpleNamespace(of_parts=of_parts, longest=4)
    return model, lengths


def test_an_unfamiliar_stretch_gets_no_label_unless_a_threshold_takes_that_test_s_place(judged, make_clip):
    steps = [(0, 1)] * 3 + [(-1, 1)] * 2 + [(1, -1)] * 3 + [(2, -1)] * 4 + [(2, 1)] * 9 + [(0, -1)] * 2
    (model, lengths), clip = judged, make_clip({"features": steps})
    stretches = label_recording(model, clip).stretches
    assert [(each.end, each.label) for each in stretches] == [(3, "a"), (8, None), (21, "c"), (23, None)]
    assert lengths == [3, 3, 4, 4, 5, 2]
    labels = [each.label for each in label_recording(model, clip, threshold=0.5).stretches]
    assert labels == ["a", None, "b", "c", "a"]
    assert [each.label for each in label_recording(model, clip, threshold=0.95).stretches] == [None]


def test_a_break_in_a_recording_ends_an_event_and_gets_no_label(judged, make_clip):
    settings = FeatureSettings(step=5).with_rates(working_fps=25)
    model = judged[0]
    model.description = replace(model.description, encoder=VideoEncoder(settings))
    clip = make_clip(
        {"features": [(0, 1)] * 4 + [(1, 1)] * 2}, np.array([0, 0.2, 0.4, 600, 600.2, 600.4, 900])
    )
    stretches = label_recording(model, clip).stretches
    assert [each.label for each in stretches] == ["a", None, "a", "b", None]
    assert [each.end for each in stretches] == pytest.approx([0.6, 600, 600.2, 600.6, 900])


def test_an_unfamiliar_window_gets_no_label(judged, make_clip):
    model, clip = judged[0], make_clip({"features": [(0, 1)] * 12 + [(0, -1)] * 12})
    model.cls_head.fc_cls.bias.data[0] = 1000
    assert [each.label for each in label_recording(model, clip, window=4).stretches] == ["a", None]
    assert [each.label for each in label_recording(model, clip, 4, threshold=0.5).stretches] == ["a"]


@pytest.mark.parametrize("window", [None, 6])
def test_one_endless_stretch_takes_no_more_memory(judged, window):
    labeller, sizes = Labeller(judged[0], Path("stream"), "steps", window, None), []
    for start in range(0, 1200, 12):
        labeller.push(np.ones((12, 2), np.float32), np.arange(start, start + 13.0))
        parts = [labeller._source, labeller._judge, labeller._joiner]
        sizes.append(sum(np.size(value) for part in parts for value in vars(part).values()))
    assert max(sizes[50:]) <= max(sizes[:5])
