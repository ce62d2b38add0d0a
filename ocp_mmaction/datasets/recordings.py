"""Whole recordings with a label for each step, put together from the records of their segments."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ocp_mmaction.datasets.annotations import Unit

IGNORED = -1
# People place a boundary no better than this, in seconds, and often write it with one decimal.
_SLIVER = 0.1
_ROUNDING = 1e-6


class Segment(NamedTuple):
    """A labelled stretch of a recording, from `start` up to `end`."""

    start: float
    end: float
    label: int


@dataclass(frozen=True, eq=False)
class Recording:
    """A video, folder of frames or feature file that has segments.

    Attributes:
        path: Its absolute path.
        source: What recordings of one source share.
        streams: The file of each stream, in the order of the model's description.
        edges: `(steps + 1,)`: when each step starts, and when the last ends.
        unit: Of the edges and the segments: "steps" for feature files without a rate, else "seconds".
        segments: In order of their starts. They may overlap. A row without a label has `background`.
        background: The label of a stretch in which nothing happens, which is the number of classes.
        unlabelled: The label of the time outside all segments: `background`, or `IGNORED`.
    """

    path: Path
    source: str
    streams: tuple[Path, ...]
    edges: np.ndarray
    unit: Unit
    segments: tuple[Segment, ...]
    background: int
    unlabelled: int

    def features(self) -> np.ndarray:
        """`(steps, width)`, read anew at each call. float16 if all streams are."""
        return np.concatenate([np.load(path, mmap_mode="r") for path in self.streams], axis=1)

    @cached_property
    def labels(self) -> np.ndarray:
        """`(steps,)`: the label at the middle of each step. Where segments overlap, the shortest has it."""
        labels = np.full(len(self.edges) - 1, self.unlabelled)
        step = float(np.median(np.diff(self.edges)))
        sliver = max(step, _SLIVER) + _ROUNDING
        middles = middles_of(self.edges)
        for start, end, label in _slivers(self.segments, self.edges[-1], sliver):
            labels[slice(*np.searchsorted(middles, [start, end]))] = label
        for start, end, label in sorted(
            self.segments, key=lambda each: (each.label != self.background, each.start - each.end)
        ):
            labels[slice(*steps_within(middles, start, end))] = label
        return labels


def middles_of(edges: np.ndarray) -> np.ndarray:
    """The middle of each step."""
    return (edges[:-1] + edges[1:]) / 2


def steps_within(middles: np.ndarray, start: float, end: float) -> tuple[int, int]:
    """The first step whose middle lies in a span, and the one after the last. Else the nearest step."""
    first, stop = np.searchsorted(middles, [start - _ROUNDING, end - _ROUNDING]).tolist()
    if first < stop:
        return first, stop
    beside = range(max(first - 1, 0), min(first + 1, len(middles)))
    nearest = min(beside, key=lambda step: abs(middles[step] - (start + end) / 2))
    return nearest, nearest + 1


def _slivers(segments: Sequence[Segment], length: float, longest: float) -> Iterable[Segment]:
    """The gaps that are only rounding, each shared between the segments on either side of it."""
    before = Segment(0, 0, segments[0].label)
    for after in segments:
        if 0 < after.start - before.end <= longest:
            middle = (before.end + after.start) / 2
            yield Segment(before.end, middle, before.label)
            yield Segment(middle, after.start, after.label)
        before = max(before, after, key=lambda each: each.end)
    if 0 < length - before.end <= longest:
        yield Segment(before.end, length, before.label)


def recordings_of(records: Iterable[dict[str, Any]]) -> list[Recording]:
    """The recordings that a whole side's records are segments of, in their order. Plain clips have none."""
    of_file = defaultdict(list)
    for record in records:
        if "span" in record:
            for each in (record, *record.get("blanks", ())):
                of_file[each["filename"]].append(each)
    return [_recording(own) for own in of_file.values()]


def _recording(records: Sequence[dict[str, Any]]) -> Recording:
    first = records[0]
    return Recording(
        Path(first["filename"]),
        first["group"],
        tuple(map(Path, first["entries"].values())),
        np.load(first["edges"]),
        first["unit"],
        tuple(sorted(Segment(*record["span"], record["label"]) for record in records)),
        first["background"],
        first["unlabelled"],
    )
