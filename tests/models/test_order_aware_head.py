import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.runner import load_state_dict
from torch.nn import functional as F

from ocp_mmaction.checkpoints.description import options_from_tensor, options_to_tensor
from ocp_mmaction.errors import InputError
from ocp_mmaction.models.start import find_start
from ocp_mmaction.registered import OrderAwareConvHead
from tests.models.labelled import examples_of


def paper_scores(video, filters, biases, classifier, offsets, pyramid):
    """The paper's equations, one value at a time. `filters` is (channels, filters, interval)."""
    channels, count, interval = filters.shape
    steps = len(video) - interval + 1
    pooled = []
    for segments in pyramid:
        for segment in range(segments):
            times = range(segment * steps // segments, (segment + 1) * steps // segments)
            for j in range(count):
                for k in range(channels):
                    responses = [
                        F.relu(filters[k, j] @ video[t : t + interval, k] + biases[k, j]) for t in times
                    ]
                    pooled.append(torch.stack(responses).max())
    return classifier @ torch.stack(pooled) + offsets


def trained_head(**options):
    torch.manual_seed(0)
    head = OrderAwareConvHead(4, 5, **options)
    head(torch.randn(6, 12, 5))
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    return head.eval()


def test_values_and_gradients_are_those_of_the_paper_s_equations():
    head, video = trained_head(interval=3, streams=(2, 3)), torch.randn(10, 5, requires_grad=True)
    filters = head.pooling.filters
    # The normalisation folds into the linear layer.
    classifier = head.fc_cls.weight * head.normalise.gain
    offsets = head.fc_cls.bias - classifier @ head.normalise.mean
    signals = (video - head.pooling.centre) / head.pooling.spread
    weights, biases = filters.weight.view(5, 3, 3), filters.bias.view(5, 3)
    expected = paper_scores(signals, weights, biases, classifier, offsets, (1, 2))
    found = head(video[None])[0]
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-3)
    inputs, direction = [video, *head.parameters()], torch.randn(4)
    ours, theirs = (torch.autograd.grad(scores @ direction, inputs) for scores in (found, expected))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-3)


def test_the_parameter_count_is_the_paper_s():
    head = OrderAwareConvHead(101, 10_000)
    assert sum(each.numel() for each in head.pooling.parameters()) == 270_000
    assert sum(each.numel() for each in head.parameters()) == 270_000 + 101 * (10_000 * 3 * 3 + 1)


@given(st.lists(st.integers(1, 20), min_size=1, max_size=4))
def test_a_video_scores_the_same_alone_and_in_any_batch(lengths):
    head, videos = trained_head(), [torch.randn(length, 5) for length in lengths]
    batch = torch.nn.utils.rnn.pad_sequence(videos, batch_first=True, padding_value=1e30)
    alone = torch.cat([head(video[None]) for video in videos])
    torch.testing.assert_close(head(batch, torch.tensor(lengths)), alone, rtol=1e-5, atol=1e-3)


def rises_and_falls(count, scale):
    labels = torch.arange(count) % 2
    ramp = torch.linspace(-1, 1, 12)[:, None] * (2 * labels[:, None, None] - 1)
    return scale * (3 + torch.randn(count, 1, 16) + 0.3 * ramp + 0.1 * torch.randn(count, 12, 16)), labels


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("batch", [1, 16])
def test_plain_sgd_learns_order_at_any_scale_and_batch_size_without_the_hook(scale, batch):
    torch.manual_seed(0)
    head = OrderAwareConvHead(2, 16)
    optimiser = torch.optim.SGD(head.parameters(), lr=0.01, momentum=0.9)
    x, labels = rises_and_falls(160, scale)
    for videos, wanted in zip(x.split(batch), labels.split(batch), strict=True):
        optimiser.zero_grad()
        F.cross_entropy(head(videos), wanted).backward()
        optimiser.step()
    x, labels = rises_and_falls(100, scale)
    assert (head.eval()(x).argmax(1) == labels).float().mean() > 0.95


def test_the_fitted_start_does_not_depend_on_the_features_scale():
    scores = []
    for scale in (1e-3, 1e3):
        torch.manual_seed(0)
        head, (x, labels) = OrderAwareConvHead(2, 16).eval(), rises_and_falls(40, scale)
        fitted(head, x, labels)
        x, labels = rises_and_falls(50, scale)
        scores.append(head(x))
        assert torch.equal(scores[-1].argmax(1), labels)
    torch.testing.assert_close(*scores, rtol=0, atol=0.05)


def fitted(head, x, labels):
    head.observe(x[:, 6])
    find_start(
        head.eval().pooling(x).detach(), head.streams, head.row_groups, examples_of(labels, 2)
    ).install(head)
    return head


@pytest.mark.parametrize("offset", [300, torch.linspace(100, 900, 16), 1e4 * (torch.arange(16) == 0)])
def test_fast_filters_survive_features_with_a_large_offset(offset):
    torch.manual_seed(0)
    x, labels = rises_and_falls(200, 1)
    x = x + 0.5 * torch.randn_like(x) + offset
    head = fitted(OrderAwareConvHead(2, 16, 4, filter_rate=1), x[:100], labels[:100]).train()
    optimiser = torch.optim.SGD(head.parameters(), lr=0.01, momentum=0.9)
    for rows in torch.arange(100).repeat(8).split(25):
        optimiser.zero_grad()
        F.cross_entropy(head(x[rows]), labels[rows]).backward()
        optimiser.step()
    assert (head.eval()(x[100:]).argmax(1) == labels[100:]).float().mean() > 0.9


def test_the_mean_leaves_out_padding_and_finds_a_level_that_maxima_lose_in_noise():
    torch.manual_seed(0)
    labels = torch.arange(240) % 2
    x = torch.randn(240, 500, 16) + 0.05 * labels[:, None, None]
    heads = [fitted(OrderAwareConvHead(2, 16, with_mean=each), x[:40], labels[:40]) for each in (False, True)]
    without, with_mean = ((head(x[40:]).argmax(1) == labels[40:]).float().mean() for head in heads)
    assert with_mean > 0.9 > 0.8 > without
    x[0, 7:] = torch.nan
    pooling = heads[1].pooling
    found = pooling(x[:1], torch.tensor([7]))[0, -16:] * pooling.spread + pooling.centre
    torch.testing.assert_close(found, x[0, :7].mean(dim=0))


def test_the_classifier_reads_what_the_head_s_own_layer_pools():
    head, x, seen = trained_head(with_mean=True), torch.randn(2, 12, 5), []
    head.pooling.register_forward_hook(lambda layer, inputs, output: seen.append(output))
    scores = head(x)
    [pooled] = seen
    assert torch.equal(scores, head.fc_cls(head.normalise(pooled)))


@pytest.mark.parametrize(
    "change",
    [dict(pyramid=(2, 1)), dict(stride=2), dict(pad_ends=True), dict(streams=(3, 2)), dict(interval=4)],
)
def test_weights_of_a_head_with_other_options_can_be_trained_from_but_not_tested(change):
    state, x = trained_head(streams=(2, 3)).state_dict(), torch.randn(2, 12, 5)
    head = OrderAwareConvHead(4, 5, **dict(streams=(2, 3)) | change).eval()
    load_state_dict(head, state)
    with pytest.raises(InputError, match=f"its {next(iter(change))} is"):
        head(x)
    head.train()(x)
    assert head.eval()(x).isfinite().all()


def test_an_option_that_a_stored_head_lacks_has_its_released_value():
    state = trained_head().state_dict()
    options = options_from_tensor(state["options"])
    del options["pad_ends"]
    state["options"] = options_to_tensor(options)
    assert OrderAwareConvHead(4, 5, pad_ends=False).misfit_of(state) is None
    assert "pad_ends is False" in OrderAwareConvHead(4, 5, pad_ends=True).misfit_of(state)
