"""Splitting clips so that every class is spread evenly and every source stays on one side.

Folds are equal parts, which a handful of clips cannot fill. So `hold_out` has its own rule: every class keeps
a training clip, and gets a test clip if its sources allow.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ocp_mmaction.datasets.annotations import Clip, LabelledSet
from ocp_mmaction.datasets.sources.ties import source_numbers, ties_by_key
from ocp_mmaction.digests import digest_values
from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import counted

TEST_SHARE = 0.2
_NO_LABEL = -1  # clips of a multi-label set that show nothing are spread like one more class


def fold_numbers(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """Each clip's fold, from 0. A group lies in one fold, and each class is spread as evenly as that allows.

    Args:
        labels: (clips,) integers.
        groups: (clips,) integers.
        folds: With fewer groups than this, each group is a fold and the last folds stay empty.
        seed: Decides among equally even deals.
    """
    return _deal([(label,) for label in np.asarray(labels).tolist()], np.asarray(groups), folds, seed)


def split_fold(
    labelled: LabelledSet, fold: int, folds: int, seed: int = 0
) -> tuple[LabelledSet, LabelledSet]:
    """The rest and one stratified fold, counted from 1. Clips of one group stay on one side."""
    groups = [clip.group for clip in labelled.clips]
    number_of = {group: number for number, group in enumerate(sorted(set(groups)))}
    if len(number_of) < folds:
        raise InputError(
            f"{folds} folds need {folds} sources, but the set has {labelled.counted()} from "
            f"{counted(len(number_of), 'source')}. Use fewer folds, or add other people's recordings."
        )
    labels = [_strata(clip) for clip in labelled.clips]
    numbers = _deal(labels, np.array([number_of[group] for group in groups]), folds, seed)
    return _parted(labelled, set(np.flatnonzero(numbers == fold - 1).tolist()))


def hold_out(
    labelled: LabelledSet, digests: Mapping[Path, str], seed: int
) -> tuple[LabelledSet, LabelledSet]:
    """Training clips, and about a fifth of each class as test clips. No group or copy is on both sides."""
    clips = labelled.clips
    contents = [digests[clip.path] for clip in clips]
    numbers = source_numbers(len(clips), ties_by_key(clip.group for clip in clips), ties_by_key(contents))
    members = defaultdict(list)
    for row, number in enumerate(numbers.tolist()):
        members[number].append(row)
    # By content, so that the split survives moving and renaming.
    sources = sorted(members.values(), key=lambda rows: digest_values(seed, min(contents[r] for r in rows)))
    sizes = [Counter(label for row in rows for label in _strata(clips[row])) for rows in sources]
    held = {row for source in _choose(sizes) for row in sources[source]}
    if len({label for row in held for label in _strata(clips[row])}) < min(2, len(labelled.classes)):
        raise InputError(_too_few(labelled, sizes))
    return _parted(labelled, held)


def _strata(clip: Clip) -> tuple[int, ...]:
    return clip.labels or (_NO_LABEL,)


def _parted(labelled: LabelledSet, held: Collection[int]) -> tuple[LabelledSet, LabelledSet]:
    return (
        replace(labelled, clips=tuple(clip for row, clip in enumerate(labelled.clips) if row not in held)),
        replace(labelled, clips=tuple(clip for row, clip in enumerate(labelled.clips) if row in held)),
    )


def _deal(labels: Sequence[Sequence[int]], groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Give each group, the largest first, to the fold that has the least of its classes so far.

    scikit-learn's StratifiedGroupKFold has the same aim, but it refuses tiny sets, can leave a fold empty,
    takes one label a clip, and is many times slower.
    """
    _, group_of_clip, clip_counts = np.unique(groups, return_inverse=True, return_counts=True)
    sizes: list[Counter[int]] = [Counter() for _ in clip_counts]
    for group, own in zip(group_of_clip.tolist(), labels, strict=True):
        sizes[group].update(own)
    total = Counter(label for own in labels for label in own)
    held = {label: [0] * folds for label in total}
    filled = [0] * folds
    fold_of_group = np.zeros(len(sizes), int)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    for group in shuffled[np.argsort(-clip_counts[shuffled], kind="stable")].tolist():
        size = sizes[group].items()
        # How much the sum of the squared shares of each class in each fold would grow, but for a constant.
        growth = [
            sum(held[label][fold] * n / total[label] ** 2 for label, n in size) for fold in range(folds)
        ]
        fold_of_group[group] = fold = min(zip(growth, filled, range(folds), strict=True))[-1]
        filled[fold] += int(clip_counts[group])
        for label, count in size:
            held[label][fold] += count
    return fold_of_group[group_of_clip]


def _totals(sizes: Sequence[Counter[int]]) -> Counter[int]:
    return Counter(label for size in sizes for label in size.elements())


def _choose(sizes: Sequence[Counter[int]]) -> set[int]:
    """Which sources to hold out, from each one's clips by class."""
    total = _totals(sizes)
    wanted = {label: max(1, round(TEST_SHARE * count)) for label, count in total.items()}
    held: Counter[int] = Counter()
    chosen: set[int] = set()

    def comes_nearer(size: Counter[int]) -> bool:
        before = sum(abs(held[label] - wanted[label]) / wanted[label] for label in size)
        return sum(abs(held[label] + n - wanted[label]) / wanted[label] for label, n in size.items()) < before

    def can_spare(row: int) -> bool:
        return row not in chosen and all(held[label] + n < total[label] for label, n in sizes[row].items())

    for row, size in enumerate(sizes):
        if can_spare(row) and comes_nearer(size):
            chosen.add(row)
            held.update(size)
    # A class whose sources are all too large still gives its smallest.
    for row in sorted(range(len(sizes)), key=lambda row: sizes[row].total()):
        if can_spare(row) and not all(held[label] for label in sizes[row]):
            chosen.add(row)
            held.update(sizes[row])
    return chosen


def _too_few(labelled: LabelledSet, sizes: Sequence[Counter[int]]) -> str:
    clips, origins = _totals(sizes), Counter(label for size in sizes for label in size)
    lines = [
        f"\n  {name}: {counted(clips[label], labelled.noun)} from {counted(origins[label], 'source')}"
        for label, name in enumerate(labelled.classes)
    ]
    return (
        "There are too few sources to hold out a test set. At least two classes need two each, one to train "
        f"on and one to test. Copies of a file, and {labelled.noun}s of one person or recording, are one "
        f"source.{''.join(lines)}\nAdd recordings, or give test {labelled.noun}s with --test."
    )
