"""Telling a clip of the model's classes from one of none of them.

A familiar clip has a high best score, and its other scores fall as they do for that class: it resembles what
the class is usually taken for. Both are compared with training clips' scores from fits without their source.
A linear classifier grows surer the further its input strays, so features must also stay in training's range.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from typing_extensions import Self

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.models.examples import SEARCH_VIDEOS
from ocp_mmaction.models.preprocessor import FeatureBatch
from ocp_mmaction.models.videos import Videos

_ONE_IN = 20  # known clips is taken for unfamiliar. Fewer held-out clips than that cannot set the threshold.
_PATTERN_WEIGHT = 0.3
# Where known clips all score alike, a hair's difference must not decide. These are the least spreads: of the
# best score, as a share of its lead; of the cosine; and of an extent's log.
_LEAST_BEST, _LEAST_COSINE, _LEAST_EXTENT = 0.15, 0.03, 0.15
_LEAST_MARGIN = 1.5  # spreads from the typical known clip to the threshold
_PART_SLACK = 0.5  # spreads. A stretch's ends are not those that a person would have cut.


class Gauge(NamedTuple):
    """Measures class scores against those of known clips.

    Attributes:
        patterns: `(classes, classes)`, the direction of each class's mean scores.
        weights: Of the best score, and of the best cosine with a pattern.
        threshold: What known clips reach, but for one in twenty.
    """

    patterns: Tensor
    weights: Tensor
    threshold: Tensor

    @classmethod
    def fit(cls, scores: Tensor, targets: Tensor, groups: Tensor) -> Self:
        """Fit on held-out `(clips, classes)` scores, with their targets and their sources' numbers."""
        best, second = scores.topk(2).values.T
        # One typical clip more gives a pattern to a class that has no other.
        typical = torch.where(torch.eye(scores.shape[1], dtype=torch.bool), best.median(), scores.median())
        sums = typical + targets.T.float() @ scores
        cosines = torch.empty(len(scores))
        for group in groups.unique():
            own = groups == group
            others = sums - targets[own].T.float() @ scores[own]
            cosines[own] = _cues(scores[own], F.normalize(others))[:, 1]
        least = max(_LEAST_BEST * float((best - second).median()), torch.finfo().eps)
        spreads = torch.stack([best.std().clamp(min=least), cosines.std().clamp(min=_LEAST_COSINE)])
        weights = torch.tensor([1, _PATTERN_WEIGHT]) / spreads
        values = torch.stack([best, cosines], dim=1) @ weights
        # A new clip falls below the k-th lowest of n with a chance of k / (n + 1).
        lowest = values.kthvalue((len(values) + 1) // _ONE_IN).values
        return cls(F.normalize(sums), weights, lowest.minimum(values.median() - _LEAST_MARGIN))

    def __call__(self, scores: Tensor) -> Tensor:
        """How far each row of scores is above the threshold, in known clips' spreads."""
        return _cues(scores.cpu().float(), self.patterns) @ self.weights - self.threshold


class Range(NamedTuple):
    """How far features stray from their mean, and from one step to the next, in each stream.

    Attributes:
        centre: The mean step.
        widths: The streams'.
        most: For each of the `_extents`, one spread more than any training clip had.
        spreads: Their standard deviations over those clips.
    """

    centre: Tensor
    widths: Tensor
    most: Tensor
    spreads: Tensor

    @classmethod
    def fit(cls, videos: Videos, widths: Sequence[int]) -> Self:
        """Measure the training clips."""
        centre = videos.sample(sum(widths)).cpu().float().mean(dim=0)
        extents = videos.through(partial(_extents, centre, widths))
        # Unlike the standard deviation, this is not blown up by a few clips in which nothing changes.
        spreads = (extents.quantile(0.84, dim=0) - extents.median(dim=0).values).clamp(min=_LEAST_EXTENT)
        return cls(centre, torch.tensor(widths), extents.amax(dim=0) + spreads, spreads)

    def __call__(self, batch: FeatureBatch) -> Tensor:
        """How far each clip stays inside the range where it is nearest to leaving it, in spreads."""
        extents = batch.map(partial(_extents, self.centre, self.widths.tolist()))
        return ((self.most - extents) / self.spreads).amin(dim=1)


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Gives a number that is below 0 for what is unlike every class. It is small, and runs on the CPU.

    Attributes:
        clips: For the model's scores.
        parts: For the head's alone, which are all that a part of a recording has.
        range: That of the training features.
        longest: The steps of a long training clip.
    """

    clips: Gauge
    parts: Gauge
    range: Range
    longest: int

    @classmethod
    def fit(cls, videos: Videos, widths: Sequence[int], head_scores: Tensor, scores: Tensor) -> Self | None:
        """Fit on the videos' held-out scores, without and with any fusion, if there are enough of them.

        Where classes are independent, a clip can already have none.
        """
        rows = videos.examples.balanced_rows(SEARCH_VIDEOS)  # a fusion holds out no others
        rows = rows[videos.examples.witnesses()[rows]]
        known = videos.examples[rows]
        if known.multi_label or len(known) + 1 < _ONE_IN or scores.shape[1] < 2:
            return None
        clips, parts = (Gauge.fit(each[rows], known.targets, known.groups) for each in (scores, head_scores))
        return cls(clips, parts, Range.fit(videos, widths), int(videos.lengths.float().quantile(0.95).ceil()))

    def of_clips(self, batch: FeatureBatch, scores: Tensor) -> Tensor:
        """Whole clips' familiarity, given the model's scores before the softmax."""
        return self._within_range(self.clips(scores), batch)

    def of_parts(self, batch: FeatureBatch, head_scores: Tensor) -> Tensor:
        """That of parts of a recording, given the head's scores."""
        return self._within_range(self.parts(head_scores) + _PART_SLACK, batch)

    def _within_range(self, familiarity: Tensor, batch: FeatureBatch) -> Tensor:
        inside = self.range(batch)
        return torch.where(inside < 0, familiarity.minimum(inside), familiarity)

    def to_state(self) -> dict[str, Tensor]:
        """The entries of a state dict."""
        state = dict(longest=torch.tensor(self.longest))
        for name in ("clips", "parts", "range"):
            state |= with_prefix(name, getattr(self, name)._asdict())
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self | None:
        """The inverse of `to_state`, or None for no entries."""
        if not state:
            return None
        state = {name: tensor.cpu() for name, tensor in state.items()}
        try:
            clips, parts = (Gauge(**under_prefix(name, state)) for name in ("clips", "parts"))
            return cls(clips, parts, Range(**under_prefix("range", state)), int(state["longest"]))
        except (KeyError, TypeError) as error:
            raise InputError(
                "The checkpoint's test of familiarity is not whole. Use a whole checkpoint."
            ) from error


def _cues(scores: Tensor, patterns: Tensor) -> Tensor:
    """Each row's best score, and its best cosine with a pattern, `(clips, 2)`."""
    return torch.stack([scores.amax(dim=1), (F.normalize(scores) @ patterns.T).amax(dim=1)], dim=1)


def _extents(centre: Tensor, widths: Sequence[int], frames: Tensor, lengths: Tensor) -> Tensor:
    """For each stream, the log of a typical step's distance from the centre, and from the step before."""
    rows = []
    for clip, length in zip(frames.cpu(), lengths.tolist(), strict=True):
        steps = clip[:length].float() - centre
        changes = steps.diff(dim=0) if length > 1 else torch.zeros_like(steps)
        parts = [part for each in (steps, changes) for part in each.split(list(widths), dim=1)]
        rows.append(torch.stack([_typical(part.norm(dim=1)) for part in parts]))
    return torch.stack(rows).clamp(min=torch.finfo().tiny).log()


def _typical(sizes: Tensor) -> Tensor:
    """The mean without the largest, so that one cut or glitch does not count."""
    return (sizes.sum() - sizes.max()) / (len(sizes) - 1) if len(sizes) > 2 else sizes.min()
