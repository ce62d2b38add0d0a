import copy
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmaction.structures import ActionDataSample

from ocp_mmaction.models import FeatureRecognizer, preprocessor


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=40), st.integers(1, 10**4))
def test_padding_stays_in_proportion(lengths, channels):
    groups = preprocessor.group_by_length(lengths, channels, 2**28)
    assert sorted(row for rows in groups for row in rows) == list(range(len(lengths)))
    for rows in groups:
        own = [lengths[row] for row in rows]
        assert max(own) * len(own) <= max(2**24 / channels, 4 * sum(own))
        assert len(own) == 1 or max(own) * len(own) * channels <= 2**28


def test_a_batch_in_several_parts_scores_as_its_videos_do_alone(monkeypatch):
    monkeypatch.setattr(preprocessor, "_FREE_VALUES", 0)
    model = FeatureRecognizer(dict(type="OrderAwareConvHead", in_channels=3, num_classes=2)).eval()
    rng = np.random.default_rng(0)
    videos = [rng.normal(size=(steps, 3)).astype(np.float32) for steps in (5, 3, 4, 900, 2, 6, 7)]
    data = dict(inputs=dict(features=videos), data_samples=[ActionDataSample()] * len(videos))
    batch = model.data_preprocessor(data)["inputs"]
    assert len(batch.parts) == 2
    alone = torch.cat([model.cls_head(torch.from_numpy(video)[None]) for video in videos])
    torch.testing.assert_close(model(batch), alone)


def long_videos(count):
    rng = np.random.default_rng(0)
    videos = [rng.normal(size=(rng.integers(40, 51), 4)).astype(np.float32) for _ in range(count)]
    return dict(inputs=dict(features=videos), data_samples=[ActionDataSample()] * count)


@pytest.mark.parametrize("training", [True, False])
def test_a_batch_over_the_limit_is_held_a_part_at_a_time(monkeypatch, training):
    monkeypatch.setattr(preprocessor, "_MOST_VALUES", 400)
    model = FeatureRecognizer(dict(type="OrderAwareConvHead", in_channels=4, num_classes=2)).train(training)
    seen, held = [], []

    def note(head, inputs):
        seen.append((weakref.ref(inputs[0]), inputs[0].numel()))
        held.append(sum(size for frames, size in seen if frames() is not None))

    model.cls_head.register_forward_pre_hook(note)
    with torch.set_grad_enabled(training):
        scores = model(model.data_preprocessor(long_videos(9), training)["inputs"])
    if training:
        scores.sum().backward()
    assert len(scores) == 9
    assert max(held) <= 400


@pytest.mark.parametrize(
    "head", [dict(type="OrderAwareConvHead"), dict(type="BaselinePoolingHead", pooling="conv")]
)
def test_reading_a_part_again_changes_no_gradient_and_no_statistic(monkeypatch, head):
    monkeypatch.setattr(preprocessor, "_MOST_VALUES", 400)
    model = FeatureRecognizer(dict(head, in_channels=4, num_classes=2))
    unread = model.data_preprocessor(long_videos(7), training=True)["inputs"]
    held = unread._replace(parts=[preprocessor.Padded(p.frames, p.lengths, p.rows) for p in unread.parts])
    results = []
    for batch in (unread, held):
        twin = copy.deepcopy(model.cls_head)
        batch.map(twin).square().sum().backward()
        results.append([*twin.buffers(), *(each.grad for each in twin.parameters())])
    torch.testing.assert_close(*results)
