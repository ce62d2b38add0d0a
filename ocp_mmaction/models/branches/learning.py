"""Training the networks. Each is judged on a fold of sources that it has not seen, then sees those too."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocp_mmaction.datasets.splits import fold_numbers
from ocp_mmaction.errors import InputError, checked_count, checked_switch
from ocp_mmaction.models.branches.augmentation import STRENGTHS, Strength, augment
from ocp_mmaction.models.branches.network import Network
from ocp_mmaction.models.branches.outline import Outline
from ocp_mmaction.models.examples import Examples
from ocp_mmaction.parallel.devices import one_thread

_BATCH, _BATCHES_AT_ONCE = 32, 4
_RATE, _CLASSIFIER_RATE, _DECAY, _WARM_UP = 0.025, 0.0015, 0.2, 0.15
_DROPOUT, _SMOOTHING = 0.2, 0.1
_LAST_SHARE, _LAST_RATE = 0.3, 0.5  # the round on all sources: its share of the steps, and of the rate
_VIEW_CHANCES = 0.7, 0.15, 0.15
_CHANCE = 1.0  # standard errors
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 900, 16, 200


@dataclass(frozen=True)
class Learning:
    """What a head may add to the paper's layer. The defaults need no tuning; the rest is for ablations.

    Attributes:
        bank: Whether narrow features get the bank of dilated filters.
        networks: How many networks to train, and so the number of folds: 0, or 2 and more.
        steps: Each network's batches. By default, as many as suit the number of videos.
        mixes: Whether the networks' mixes learn.
        filters: Whether their filters do.
    """

    bank: bool = True
    networks: int = 4
    steps: int | None = None
    mixes: bool = True
    filters: bool = True

    def __post_init__(self) -> None:
        for name in ("bank", "mixes", "filters"):
            checked_switch(f"learning.{name}", getattr(self, name))
        if self.networks != 0 and checked_count("learning.networks", self.networks) == 1:
            raise InputError(
                "Each network is judged on a fold of its own. Set learning.networks to 0, 2 or more."
            )
        if self.steps is not None:
            checked_count("learning.steps", self.steps)

    def steps_for(self, videos: int) -> int:
        """Each network's batches on a set of this size."""
        fewest, most = (epochs * videos // _BATCH for epochs in (_FEWEST_EPOCHS, _MOST_EPOCHS))
        return self.steps or min(max(_STEPS, fewest), most)


@dataclass(frozen=True)
class Learned:
    """Trained networks, the mean of their classifiers, and `(videos, classes)` scores of unseen videos."""

    networks: list[Network]
    weight: Tensor
    bias: Tensor
    held_out: Tensor


def learn(outline: Outline, views: Tensor, examples: Examples, settings: Learning) -> Learned | None:
    """Train on the CPU. If the first network is no better than guessing, save the time and return None.

    Args:
        outline: What made the views, on the CPU.
        views: `(3, videos, steps, components)`: each video whole, cropped and thinned. The last is judged.
        examples: The videos. One whose class has no other source is always trained on, and scores zero.
        settings: What learns, and for how long.
    """
    training, held = ~examples.validation, _held_out_rows(examples, settings.networks)
    steps = settings.steps_for(int(training.sum()))
    last = int(_LAST_SHARE * steps)
    scores, votes = torch.zeros(examples.targets.shape), torch.zeros(len(examples), 1)
    pupils: list[_Pupil] = []
    with one_thread():
        for rows, strength in zip(held, cycle(STRENGTHS)):
            pupil = _Pupil(outline, views, examples, settings, strength)
            pupil.train(training & ~rows, steps - last, rate=1)
            scores[rows] += pupil.scores(rows)
            if not pupils and _only_guesses(scores[rows], examples.targets[rows]):
                return None
            pupil.train(training, last, _LAST_RATE)
            scores[~training] += pupil.scores(~training)
            votes[rows | ~training] += 1
            pupils.append(pupil)
    weight = torch.cat([pupil.classifier.weight.data for pupil in pupils], dim=1) / len(pupils)
    bias = torch.stack([pupil.classifier.bias.data for pupil in pupils]).mean(dim=0)
    return Learned([pupil.network for pupil in pupils], weight, bias, scores / votes.clamp(min=1))


def _held_out_rows(examples: Examples, count: int) -> list[Tensor]:
    """The videos that each network leaves out. With too few sources, the folds come round again."""
    spare = examples.has_other_source() & ~examples.validation
    folds = torch.full((len(examples),), -1)
    folds[spare] = torch.from_numpy(
        fold_numbers(examples.labels[spare].numpy(), examples.groups[spare].numpy(), count)
    )
    used = folds[spare].unique().tolist() or [0]
    return [folds == used[number % len(used)] for number in range(count)]


def _only_guesses(scores: Tensor, targets: Tensor) -> bool:
    """Whether classes' own videos outscore the others by less than chance would let them."""
    scores, targets = scores - scores.mean(dim=0), targets.float() - targets.float().mean(dim=0)
    agreement = (scores * targets).sum(dim=1)
    return bool(agreement.sum() <= _CHANCE * agreement.norm())


class _Pupil:
    """One network in training, with a classifier of its own."""

    def __init__(
        self, outline: Outline, views: Tensor, examples: Examples, settings: Learning, strength: Strength
    ) -> None:
        self.outline, self.views, self.examples, self.strength = outline, views, examples, strength
        self.network = Network(2 * outline.components)
        self.classifier = nn.Linear(Network.out_features, examples.targets.shape[1])
        nn.init.zeros_(self.classifier.weight)
        nn.init.zeros_(self.classifier.bias)
        if examples.multi_label:
            self.classifier.bias.data.copy_((examples.counts / (~examples.validation).sum()).logit(1e-3))
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(settings.filters if ".filters." in name else settings.mixes)
        groups = [dict(params=list(each.parameters())) for each in (self.network, self.classifier)]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)

    def train(self, rows: Tensor, steps: int, rate: float) -> None:
        """One cycle of the learning rate, up and down in straight lines."""
        self.network.train()
        for step, (x, targets) in zip(range(steps), self._batches(rows), strict=False):
            done = (step + 0.5) / steps
            for group, peak in zip(self.optimiser.param_groups, (_RATE, _CLASSIFIER_RATE), strict=True):
                group["lr"] = rate * peak * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            pooled = self.network(x)
            kept = torch.rand(pooled.shape).gt_(_DROPOUT).div_(1 - _DROPOUT)  # faster than `F.dropout`
            self.optimiser.zero_grad()
            self._loss(self.classifier(pooled * kept), targets).backward()
            self.optimiser.step()
        self.network.eval()

    @torch.no_grad()
    def scores(self, rows: Tensor) -> Tensor:
        """Those of the videos' judged views."""
        chunks = self.views[-1, rows].split(_BATCH * _BATCHES_AT_ONCE)
        return torch.cat([self.classifier(self.network(self.outline.whitened(each))) for each in chunks])

    def _batches(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Augmented videos and their targets, without end. Every class is drawn equally often."""
        numbers, chances = rows.nonzero()[:, 0], self.examples[rows].weights()
        means = self.views[0].mean(dim=1)[numbers]
        while True:
            drawn = numbers[torch.multinomial(chances, _BATCH * _BATCHES_AT_ONCE, replacement=True)]
            outlines = self.views[
                torch.multinomial(torch.tensor(_VIEW_CHANCES), len(drawn), replacement=True), drawn
            ]
            x = self.outline.whitened(augment(outlines, means, self.strength))
            yield from zip(x.split(_BATCH), self.examples.targets[drawn].float().split(_BATCH), strict=True)

    def _loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        if self.examples.multi_label:
            return F.binary_cross_entropy_with_logits(scores, targets)
        return F.cross_entropy(scores, targets, label_smoothing=_SMOOTHING)
