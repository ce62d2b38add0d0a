"""Every head gives on the device what it gives on the CPU."""

import copy

import pytest
import torch
from mmaction.structures import ActionDataSample

from ocp_mmaction.registered import BaselinePoolingHead, OrderAwareConvHead

BASELINES = ["average", "max", "pyramid", "rank", "attention", "conv", "gru"]
CLOSE = dict(atol=2e-3, rtol=2e-2)  # cuDNN may compute in TF32


def new_head(pooling):
    torch.manual_seed(0)
    if pooling == "order-aware":
        return OrderAwareConvHead(3, 6, interval=3, pad_ends=True, with_mean=True, streams=(2, 4))
    return BaselinePoolingHead(3, 6, pooling, streams=(2, 4))


@pytest.mark.parametrize("pooling", ["order-aware", *BASELINES])
def test_a_training_step_and_a_prediction(gpu, pooling):
    head, x, lengths = new_head(pooling), torch.randn(3, 9, 6), torch.tensor([1, 9, 4])
    samples = [ActionDataSample().set_gt_label(label) for label in range(3)]

    def results(device):
        moved, frames = copy.deepcopy(head).to(device), x.to(device).clone().requires_grad_()
        losses = moved.loss(frames, samples, lengths=lengths)
        gradients = torch.autograd.grad(losses["loss_cls"], [frames, *moved.parameters()])
        return [each.cpu() for each in (*losses.values(), *gradients, moved.eval()(frames, lengths))]

    torch.testing.assert_close(results(gpu), results("cpu"), **CLOSE)
