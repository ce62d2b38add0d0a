"""What every kernel must do. test_backends.py runs this file again through Triton's interpreter."""

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from ocp_mmaction.pooling import definition, locate_maxima, ops, order_aware_pool
from ocp_mmaction.pooling.windows import Windows

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def kernel(x, weight, bias, lengths, windows):
    return ops.run(x, weight, bias, lengths, windows)


def results(pool, device, x, weight, bias, lengths, stride, pyramid, margin=0, dilations=None):
    windows = Windows(stride, pyramid, margin, dilations or [1] * (len(weight) // x.shape[2]))
    inputs = [each.detach().to(device).requires_grad_() for each in (x, weight, bias)]
    values, frames = pool(*inputs, lengths, windows)
    grad = (torch.arange(values.numel()) % 5 - 2).view_as(values).to(values)
    return [each.cpu() for each in (values, frames.long(), *torch.autograd.grad(values, inputs, grad))]


def whole_numbers(lengths, channels, filters, interval):
    """Sums of these are exact and often tie. The padding is NaN."""
    torch.manual_seed(0)
    x = torch.randint(-2, 3, (len(lengths), max(lengths) + 1, channels)).float()
    for video, length in zip(x, lengths, strict=True):
        video[length:] = torch.nan
    weight = torch.randint(-2, 3, (channels * filters, 1, interval)).float()
    return x, weight, torch.randint(-2, 3, (channels * filters,)).float(), torch.tensor(lengths)


@given(
    lengths=st.lists(st.integers(1, 24), min_size=1, max_size=2),
    channels=st.sampled_from([1, 5, 64, 70]),
    dilations=st.lists(st.sampled_from([1, 1, 2, 5]), min_size=1, max_size=3),
    pad_ends=st.booleans(),
    interval=st.integers(1, 9),
    stride=st.integers(1, 4),
    pyramid=st.lists(st.integers(1, 3), min_size=1, max_size=2),
)
@example(
    lengths=[30, 1, 9], channels=130, dilations=[1], pad_ends=False, interval=8, stride=1, pyramid=[1, 2]
)
@example(lengths=[17, 3], channels=3, dilations=[1], pad_ends=False, interval=2, stride=2, pyramid=[5, 1, 3])
@example(lengths=[30, 2], channels=3, dilations=[4, 1], pad_ends=True, interval=6, stride=1, pyramid=[1, 2])
def test_kernels_equal_the_definition_exactly_ties_included(
    device, lengths, channels, dilations, pad_ends, interval, stride, pyramid
):
    margin = (interval - 1) // 2 if pad_ends else 0
    case = *whole_numbers(lengths, channels, len(dilations), interval), stride, pyramid, margin, dilations
    expected = results(definition.pool, "cpu", *case)
    torch.testing.assert_close(results(kernel, device, *case), expected, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("features", "precision"), [*((each, torch.float32) for each in FLOATS), (torch.float64, torch.float64)]
)
def test_features_of_any_precision_are_summed_in_that_of_the_weights(device, features, precision):
    torch.manual_seed(0)
    x, weight = torch.randn(2, 12, 67, dtype=features), torch.randn(67, 1, 3, dtype=precision)
    case = x, weight, torch.randn(67, dtype=precision), None, 1, (2,)
    found, expected = results(kernel, device, *case), results(definition.pool, "cpu", *case)
    if (features, precision) == (torch.float64, torch.float32):
        found[2], expected[2] = found[2].float(), expected[2].float()
    torch.testing.assert_close(found, expected)


def test_every_half_precision_number_is_read_exactly(device):
    x = torch.arange(-(2**15), 2**15).to(device, torch.int16).view(torch.float16).view(1, 1, -1)
    weight = torch.tensor([1.0, -1], device=device).repeat(2**16).view(-1, 1, 1)
    values = order_aware_pool(x, weight, torch.zeros(2**17, device=device), pyramid=(1,))
    expected = torch.cat([x[0].float(), -x[0].float()], 1).relu()
    torch.testing.assert_close(values, expected, atol=0, rtol=0, equal_nan=True)


def test_a_video_gives_the_same_bits_alone_and_in_a_batch(device):
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(shape, device=device) for shape in [(3, 15, 9), (9, 1, 4), (9,)])
    lengths = [15, 2, 7]
    x[1, 2:], x[2, 7:] = torch.inf, torch.nan
    alone = [order_aware_pool(x[i : i + 1, :length], weight, bias) for i, length in enumerate(lengths)]
    assert torch.equal(
        order_aware_pool(x, weight, bias, torch.tensor(lengths, device=device)), torch.cat(alone)
    )


@pytest.mark.parametrize("frame", [0, 2, 9])
def test_a_nan_in_a_video_reaches_its_own_segments_and_gradient(device, frame):
    x, weight, bias, lengths = whole_numbers([10, 10], 2, 1, 2)
    x[1, frame, 0] = torch.nan
    values, frames, _, grad_weight, _ = results(kernel, device, x, weight, bias, lengths, 1, (1, 2))
    assert values.isnan().nonzero().tolist() == [[1, 0], [1, 2 if frame < 5 else 4]]
    assert frames[1, 0] == max(frame - 1, 0)
    assert grad_weight.isnan().any(dim=2).flatten().tolist() == [True, False]


def test_strided_arguments_give_the_same_result(device):
    x, weight, bias, lengths = (each.to(device) for each in whole_numbers([9, 4], 5, 2, 3))
    strided = [torch.stack([each, each + 1], dim=-1)[..., 0] for each in (x, weight, bias, lengths)]
    expected = results(definition.pool, "cpu", x, weight, bias, lengths, 1, (1, 2))
    torch.testing.assert_close(results(kernel, device, *strided, 1, (1, 2)), expected)
    torch.testing.assert_close(locate_maxima(*strided)[1].cpu(), expected[1])
