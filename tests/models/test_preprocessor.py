import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmaction.structures import ActionDataSample

from ocp_mmaction.models import FeatureRecognizer, preprocessor


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=40), st.integers(1, 10**4))
def test_padding_stays_in_proportion(lengths, channels):
    groups = preprocessor.group_by_length(lengths, channels)
    assert sorted(row for rows in groups for row in rows) == list(range(len(lengths)))
    for rows in groups:
        own = [lengths[row] for row in rows]
        assert max(own) * len(own) <= max(2**24 / channels, 4 * sum(own))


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
