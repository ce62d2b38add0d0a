import math

import pytest
import torch
from torch.nn import functional as F

from ocp_mmaction.pooling import definition, locate_maxima
from ocp_mmaction.pooling.windows import Windows


def paper(x, weight, bias, lengths, stride, pyramid, grad):
    """The equations and their derivatives, one number at a time."""
    channels, interval = x.shape[2], weight.shape[2]
    filters = len(weight) // channels
    grad_x, grad_weight, grad_bias = (torch.zeros_like(each) for each in (x, weight, bias))
    values, frames = [], []
    for video, length in enumerate(lengths.tolist()):
        steps = [min(t, length - 1) for t in range(max(length, interval))]
        windows = [steps[t : t + interval] for t in range(0, len(steps) - interval + 1, stride)]
        count = len(windows)
        segments = [range(i * count // m, math.ceil((i + 1) * count / m)) for m in pyramid for i in range(m)]
        for segment in segments:
            for f in range(filters):
                for k in range(channels):
                    w, b, r = (
                        weight[k * filters + f, 0].tolist(),
                        bias[k * filters + f],
                        x[video, :, k].tolist(),
                    )
                    responses = {p: sum(w[j] * r[t] for j, t in enumerate(windows[p])) + b for p in segment}
                    best = max(responses, key=responses.get)
                    share = grad.flatten()[len(values)] * (responses[best] > 0)
                    values.append(max(max(float(each), 0.0) for each in responses.values()))
                    frames.append(best * stride)
                    grad_bias[k * filters + f] += share
                    for j, t in enumerate(windows[best]):
                        grad_weight[k * filters + f, 0, j] += share * r[t]
                        grad_x[video, t, k] += share * w[j]
    values = torch.tensor(values, dtype=x.dtype).view_as(grad)
    return values, torch.tensor(frames).view_as(grad), grad_x, grad_weight, grad_bias


def public(x, weight, bias, lengths, stride, pyramid):
    return locate_maxima(x, weight, bias, lengths, stride=stride, pyramid=pyramid)


def plain(x, weight, bias, lengths, stride, pyramid):
    windows = Windows(stride, pyramid, 0, [1] * (len(weight) // x.shape[2]))
    return definition.pool(x, weight, bias, lengths, windows)


both = pytest.mark.parametrize("pool", [plain, public])


@both
@pytest.mark.parametrize(("interval", "stride", "pyramid"), [(8, 1, (1, 2)), (3, 2, (1, 3, 4)), (1, 3, (2,))])
def test_values_and_gradients_match_a_loop_over_the_equations(pool, interval, stride, pyramid):
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(shape).double() for shape in [(4, 23, 3), (6, 1, interval), (6,)])
    lengths, grad = torch.tensor([23, 1, 5, 10]), torch.randn(4, 6 * sum(pyramid)).double()
    expected = paper(x, weight, bias, lengths, stride, pyramid, grad)
    inputs = [each.requires_grad_() for each in (x, weight, bias)]
    values, frames = pool(*inputs, lengths, stride, pyramid)
    torch.testing.assert_close((values, frames, *torch.autograd.grad(values, inputs, grad)), expected)


@both
def test_a_case_worked_by_hand(pool):
    x = torch.tensor([[1.0, 4, 2, 2, 7, 3], [5, 5, 5, 5, 5, 5]]).T[None]
    weight = torch.tensor([[-1.0, 1], [1, -1], [1, 1], [-1, -1]])[:, None]
    bias = torch.tensor([0, 0.5, -1, 0])
    # Channel 0 responds 3 -2 0 5 -4 and -2.5 2.5 0.5 -4.5 4.5; channel 1 always 9 and -10.
    values, frames = pool(x, weight, bias, None, 1, (1, 2))
    assert values.tolist() == [[5, 9, 4.5, 0, 3, 9, 2.5, 0, 5, 9, 4.5, 0]]
    assert frames.tolist() == [[3, 0, 4, 0, 0, 0, 1, 0, 3, 2, 4, 2]]


@both
def test_a_short_video_repeats_its_last_frame(pool):
    weight = torch.tensor([[[1.0, 10, 100, 1000]]])
    values, _ = pool(torch.tensor([[[1.0], [2]]]), weight, torch.zeros(1), None, 1, (1, 2))
    assert values.tolist() == [[2221, 2221, 2221]]


@both
@pytest.mark.parametrize("time", [4, 5, 9, 14])
def test_segments_are_those_of_adaptive_max_pooling(pool, time):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, time, 5), torch.randn(10, 1, 4), torch.randn(10)
    responses = F.conv1d(x.transpose(1, 2), weight, bias, groups=5).relu()
    stock = torch.cat([F.adaptive_max_pool1d(responses, m) for m in (1, 3, 4)], 2)
    expected = stock.view(2, 5, 2, 8).permute(0, 3, 2, 1).flatten(1)
    torch.testing.assert_close(pool(x, weight, bias, None, 1, (1, 3, 4))[0], expected)


@pytest.mark.parametrize("dilation", [1, 2, 6])
def test_dilated_filters_are_those_of_a_convolution_that_repeats_the_ends(dilation):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 11, 3), torch.randn(3, 1, 5), torch.randn(3)
    padded = F.pad(x.mT, (2 * dilation, 2 * dilation), mode="replicate")
    maxima, centres = F.conv1d(padded, weight, bias, dilation=dilation, groups=3).max(dim=2)
    found = locate_maxima(x, weight, bias, pyramid=(1,), pad_ends=True, dilations=[dilation])
    torch.testing.assert_close(found, (maxima.relu(), centres - 2 * dilation))
