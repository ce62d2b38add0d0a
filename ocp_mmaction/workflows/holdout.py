"""Holding out a test set from clips that come without one.

`split_fold` deals clips into equal folds, which a handful cannot fill. Here every class keeps a training
clip, and gets a test clip if its sources allow.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ocp_mmaction.datasets.annotations import Clip, LabelledSet
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.store import digest_values

TEST_SHARE = 0.2


def hold_out(
    labelled: LabelledSet, digests: Mapping[Path, str], seed: int
) -> tuple[LabelledSet, LabelledSet]:
    """Training clips, and about a fifth of each class as test clips. No source or copy is on both sides."""
    sources = _sources(labelled.clips, digests)
    # By content, so that the split survives moving and renaming.
    sources.sort(key=lambda clips: digest_values(seed, min(digests[clip.path] for clip in clips)))
    sizes = [np.bincount([clip.label for clip in each], minlength=len(labelled.classes)) for each in sources]
    held = {clip for row in _choose(sizes) for clip in sources[row]}
    if len({clip.label for clip in held}) < 2:
        raise InputError(_too_few(labelled, sources))
    return (
        replace(labelled, clips=tuple(clip for clip in labelled.clips if clip not in held)),
        replace(labelled, clips=tuple(clip for clip in labelled.clips if clip in held)),
    )


def _sources(clips: Sequence[Clip], digests: Mapping[Path, str]) -> list[list[Clip]]:
    """The clips in lists that a shared group or shared bytes tie together."""
    ties = DisjointSet(clips)
    first: dict[tuple[str, str], Clip] = {}
    for clip in clips:
        for key in (("group", clip.group), ("bytes", digests[clip.path])):
            ties.merge(clip, first.setdefault(key, clip))
    sources = defaultdict(list)
    for clip in clips:
        sources[ties[clip]].append(clip)
    return list(sources.values())


def _choose(sizes: Sequence[np.ndarray]) -> set[int]:
    """Which sources to hold out, from each one's clips by class."""
    total = np.sum(sizes, axis=0)
    wanted, held = np.maximum(1, np.rint(TEST_SHARE * total)), np.zeros_like(total)
    chosen: set[int] = set()

    def distance(counts: np.ndarray) -> float:
        return float((np.abs(counts - wanted) / wanted).sum())

    def can_spare(row: int) -> bool:
        return row not in chosen and bool((held + sizes[row] < total)[sizes[row] > 0].all())

    for row, size in enumerate(sizes):
        if can_spare(row) and distance(held + size) < distance(held):
            chosen.add(row)
            held += size
    # A class whose sources are all too large still gives its smallest.
    for row in sorted(range(len(sizes)), key=lambda row: sizes[row].sum()):
        if can_spare(row) and (held[sizes[row] > 0] == 0).any():
            chosen.add(row)
            held += sizes[row]
    return chosen


def _too_few(labelled: LabelledSet, sources: Sequence[Sequence[Clip]]) -> str:
    clips = Counter(clip.label for clip in labelled.clips)
    origins = Counter(label for source in sources for label in {clip.label for clip in source})
    lines = [
        f"\n  {name}: clips {clips[label]}, sources {origins[label]}"
        for label, name in enumerate(labelled.classes)
    ]
    return (
        "There are too few clips to hold out a test set. At least two classes need two sources each, one to "
        "train on and one to test. Copies of a file and clips of one group count as one source."
        f"{''.join(lines)}\nAdd clips, or give test clips with --test."
    )
