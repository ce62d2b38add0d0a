import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.errors import InputError
from ocp_mmaction.pooling import OrderAwarePooling, ops, order_aware_pool


def test_the_parameter_count_is_the_papers():
    layer = OrderAwarePooling(10_000)
    assert sum(each.numel() for each in layer.parameters()) == 270_000
    assert list(layer.state_dict()) == ["filters.weight", "filters.bias"]
    assert layer.out_features == 90_000


def test_the_filters_start_as_level_rise_fall_negative_level_and_jumps():
    layer = OrderAwarePooling(2, num_filters=6, interval=4)
    eighths = [[2, 2, 2, 2], [-3, -1, 1, 3], [3, 1, -1, -3], [-2, -2, -2, -2], [0, -4, 4, 0], [0, 4, -4, 0]]
    torch.testing.assert_close(layer.filters.weight[:, 0], torch.tensor(eighths * 2) / 8)
    assert not layer.filters.bias.any()


@pytest.mark.parametrize("interval", [1, 2, 3, 8])
def test_no_filter_starts_dead(interval):
    weight = OrderAwarePooling(1, num_filters=9, interval=interval).filters.weight
    torch.testing.assert_close(weight.abs().sum(dim=2), torch.ones(9, 1))


def test_reversing_a_video_swaps_rise_and_fall():
    layer, x = OrderAwarePooling(1, interval=2, pyramid=(1,)), torch.tensor([[[0.0], [2], [6]]])
    assert layer(x).tolist() == [[4, 2, 0]]
    assert layer(x.flip(1)).tolist() == [[4, 0, 2]]


@pytest.mark.parametrize("kernels", [True, False])
def test_autocast_does_not_lower_the_precision(device, kernels, monkeypatch):
    if not kernels:
        monkeypatch.setattr(ops, "BACKENDS", {})
    layer, x = OrderAwarePooling(5, interval=3).to(device), torch.randn(2, 12, 5, device=device).bfloat16()
    with torch.autocast(device, torch.bfloat16):
        values = layer(x)
    torch.testing.assert_close(values, layer(x.float()), atol=0, rtol=0)


def test_a_half_precision_layer_sums_in_single_precision(device):
    layer = OrderAwarePooling(1, num_filters=1, interval=3, pyramid=(1,)).to(device).half()
    torch.nn.init.ones_(layer.filters.weight)
    values = layer(torch.tensor([[[2048.0], [1], [1]]], device=device).half())
    values.sum().backward()
    assert (values.dtype, values.item()) == (torch.float16, 2050)
    assert layer.filters.weight.grad.flatten().tolist() == [2048, 1, 1]


def test_frozen_filters_still_pass_the_gradient_on(device):
    layer = OrderAwarePooling(1, num_filters=1, interval=2, pyramid=(1,)).to(device).requires_grad_(False)
    x = torch.tensor([[[1.0], [2], [3]]], device=device, requires_grad=True)
    layer(x).sum().backward()
    assert x.grad.flatten().tolist() == [0, 0.5, 0.5]


@pytest.mark.parametrize(("where", "batch"), [("cpu", 0), ("meta", 2)])
def test_input_without_values_gives_the_right_shape(where, batch):
    layer = OrderAwarePooling(5).to(where)
    lengths = torch.ones(batch, dtype=torch.int32, device=where)
    assert layer(torch.empty(batch, 4, 5, device=where), lengths).shape == (batch, 45)


@pytest.mark.parametrize(
    "setting",
    [
        {"in_channels": 0},
        {"num_filters": 1.5},
        {"interval": True},
        {"stride": -1},
        {"pad_ends": "no"},
        {"pyramid": 2},
        {"pyramid": ()},
        {"pyramid": (1, 0)},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        OrderAwarePooling(**{"in_channels": 4} | setting)


@pytest.mark.parametrize("kernels", [True, False])
@pytest.mark.parametrize(
    ("x", "lengths", "message"),
    [
        (torch.ones(2, 6, 2), None, r"\(batch, time, 4\), not \(2, 6, 2\)"),
        (torch.ones(6, 4), None, r"\(batch, time, 4\)"),
        (torch.ones(2, 0, 4), None, "at least one frame"),
        (torch.ones(2, 6, 4, dtype=torch.int16), None, "floating point"),
        (torch.ones(2, 6, 4, device="meta"), None, "on meta and the weight on cpu"),
        (torch.ones(2, 6, 4), [6, 0], "Video 1 of the batch has length 0"),
        (torch.ones(2, 6, 4), [7, 6], "length 7, outside 1 to 6"),
        (torch.ones(2, 6, 4), [6], "each of the 2 videos"),
        (torch.ones(2, 6, 4), [6.0, 2.5], "whole number"),
    ],
)
def test_bad_input_is_explained(x, lengths, message, kernels, monkeypatch):
    if not kernels:
        monkeypatch.setattr(ops, "BACKENDS", {})
    with pytest.raises(InputError, match=message):
        OrderAwarePooling(4)(x, lengths)


@pytest.mark.parametrize(
    ("weight", "bias"), [((6, 1, 3), (6,)), ((8, 3), (8,)), ((8, 1, 0), (8,)), ((8, 1, 3), (4,))]
)
def test_filters_that_do_not_fit_the_features_are_refused(weight, bias):
    with pytest.raises(InputError, match="of shape"):
        order_aware_pool(torch.ones(2, 6, 4), torch.ones(weight), torch.ones(bias))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), st.integers(1, 8), st.integers(1, 3))
def test_padded_ends_pool_as_each_video_with_its_ends_repeated_by_hand(lengths, interval, stride):
    torch.manual_seed(0)
    padded, plain = (OrderAwarePooling(3, 4, interval, stride, pad_ends=each) for each in (True, False))
    videos, margin = [torch.randn(length, 3, requires_grad=True) for length in lengths], (interval - 1) // 2
    batch = torch.nn.utils.rnn.pad_sequence(videos, batch_first=True, padding_value=torch.nan)
    found = padded(batch, lengths)
    expected = torch.cat([plain(torch.cat([v[:1]] * margin + [v] + [v[-1:]] * margin)[None]) for v in videos])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), videos) for each in (found, expected)))


@pytest.mark.parametrize("length", [0, 7])
def test_padded_ends_do_not_hide_a_wrong_length(length):
    with pytest.raises(InputError, match=f"length {length}, outside 1 to 6"):
        OrderAwarePooling(4, pad_ends=True)(torch.ones(2, 6, 4), [6, length])
