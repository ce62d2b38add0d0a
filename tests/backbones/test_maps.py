"""The head on feature maps: what it reads from them, its losses, and exporting it."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmaction.models import MixupBlending
from mmaction.structures import ActionDataSample
from torch.export import Dim
from torch.nn import functional as F

from ocp_mmaction.errors import InputError
from ocp_mmaction.models.maps import stretch
from ocp_mmaction.registered import OrderAwareConvHead
from tests.versions import needs_export

CLASSES, CHANNELS = 4, 6


def make_head(**options):
    torch.manual_seed(0)
    head = OrderAwareConvHead(CLASSES, CHANNELS, **dict(interval=3) | options)
    torch.nn.init.normal_(head.fc_cls.weight, std=0.05)
    head(torch.randn(8, 12, CHANNELS))
    return head.eval()


def samples(*labels):
    return [ActionDataSample().set_gt_label(label) for label in labels]


@given(st.integers(1, 20), st.integers(2, 40))
def test_stretch_is_linear_interpolation(time, steps):
    x = torch.randn(2, time, 3, generator=torch.Generator().manual_seed(time), dtype=torch.float64)
    expected = F.interpolate(x.transpose(1, 2), steps, mode="linear", align_corners=True).transpose(1, 2)
    torch.testing.assert_close(stretch(x, steps), expected)


def test_every_layout_scores_as_its_sequence_of_spatial_means():
    head, maps = make_head(num_segments=5), torch.randn(4, CHANNELS, 5, 2, 3)
    expected = head(maps.mean(dim=(3, 4)).transpose(1, 2))
    rows, earlier_stage = maps.transpose(1, 2).flatten(0, 1), torch.randn(4, 3, 5, 4, 4)
    for scores in (
        head(maps),
        head(rows, num_segs=10),
        head(rows.mean(dim=(2, 3)), num_segs=10),
        head(maps, num_segs=10, fcn_test=True),
        head(([maps, torch.randn(4, CHANNELS)],)),
        head((earlier_stage, maps)),
        head((maps[:, :4], maps[:, 4:])),
    ):
        torch.testing.assert_close(scores, expected)


def test_slow_pathway_is_stretched_to_the_fast_one():
    head, fast = make_head(streams=(4, 2)), torch.randn(1, 2, 5, 1, 1)
    slow = torch.tensor([0.0, 4.0]).expand(1, 4, 2)[..., None, None]
    by_hand = torch.cat([torch.arange(5.0).expand(1, 4, 5), fast.flatten(2)], dim=1).transpose(1, 2)
    torch.testing.assert_close(head((slow, fast)), head(by_hand))


def test_few_steps_are_stretched_until_each_segment_has_a_window():
    head = make_head(interval=8)
    ramp = torch.arange(9.0)[None, :, None].expand(1, 9, CHANNELS)
    torch.testing.assert_close(head(ramp[:, ::4].transpose(1, 2)[..., None, None]), head(ramp))


def test_sequences_pass_straight_through_with_their_lengths():
    head, x, lengths = make_head(num_segments=8), torch.randn(2, 7, CHANNELS), torch.tensor([7, 1])
    torch.testing.assert_close(head(x, lengths), head.fc_cls(head.normalise(head.pooling(x, lengths))))


@pytest.mark.parametrize(
    "shape, segments, call, message",
    [
        ((2, CHANNELS), None, {}, "no time axis"),
        ((8, 5, CHANNELS), 8, dict(num_segs=8), "no time axis"),
        ((2, CHANNELS, 1, 2, 2), None, {}, "one time step"),
        ((2, 7, 4, 2, 2), None, {}, "Set it to 7"),
        ((8, CHANNELS, 2, 2), None, dict(num_segs=8), "Set cls_head.num_segments"),
        ((200, CHANNELS, 1, 1), 8, dict(num_segs=25), "25 frames are not whole views"),
        ((2, CHANNELS, 4, 2, 2), None, dict(lengths=torch.tensor([4, 2])), "not with feature maps"),
    ],
)
def test_input_without_readable_order_is_refused(shape, segments, call, message):
    with pytest.raises(InputError, match=message):
        make_head(num_segments=segments)(torch.zeros(shape), **call)


def test_training_on_several_views_a_video_is_refused():
    with pytest.raises(InputError, match="one view of each video"):
        make_head(num_segments=4).loss(torch.zeros(16, CHANNELS, 1, 1), samples(0, 1), num_segs=8)


def test_a_mistyped_option_is_named():
    with pytest.raises(InputError, match=r"cls_head\.intervall is no option"):
        make_head(intervall=4)


def test_forgetting_to_delete_the_stock_head_is_explained():
    with pytest.raises(InputError, match="_delete_=True"):
        make_head(spatial_type="avg", dropout_ratio=0.5)


def test_label_smoothing_matches_pytorch():
    head, maps = make_head(label_smooth_eps=0.1), torch.randn(2, CHANNELS, 5, 2, 2)
    expected = F.cross_entropy(head(maps), torch.tensor([3, 1]), label_smoothing=0.1)
    torch.testing.assert_close(head.loss(maps, samples(3, 1))["loss_cls"], expected)


def test_mixup_loss_is_the_cross_entropy_of_the_mixed_labels():
    head = make_head()
    maps, mixed = MixupBlending(CLASSES, alpha=5)(torch.randn(4, CHANNELS, 5, 2, 2), samples(0, 1, 2, 3))
    labels = torch.stack([sample.gt_label for sample in mixed])
    assert labels.amax(dim=1).min() < 1
    torch.testing.assert_close(head.loss(maps, mixed)["loss_cls"], F.cross_entropy(head(maps), labels))


def test_multi_label_classes_are_independent_in_loss_and_prediction():
    head = make_head(multi_class=True, loss_cls=dict(type="BCELossWithLogits"))
    maps, labels = torch.randn(2, CHANNELS, 5, 2, 2), torch.tensor([[1.0, 0, 1, 0], [0, 1, 1, 1]])
    expected = F.binary_cross_entropy_with_logits(head(maps), labels)
    torch.testing.assert_close(head.loss(maps, samples(*labels))["loss_cls"], expected)
    [video] = head.predict(maps, samples(labels[0]))
    torch.testing.assert_close(video.pred_score, head(maps).sigmoid().mean(dim=0))


def test_views_are_combined_as_probabilities_by_default():
    head, maps = make_head(), torch.randn(3, CHANNELS, 5, 2, 2)
    torch.testing.assert_close(head.predict(maps, samples(0))[0].pred_score, head(maps).softmax(1).mean(0))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_follows_single_precision(dtype):
    head, maps = make_head(), torch.randn(2, CHANNELS, 5, 2, 2).to(dtype).requires_grad_()
    expected = head.loss(maps.float(), samples(0, 1))["loss_cls"]
    with torch.autocast("cpu", dtype):
        loss = head.loss(maps, samples(0, 1))["loss_cls"]
        assert head.predict(maps, samples(0, 1))[0].pred_score.dtype == torch.float32
    torch.testing.assert_close(loss, expected, rtol=0.02, atol=0)
    gradients = [torch.autograd.grad(each, maps)[0].flatten().float() for each in (loss, expected)]
    assert F.cosine_similarity(*gradients, dim=0) > 0.999


def sequences(batch, time):
    return torch.randn(batch, time, CHANNELS), torch.randint(1, time + 1, (batch,))


def clips(batch, time):
    return (torch.randn(batch, CHANNELS, time, 2, 2),)


@needs_export
@pytest.mark.parametrize("inputs, free", [(sequences, [(0, 1), (0,)]), (clips, [(0, 2)])])
def test_export_and_onnx_leave_batch_and_time_free(inputs, free):
    axes = [dict.fromkeys(each, Dim.DYNAMIC) for each in free]
    head = make_head()
    program = torch.export.export(head, inputs(2, 9), dynamic_shapes=axes)
    model = torch.onnx.export(program, verbose=False).model_proto
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for size in ((3, 2), (1, 4), (2, 30)):
        arguments = inputs(*size)
        expected = head(*arguments).detach()
        torch.testing.assert_close(program.module()(*arguments), expected)
        feed = {node.name: value.numpy() for node, value in zip(session.get_inputs(), arguments, strict=True)}
        np.testing.assert_allclose(session.run(None, feed)[0], expected, atol=1e-5)


@needs_export
def test_2d_head_exports_for_any_number_of_views():
    head, rows = make_head(num_segments=5), torch.randn(15, CHANNELS, 2, 2)
    program = torch.export.export(head, (rows[:10],), dynamic_shapes=[{0: 5 * Dim("views")}])
    torch.testing.assert_close(program.module()(rows), head(rows))


@pytest.mark.parametrize("training", [pytest.param(False, marks=needs_export), True])
def test_compiled_head_gives_the_same_scores_and_gradients(training):
    eager, head = make_head().train(training), make_head().train(training)
    compiled = torch.compile(head, backend="aot_eager", fullgraph=not training)
    maps = torch.randn(2, CHANNELS, 5, 2, 2, requires_grad=True)
    expected, scores = eager(maps), compiled(maps)
    torch.testing.assert_close(scores, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), maps) for each in (scores, expected))
    )
