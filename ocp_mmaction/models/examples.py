"""The labelled videos that the classifier's start and the fusion are fitted and judged on."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ocp_mmaction.features.selection import in_turn

SEARCH_VIDEOS = 1500  # choosing on held-out videos costs the cube of their number
# Of the commonest class to the rarest. Up to the first, no class is in danger, and evening out would only
# discard what the counts say. From the second, classes count equally.
_MILD_RATIO, _LOPSIDED_RATIO = 2, 4


@dataclass(frozen=True)
class Examples:
    """Videos, one row each.

    Attributes:
        targets: `(videos, classes)`, true where a video has a class.
        groups: Numbers that clips of one source share. All validation videos have one of their own.
        unseen: Whether the video's features were made without its label, as a new video's are.
        validation: Whether the video only judges, and is never fitted on.
        multi_label: Whether classes are independent, each with its own sigmoid.
    """

    targets: Tensor
    groups: Tensor
    unseen: Tensor
    validation: Tensor
    multi_label: bool = False

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        fields = ("targets", "groups", "unseen", "validation")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})  # type: ignore[arg-type]

    @property
    def counts(self) -> Tensor:
        """Each class's training videos."""
        return self.targets[~self.validation].sum(dim=0)

    @property
    def labels(self) -> Tensor:
        """Each video's class, or the rarest of them."""
        return (self.targets / (1 + self.counts)).argmax(dim=1)

    @property
    def rarity(self) -> Tensor:
        """The log of how many times rarer each class is than a typical one. Zero for an absent class."""
        return _rarity(self.counts)

    def weights(self) -> Tensor:
        """Weights that average 1, and even out lopsided classes. With several labels to a clip, all are 1."""
        if self.multi_label or not len(self):
            return torch.ones(len(self), dtype=torch.float64)
        weights = self.targets.double() @ _rarity(self.targets.sum(dim=0)).exp()
        return weights / weights.mean()

    def balanced_rows(self, most: int) -> Tensor:
        """At most so many training videos, then likewise validation videos, taken from each class in turn."""
        shuffled = torch.randperm(len(self), generator=torch.Generator().manual_seed(0)).tolist()
        labels, validation = self.labels.tolist(), self.validation.tolist()
        sides: list[dict[int, list[int]]] = [defaultdict(list), defaultdict(list)]
        for row in shuffled:
            sides[validation[row]][labels[row]].append(row)
        return torch.tensor([row for side in sides for row in sorted(in_turn(side.values())[:most])])

    def judges(self) -> Tensor:
        """Which videos stand for new ones.

        Those for validation do, if there are any. Otherwise the unseen training videos do, where their class
        has another source to learn from.
        """
        return self.validation if self.validation.any() else self.witnesses()

    def witnesses(self) -> Tensor:
        """All videos whose held-out scores are like a new video's, whether they are the judges or not."""
        return self.validation | (self.unseen & self.has_other_source())

    def has_other_source(self) -> Tensor:
        """Whether each video's class has training videos of two sources or more."""
        pairs = torch.stack([self.labels, self.groups])[:, ~self.validation].unique(dim=1)
        return (torch.bincount(pairs[0], minlength=self.targets.shape[1]) > 1)[self.labels]

    def accuracy(self, scores: Tensor, among: Tensor | None = None) -> float:
        """The share of the judges, or of these, whose best class is right. Of several labels, all must be."""
        judges = self.judges() if among is None else among
        scores, targets = scores[judges], self.targets[judges]
        if self.multi_label:
            return float(((scores > 0) == targets).all(dim=1).double().mean())
        return float(targets.gather(1, scores.argmax(dim=1, keepdim=True)).double().mean())

    def judging(self) -> Callable[[Tensor], Tensor]:
        """The summed log loss of the judges, under `weights`, as a function of all scores."""
        judges = self.judges()
        targets, weights = self.targets[judges].double(), self[judges].weights()
        if self.multi_label:
            return lambda scores: F.binary_cross_entropy_with_logits(scores[judges], targets, reduction="sum")
        # A few rare videos with large weights are less evidence than as many as they stand for.
        weights = weights * weights.sum() / weights.square().sum()
        return lambda scores: weights @ F.cross_entropy(scores[judges], targets, reduction="none")


def _rarity(counts: Tensor) -> Tensor:
    present = counts > 0
    if not present.any():
        return torch.zeros(len(counts), dtype=torch.float64)
    logs = counts.double().log()
    mild, lopsided = map(math.log, (_MILD_RATIO, _LOPSIDED_RATIO))
    extent = ((logs[present].max() - logs[present].min() - mild) / (lopsided - mild)).clamp(0, 1)
    return torch.where(present, extent * (logs[present].mean() - logs), 0)
