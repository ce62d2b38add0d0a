"""How far a figure can be trusted, and which labels cannot.

Clips of one source are right or wrong together, so a figure's variance comes from leaving out whole sources
in turn: the jackknife. It needs a hundred evaluations at most, where a bootstrap needs thousands, and a
bootstrap's interval has no width at 100% and is too narrow with few sources.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.covariance import shrunk_covariance

_UPPER_TAIL = 0.975
_MOST_PARTS = 100  # more sources than this are left out several at a time
_UNSEEN_VARIANCE = 0.05  # that one more source could bring, however well the others agree
_SHRINKAGE = 0.01
_LIKELY, _SURE = 0.5, 0.75  # of the way from a class's usual score where absent to that where present


class Statistic(NamedTuple):
    """A figure between 0 and 1 on a set of clips.

    Attributes:
        of: Gives the figure on those clips that a boolean mask keeps.
        weights: (clips,) how much each counts, in any unit.
    """

    of: Callable[[np.ndarray], float]
    weights: np.ndarray


class Estimate(NamedTuple):
    """A value and its 95% confidence interval."""

    value: float
    low: float
    high: float


class Suspect(NamedTuple):
    """A clip whose label looks wrong.

    Attributes:
        row: The clip.
        likelier: The class that it seems to show and lacks. -1 if it only has a label too many.
        doubted: The class that it has and seems not to show. -1 if it only lacks a label.
    """

    row: int
    likelier: int
    doubted: int


def accuracy(correct: np.ndarray) -> Statistic:
    """The share of clips that are right, from (clips,) booleans."""
    return Statistic(lambda kept: float(correct[kept].mean()), np.ones(len(correct)))


def ratio(numerators: np.ndarray, denominators: np.ndarray) -> Statistic:
    """One sum over another, from each clip's part of both. 0 where there is nothing to count."""
    return Statistic(
        lambda kept: float(numerators[kept].sum() / (denominators[kept].sum() or 1)), denominators
    )


def mean_class_accuracy(correct: np.ndarray, labels: np.ndarray) -> Statistic:
    """The mean accuracy of the classes that occur, from (clips,) booleans and true labels."""

    def of(kept: np.ndarray) -> float:
        right, counts = np.bincount(labels[kept], correct[kept]), np.bincount(labels[kept])
        return float(np.mean(right[counts > 0] / counts[counts > 0]))

    return Statistic(of, 1 / np.bincount(labels)[labels])


def mean_average_precision(scores: np.ndarray, targets: np.ndarray) -> Statistic:
    """Over the classes that occur, from (clips, classes) scores and booleans, as scikit-learn defines it."""
    rankings = []  # sorted once, for all masks
    for own, present in zip(scores.T, targets.T, strict=True):
        order = np.argsort(-own)
        positives = order[present[order]]
        # The last of all clips, and of the positives, that scores as high as each positive.
        ends = [np.searchsorted(-own[rows], -own[positives], "right") - 1 for rows in (order, positives)]
        rankings.append((order, positives, *ends))

    def of(kept: np.ndarray) -> float:
        precisions = [
            np.mean(hits.cumsum()[last_hit[hits]] / kept[order].cumsum(dtype=np.int32)[last[hits]])
            for order, positives, last, last_hit in rankings
            if (hits := kept[positives]).any()
        ]
        return float(np.mean(precisions)) if precisions else 0.0

    return Statistic(of, targets @ (1 / np.maximum(1, targets.sum(0))))


def interval(statistic: Statistic, sources: ArrayLike, seed: int = 0) -> Estimate:
    """The figure, and where it would lie on other sources of the same kind.

    This is Wilson's interval for as many independent clips as would give the same variance. Where the sources
    agree so well that they show none, as at 100%, each counts as one clip.

    Args:
        statistic: The figure.
        sources: (clips,) names or numbers.
        seed: Decides which sources are left out together.
    """
    sample = _Sample.of(statistic, sources, seed)
    value, z = sample.value, stats.norm.ppf(_UPPER_TAIL)
    unseen = _UNSEEN_VARIANCE / sample.sources
    count = (value * (1 - value) + unseen) / ((sample.margin / z) ** 2 + unseen / sample.sources)
    count = np.clip(count, 1, sample.clips)
    middle = (count * value + z**2 / 2) / (count + z**2)
    margin = z * np.sqrt(count * value * (1 - value) + z**2 / 4) / (count + z**2)
    return Estimate(
        value, float(np.clip(middle - margin, 0, value)), float(np.clip(middle + margin, value, 1))
    )


def gap_interval(first: Statistic, second: Statistic, sources: ArrayLike, seed: int = 0) -> Estimate:
    """The first model's figure less the second's on the same clips, with arguments as for `interval`."""
    sample = _Sample.of(
        Statistic(lambda kept: first.of(kept) - second.of(kept), first.weights), sources, seed
    )
    # As if each model had also won once, which leaves some doubt about two that never differed.
    unseen = 2 / ((sample.sources + 2) * (sample.clips + 2))
    margin = float(np.hypot(sample.margin, stats.norm.ppf(_UPPER_TAIL) * np.sqrt(unseen)))
    return Estimate(sample.value, max(-1.0, sample.value - margin), min(1.0, sample.value + margin))


class _Sample(NamedTuple):
    """A figure, its margin by Student's t, and how many clips and sources of equal weight it is worth."""

    value: float
    margin: float
    clips: float
    sources: float

    @classmethod
    def of(cls, statistic: Statistic, sources: ArrayLike, seed: int) -> "_Sample":
        names, numbers = np.unique(np.asarray(sources), return_inverse=True)
        parts = (np.random.default_rng(seed).permutation(len(names)) % _MOST_PARTS)[numbers]
        count, margin = min(len(names), _MOST_PARTS), np.inf
        if count > 1:
            variance = (count - 1) * np.var([statistic.of(parts != part) for part in range(count)])
            margin = stats.t.ppf(_UPPER_TAIL, count - 1) * np.sqrt(variance)
        worth = (_worth(each) for each in (statistic.weights, np.bincount(numbers, statistic.weights)))
        return cls(statistic.of(np.ones(len(numbers), bool)), margin, *worth)


def _worth(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 1.0


def suspects(scores: np.ndarray, targets: np.ndarray) -> list[Suspect]:
    """The clips whose labels look wrong, the most suspect first.

    A score is judged by those that its class usually gets, so it need not be calibrated.

    Args:
        scores: (clips, classes) probabilities, each from a model that never saw the clip's source.
        targets: (clips, classes) booleans: the labels as given.
    """
    shown = _standing(scores, targets)
    if (targets.sum(1) == 1).all():
        rows, likelier, doubted = np.arange(len(scores)), scores.argmax(1), targets.argmax(1)
        flagged = (shown[rows, doubted] < _LIKELY) & (shown[rows, likelier] > _LIKELY)
        doubt = _odds_against(scores, targets)
    else:
        lacking = np.nan_to_num(np.where(targets, 0, shown))
        extra = np.nan_to_num(np.where(targets, 1 - shown, 0))
        likelier = np.where(lacking.max(1) > _LIKELY, lacking.argmax(1), -1)
        doubted = np.where(extra.max(1) > _LIKELY, extra.argmax(1), -1)
        doubt = np.maximum(lacking, extra).max(1)
        flagged = doubt > _SURE
    order = np.argsort(-doubt, kind="stable")
    return [Suspect(int(row), int(likelier[row]), int(doubted[row])) for row in order[flagged[order]]]


def _odds_against(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The log odds against each clip's one label, by a linear discriminant of the log scores.

    It learns which classes the model often confuses, so that those errors rank below the unusual ones.
    """
    logs = np.log(scores.clip(np.finfo(scores.dtype).tiny), dtype=float)
    logs -= logs.mean(1, keepdims=True)
    means = targets.T @ logs / np.maximum(1, targets.sum(0))[:, None]
    spread = logs - means[targets.argmax(1)]
    covariance = shrunk_covariance(spread.T @ spread / len(logs), shrinkage=_SHRINKAGE)
    directions = np.linalg.pinv(covariance, hermitian=True) @ means.T
    fits = logs @ directions - np.diag(means @ directions) / 2
    return fits[:, targets.any(0)].max(1) - fits[targets]


def _standing(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Scores on a scale from 0, usual where a class is absent, to 1. NaN for a class that was not learned."""
    shown = np.full(scores.shape, np.nan)
    for label, (own, present) in enumerate(zip(scores.T, targets.T, strict=True)):
        if present.any() and not present.all():
            low, high = own[~present].mean(), own[present].mean()
            if high - low > np.sqrt((own[present].var() + own[~present].var()) / 2):
                shown[:, label] = (own - low) / (high - low)
    return shown
