import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.models import GlobalFisherFusion
from ocp_mmaction.models.branches.bank import DilatedBank
from ocp_mmaction.models.branches.joined import Branches
from ocp_mmaction.models.branches.network import Network
from ocp_mmaction.models.branches.outline import Outline
from ocp_mmaction.workflows.explaining import explain


@given(
    steps=st.integers(1, 20),
    interval=st.integers(1, 6),
    stride=st.integers(1, 3),
    fused=st.booleans(),
    pad=st.booleans(),
)
def test_the_parts_add_up_to_the_models_scores(make_model, make_clip, steps, interval, stride, fused, pad):
    model = make_model(
        {"appearance": 5, "motion": 2},
        interval=interval,
        stride=stride,
        pyramid=(1, 3),
        pad_ends=pad,
        with_mean=steps % 2 == 0,
    )
    rng = np.random.default_rng(steps)
    streams = {"appearance": rng.normal(size=(steps, 5)), "motion": rng.normal(size=(steps, 2))}
    if fused:
        model.fusion = GlobalFisherFusion(3, 4)
        for buffer in model.fusion.buffers():
            buffer.normal_()
        streams["global"] = rng.normal(size=4)
    clip = make_clip(streams)
    found = explain(model, clip)
    assert found.evidence.shape == (3, 2, steps)
    total = found.evidence.sum(axis=(1, 2)) + found.constant + (found.whole_video if fused else 0)
    np.testing.assert_allclose(total, model.scores(clip.batch(model))[0].detach(), atol=1e-4)
    np.testing.assert_allclose(found.scores, total)


def test_evidence_lies_on_the_window_and_stream_of_the_maximum(make_model, make_clip):
    model = make_model({"appearance": 2, "motion": 1}, num_filters=1, interval=2, pyramid=(1,))
    head = model.cls_head
    with torch.no_grad():
        head.pooling.filters.weight[:] = torch.tensor([-1.0, 1.0])  # a rise
        head.pooling.filters.bias.zero_()
        head.pooling.centre.zero_()
        head.normalise.mean.zero_()
        head.fc_cls.weight[:] = torch.tensor([[1.0, 0, 0], [0, 0, -2], [0, 0, 0]]) / head.normalise.gain
    appearance, motion = np.zeros((8, 2)), np.zeros((8, 1))
    appearance[2:, 0], motion[6:] = 4, 3

    expected = np.zeros((3, 2, 8))
    expected[0, 0, 1:3], expected[1, 1, 5:7] = 2, -3
    found = explain(model, make_clip({"appearance": appearance, "motion": motion}))
    np.testing.assert_allclose(found.evidence, expected, atol=1e-5)


@given(steps=st.integers(1, 70))
def test_branches_add_up_too_and_networks_that_mix_streams_are_shown_apart(make_model, make_clip, steps):
    model = make_model({"appearance": 3, "motion": 2}, pad_ends=True)
    head, outline = model.cls_head, Outline(5)
    outline.axes.normal_()
    head.take_branches(Branches(DilatedBank(5, [1, 3]), outline, [Network(10)]))
    for buffer in head.fc_cls.buffers():
        buffer.normal_(std=0.01)
    rng = np.random.default_rng(steps)
    clip = make_clip({"appearance": rng.normal(size=(steps, 3)), "motion": rng.normal(size=(steps, 2))})
    found = explain(model, clip)
    assert found.streams == ["appearance", "motion", "mixed"]
    np.testing.assert_allclose(found.scores, model.scores(clip.batch(model))[0].detach(), atol=1e-4)
    head.fc_cls.branch_weight[:, -Network.out_features :] = 0
    without = explain(model, clip).evidence
    np.testing.assert_allclose(without, found.evidence * [[1], [1], [0]], atol=1e-6)
