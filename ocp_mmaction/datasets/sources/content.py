"""Ties that the clips' content shows: near-identical copies, and named siblings that share a scene.

No fixed distance tells a copy, since the independent takes of an easy set can be nearer to each other than a
video is to its crop. So each test is against the other clips of the class.
"""

import numpy as np

from ocp_mmaction.datasets.sources.likeness import Distances, Likeness
from ocp_mmaction.datasets.sources.neighbours import near_neighbours, without_repeats
from ocp_mmaction.datasets.sources.ties import others_like, source_numbers

_FIRST_LOOK, _NEIGHBOURS, _CLASSMATES = 2, 12, 5  # clips that each is laid over, at each stage
_GAP_IN_CHANGES = 0.8
_MOST_COPIES = 32  # of one recording. More are a tight kind of clip

_FEWEST_TESTED = 3  # families
_FEWEST_FOR_A_MEAN = 8  # clips. Less their own mean, fewer would seem near to those of any other class
_USUAL_KINSHIP, _CLEAR_KINSHIP = 0.6, 0.25  # distances to siblings, as shares of that to classmates


def copy_ties(likeness: Likeness, classes: np.ndarray) -> np.ndarray:
    """Ties between clips that are far nearer to each other than to any other.

    Each stage looks more closely, at only the clips that the one before left in question.
    """
    count = len(classes)
    points = likeness.summaries / (np.linalg.norm(likeness.summaries, axis=1, keepdims=True) + 1e-30)
    likely = np.hstack([near_neighbours(points, _FIRST_LOOK, np.arange(count)), likeness.hints()])
    likely = without_repeats(likely)
    first = _distances_to(likeness, np.arange(count), likely)
    likely[~first.close] = -1
    # A trimmed copy may be found from one of its ends alone.
    rows, columns = np.nonzero(first.close)
    found_by = np.full((count, 1), -1)
    found_by[likely[rows, columns], 0] = rows
    nearest = np.where(first.close, first.whole, np.inf).min(1)
    np.minimum.at(nearest, likely[rows, columns], first.whole[rows, columns])

    classmates = others_like(classes, _CLASSMATES)
    rows = np.flatnonzero(np.isfinite(nearest))
    reach = np.zeros(count)
    reach[rows] = likeness.gap * _upper_median(_distances_to(likeness, rows, classmates[rows]).whole)

    rows = np.flatnonzero(nearest < reach)
    if not len(rows):
        return np.empty((0, 2), int)
    others = [likely[rows], found_by[rows], near_neighbours(points, _NEIGHBOURS, rows), classmates[rows]]
    ties = _before_gap(likeness, rows, without_repeats(np.hstack(others)), reach)
    sources = source_numbers(count, ties)
    return ties[np.bincount(sources)[sources[ties[:, 0]]] <= np.clip(count // 5, 6, _MOST_COPIES)]


def _distances_to(likeness: Likeness, rows: np.ndarray, others: np.ndarray) -> Distances:
    """From each of `rows` to those in its line of `others`. A -1 there is infinitely far."""
    lines, columns = np.nonzero(others >= 0)
    pairs = np.sort(np.column_stack([rows[lines], others[lines, columns]]))
    _, distinct, copies = np.unique(pairs @ [len(likeness.summaries), 1], True, True)
    whole, changes = np.full((2, *others.shape), np.inf)
    tables = Distances(whole, changes, np.zeros(others.shape, bool))
    for table, values in zip(tables, likeness.distances(pairs[distinct]), strict=True):
        table[lines, columns] = values[copies]
    return tables


def _upper_median(table: np.ndarray) -> np.ndarray:
    """Of each row's finite values, or infinity if it has none."""
    return np.sort(table)[np.arange(len(table)), np.isfinite(table).sum(1) // 2]


def _before_gap(likeness: Likeness, rows: np.ndarray, others: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Tie each clip to its nearest others, up to the last place at which the distance leaps."""
    distances = _distances_to(likeness, rows, others)
    order = np.argsort(distances.whole, kind="stable")
    others, whole, changes, close = (np.take_along_axis(table, order, 1) for table in (others, *distances))
    within_reach = close & (whole < np.minimum(reach[rows, None], reach[others]))
    least_further = np.minimum.accumulate(changes[:, ::-1], 1)[:, ::-1]
    leaps = (
        np.logical_and.accumulate(within_reach, 1)[:, :-1]
        & np.isfinite(whole[:, 1:])
        & (whole[:, :-1] < likeness.gap * whole[:, 1:])
        # Else one camera's takes of a uniform action would pass, for being unlike those of other cameras.
        & (changes[:, :-1] < _GAP_IN_CHANGES * least_further[:, 1:])
    )
    lines, columns = np.nonzero(np.logical_or.accumulate(leaps[:, ::-1], 1)[:, ::-1])
    return np.column_stack([rows[lines], others[lines, columns]])


def without_class_means(summaries: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """What is left to the person or scene, so that siblings can be compared across classes."""
    sums = np.zeros((classes.max() + 1, summaries.shape[1]))
    np.add.at(sums, classes, summaries)
    sizes = np.bincount(classes)[:, None]
    return summaries - np.where(sizes < _FEWEST_FOR_A_MEAN, summaries.mean(0), sums / sizes)[classes]


def kindred(
    summaries: np.ndarray, classes: np.ndarray, families: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """Which clips are in a family whose members are far more alike than other clips of their class.

    Args:
        summaries: (clips, values).
        classes: (clips,) numbers.
        families: (clips,) numbers that siblings share, or -1.
        sources: (clips,) numbers of the sources known so far. Likeness within one of those shows nothing.
    """
    rows = np.flatnonzero(families >= 0)
    siblings = rows[_first_unlike(others_like(families[rows], _CLASSMATES), sources[rows])]
    strangers = _first_unlike(others_like(classes, _CLASSMATES), families)[rows]
    known = (siblings != rows) & (strangers != rows)
    rows, siblings, strangers = rows[known], siblings[known], strangers[known]
    tested, family, sizes = np.unique(families[rows], return_inverse=True, return_counts=True)
    if len(tested) < _FEWEST_TESTED:
        return np.zeros(len(families), bool)
    near, far = (
        np.bincount(family, np.linalg.norm(summaries[rows] - summaries[others], axis=1))
        for others in (siblings, strangers)
    )
    # One way of naming has one meaning, so what holds for most families holds for those that cannot show it.
    if np.mean(near < _USUAL_KINSHIP * far) > 0.5:
        return families >= 0
    return np.isin(families, tested[(near < _CLEAR_KINSHIP * far) & (sizes > 2)])


def _first_unlike(others: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each clip, the first of its `others` with another number, or else the clip itself."""
    rows = np.arange(len(others))
    unlike = (others >= 0) & (numbers[others] != numbers[:, None])
    return np.where(unlike.any(1), others[rows, unlike.argmax(1)], rows)
