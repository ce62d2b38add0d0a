"""Heads in half precision, by casting and under autocast."""

import pytest
import torch
from mmaction.evaluation import top_k_accuracy
from mmaction.structures import ActionDataSample

from ocp_mmaction.pooling.baselines import RankPooling
from ocp_mmaction.registered import BaselinePoolingHead, OrderAwareConvHead


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("pooling", [None, "average", "max", "pyramid", "rank", "attention", "conv", "gru"])
def test_a_head_of_another_precision_scores_alike_and_trains(pooling, dtype):
    torch.manual_seed(0)
    head = BaselinePoolingHead(3, 6, pooling) if pooling else OrderAwareConvHead(3, 6, with_mean=True)
    x, lengths = 300 * torch.randn(4, 12, 6), torch.tensor([12, 3, 9, 5])  # variances pass float16's range
    head(x, lengths)
    expected = head.eval()(x, lengths)
    found = head.to(dtype)(x.to(dtype), lengths)
    assert found.dtype == dtype
    torch.testing.assert_close(found.float(), expected, atol=0.05 * expected.detach().abs().max(), rtol=0)
    samples = [ActionDataSample().set_gt_label(label) for label in (0, 1, 2, 0)]
    head.train().loss(x.to(dtype), samples, lengths=lengths)["loss_cls"].backward()
    assert all(each.grad.isfinite().all() for each in head.parameters())


def test_autocast_does_not_reach_rank_poolings_regression():
    torch.manual_seed(0)
    x = 1 + 0.1 * torch.randn(1, 300, 8)
    with torch.autocast("cpu", torch.bfloat16):
        found = RankPooling(8)(x)
    torch.testing.assert_close(found, RankPooling(8)(x))


def test_the_logged_accuracies_are_mmactions_in_single_precision():
    torch.manual_seed(0)
    scores, labels = torch.randn(20, 7), torch.randint(7, (20,))
    samples = [ActionDataSample().set_gt_label(label) for label in labels.tolist()]
    losses = OrderAwareConvHead(7, 2, topk=(1, 3, 9)).loss_by_feat(scores, samples)
    found = torch.stack([losses[f"top{rank}_acc"] for rank in (1, 3, 9)])
    expected = top_k_accuracy(scores.numpy(), labels.numpy(), (1, 3, 9))
    torch.testing.assert_close(found, torch.tensor(expected, dtype=torch.float32))
