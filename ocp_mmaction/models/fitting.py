"""Fitting a head to training videos: the classifier's start, then the branches, then their weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ocp_mmaction.models.branches.bank import DilatedBank
from ocp_mmaction.models.branches.joined import Branches
from ocp_mmaction.models.branches.learning import Learning, learn
from ocp_mmaction.models.branches.outline import Outline
from ocp_mmaction.models.calibration import Prior, most_probable
from ocp_mmaction.models.examples import Examples
from ocp_mmaction.models.head import OrderAwareConvHead, PoolingHead
from ocp_mmaction.models.start import Start, find_start
from ocp_mmaction.models.videos import Layer, Videos
from ocp_mmaction.segmenting.components import NARROW

_FEWEST_WITNESSES = 16  # fewer cannot tell a better head from a luckier one
_SMALL_SET = 100  # a larger one learns even when it is told perfectly, since new sources may differ more
_WEIGHTS = {"filters": Prior(0.25, 1.0), "dilated filters": Prior(0.25, 1.0), "networks": Prior(0.6, 0.7)}
# A network is judged alone, and before it has seen all sources. The finished ones deserve more, together.
_ENSEMBLE_GAIN = 1.5
_RARITY_WEIGHT = Prior(0.15, 1.2)


@dataclass(frozen=True)
class Fit:
    """What was chosen.

    Attributes:
        held_out: `(videos, classes)`, each video's scores from a fit without its source.
        before: The same before any network learned.
        shares: Each branch's share of the scores.
        remark: Why there are no networks, if the head was to train some.
    """

    held_out: Tensor
    before: Tensor
    shares: dict[str, float]
    remark: str = ""


class _Branch(NamedTuple):
    weight: Tensor
    bias: Tensor
    held_out: Tensor


def fit_head(head: PoolingHead, videos: Videos) -> Fit:
    """Fit a head, in evaluation mode. One fitted before keeps its own layer, and gets new branches."""
    examples, is_new = videos.examples, not head.normalise.fixed
    frames = videos.sample(head.in_channels)
    if is_new:
        head.observe(frames)
    own = head.normalise.mean.numel()
    start = _start_for(videos, lambda *batch: head.pooling(*batch)[:, :own], head.streams, head.row_groups)
    alone = Fit(start.held_out, start.held_out, {"filters": 1.0})
    if is_new:
        start.install(head)
    if not (isinstance(head, OrderAwareConvHead) and head.learning):
        return alone
    if not examples.unseen.all():  # a network would learn the labels that are in the features, and no more
        return replace(alone, remark="the motion stream has seen the labels, so no network learns from it")
    if examples.witnesses().sum() < _FEWEST_WITNESSES:
        shares = {"its earlier branches": 1.0} if head.pooling.branches else alone.shares
        return replace(alone, shares=shares, remark="those are too few to judge more")
    with torch.random.fork_rng(devices=[]):  # only one rank is here, and must stay in step with the others
        return _add_branches(head, head.learning, videos, frames, alone)


def _start_for(videos: Videos, pooling: Layer, streams: Sequence[int], row_groups: Sequence[int]) -> Start:
    """A classifier of the pooling's values that is blind to what length adds to them."""
    pooled = videos.through(pooling)
    growth = torch.zeros(2, pooled.shape[1])
    for rows, shortened in videos.shortened_through(pooling):
        growth += (pooled[rows] - shortened).sum(dim=1)
    return find_start(pooled, streams, row_groups, videos.examples, ignored=growth)


def _add_branches(
    head: OrderAwareConvHead, settings: Learning, videos: Videos, frames: Tensor, alone: Fit
) -> Fit:
    examples, bank, outline, networks = videos.examples, None, None, []
    branches: dict[str, _Branch] = {}
    scores = {"filters": alone.held_out}
    if settings.bank and head.in_channels <= NARROW:
        bank, branches["dilated filters"] = _fit_bank(videos, frames)
        scores["dilated filters"] = branches["dilated filters"].held_out
    before = _weigh(scores, examples)[2]
    remark = ""
    if examples.accuracy(before, examples.witnesses()) == 1 and len(examples) < _SMALL_SET:
        remark = "there is nothing left to learn"
    elif settings.networks:
        outline, views = _outlines(videos, frames, head.streams)
        if learned := learn(outline, views, examples, settings):
            networks, scores["networks"] = learned.networks, learned.held_out
            branches["networks"] = _Branch(learned.weight, learned.bias, learned.held_out)
        else:
            remark = "a network learned nothing that holds for other sources"
    if not branches:
        return replace(alone, remark=remark)
    weights, lift, held_out = _weigh(scores, examples)
    if networks:
        total = sum(weights.values())
        weights["networks"] *= _ENSEMBLE_GAIN
        weights = {name: weight * total / sum(weights.values()) for name, weight in weights.items()}
    head.take_branches(Branches(bank, outline if networks else None, networks))
    head.fc_cls.load_state_dict(
        dict(
            share=torch.tensor(weights["filters"]),
            branch_weight=torch.cat([weights[name] * each.weight for name, each in branches.items()], dim=1),
            branch_bias=lift + sum(weights[name] * each.bias for name, each in branches.items()),
        ),
        strict=False,
    )
    shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    return Fit(held_out, before, shares, remark)


def _fit_bank(videos: Videos, frames: Tensor) -> tuple[DilatedBank, _Branch]:
    channels, length = frames.shape[1], int(videos.lengths[~videos.examples.validation].median())
    bank = DilatedBank(channels, DilatedBank.scales_for(length)).to(frames.device)
    bank.observe(frames)
    start = _start_for(videos, bank, [channels], [bank.out_features // channels - 1, 1])
    bank.mean.copy_(start.mean)
    return bank, _Branch(start.weight, start.bias, start.held_out)


@torch.no_grad()
def _outlines(videos: Videos, frames: Tensor, streams: Sequence[int]) -> tuple[Outline, Tensor]:
    """The outline, on the CPU, and each video's views: itself, cropped, and thinned."""
    outline = Outline(frames.shape[1]).to(frames.device)
    outline.observe(frames, streams)
    views = videos.through(outline).repeat(3, 1, 1, 1)
    for rows, shortened in videos.shortened_through(outline):
        views[1:, rows] = shortened
    outline.cpu().whiten_for(views[0, ~videos.examples.validation])
    return outline, views


def _weigh(scores: dict[str, Tensor], examples: Examples) -> tuple[dict[str, float], Tensor, Tensor]:
    """The weights and class offsets under which held-out videos are most likely, and the scores they give."""
    stacked, judge, rarity = (
        torch.stack(list(scores.values()), dim=2).double(),
        examples.judging(),
        examples.rarity,
    )

    def joined(values: Tensor) -> Tensor:
        return stacked @ values[1:] + values[0] * rarity

    best = most_probable(
        lambda values: judge(joined(values)), [_RARITY_WEIGHT, *(_WEIGHTS[name] for name in scores)]
    )
    return dict(zip(scores, best[1:].tolist(), strict=True)), (best[0] * rarity).float(), joined(best).float()
