"""Whole recordings with a label for each step, put together from the records of their segments."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ocp_mmaction.datasets.annotations import Clip, LabelledSet, Unit
from ocp_mmaction.datasets.annotations.times import NAME_THE_UNIT
from ocp_mmaction.errors import InputError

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
    def timeline(self) -> tuple[Segment, ...]:
        """The whole recording in exact times, one label at a time. Neighbours may have the same one.

        Where segments overlap the shortest has the time, and a gap that is only rounding goes to the
        segments on either side.
        """
        length = float(self.edges[-1])
        sliver = max(float(np.median(np.diff(self.edges))), _SLIVER) + _ROUNDING
        layers = [Segment(0, length, self.unlabelled), *_without_slivers(self.segments, length, sliver)]
        layers[1:] = sorted(
            layers[1:], key=lambda each: (each.label != self.background, each.start - each.end)
        )
        times = np.unique([time for start, end, _ in layers for time in (start, end)])
        owners = np.zeros(len(times) - 1, int)
        for number, (start, end, _) in enumerate(layers):
            owners[slice(*np.searchsorted(times, [start, end]))] = number
        cuts = [0, *(np.flatnonzero(np.diff(owners)) + 1), len(owners)]
        return tuple(
            Segment(float(times[first]), float(times[stop]), layers[owners[first]].label)
            for first, stop in pairwise(cuts)
        )

    @cached_property
    def labels(self) -> np.ndarray:
        """`(steps,)`: the timeline's label at the middle of each step."""
        starts, _, labels = zip(*self.timeline, strict=True)
        return np.array(labels)[np.searchsorted(starts, _middles(self.edges) + _ROUNDING) - 1]


def _middles(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def _steps_within(middles: np.ndarray, start: float, end: float) -> tuple[int, int]:
    """The first step whose middle lies in a span, and the one after the last. Else the nearest step."""
    first, stop = np.searchsorted(middles, [start - _ROUNDING, end - _ROUNDING]).tolist()
    if first < stop:
        return first, stop
    beside = range(max(first - 1, 0), min(first + 1, len(middles)))
    nearest = min(beside, key=lambda step: abs(middles[step] - (start + end) / 2))
    return nearest, nearest + 1


def _without_slivers(segments: Sequence[Segment], length: float, longest: float) -> list[Segment]:
    """The segments, grown to meet one another and the recording's ends where they all but do."""
    grown = [segments[0]._replace(start=0) if segments[0].start <= longest else segments[0]]
    furthest = 0
    for segment in segments[1:]:
        before, after = grown[furthest], segment
        if abs(after.start - before.end) < _ROUNDING or 0 < after.start - before.end <= longest:
            middle = (before.end + after.start) / 2
            grown[furthest], after = before._replace(end=middle), after._replace(start=middle)
        if after.end > before.end:
            furthest = len(grown)
        grown.append(after)
    if length - grown[furthest].end <= longest:
        grown[furthest] = grown[furthest]._replace(end=length)
    return grown


def require_within(clips: Iterable[Clip], durations: Mapping[Path, float], unit: Unit) -> None:
    """Refuse a segment that runs past the end of its recording by more than rounding explains."""
    for clip in clips:
        if clip.span is None or (length := durations.get(clip.path)) is None:
            continue
        start, end = clip.span
        slack = 1 if unit == "steps" or float(end).is_integer() else 2 * _SLIVER
        if start >= length or length + slack <= end < inf:
            raise InputError(
                f"{clip.where}: the segment from {start:g} to {end:g} is past the end of {clip.path.name}, "
                f"which lasts {length:g} {unit}. Correct the times, or the rate (--fps, --label-fps). If "
                f"they are in another unit: {NAME_THE_UNIT} If the files are cut already, remove the times."
            )


def unlabelled_note(clips: Iterable[Clip], durations: Mapping[Path, float], is_ignored: bool) -> str:
    """A line on the time that no segment covers."""
    covered, reached = 0.0, defaultdict[Path, float](float)
    spans = [(c.span, c) for c in clips if c.span and (is_ignored or not c.is_blank)]
    for (start, end), clip in sorted(spans, key=lambda pair: pair[0]):
        if clip.path in durations:
            covered += max(0, min(end, durations[clip.path]) - max(start, reached[clip.path]))
            reached[clip.path] = max(end, reached[clip.path])
    share = max(0, 1 - covered / sum(durations.values()))
    reading = "ignored" if is_ignored else "a background class; --unlabelled ignore leaves it out"
    return f"Unlabelled time, {share:.0%} of the recordings, is {reading}"


def segment_records(
    labelled: LabelledSet, records: Sequence[dict[str, Any]], streams: Sequence[str], unlabelled: int
) -> list[dict[str, Any]]:
    """The records of a side's labelled segments, each of which reads only its own steps.

    A stretch in which nothing happens is no clip of any class. Those of the whole side go with the first
    record, under `blanks`, for `recordings_of`.

    Args:
        labelled: The segments.
        records: For each, that of its whole recording, with `edges` and `entries`.
        streams: The names of those that have steps, in order.
        unlabelled: The label of the time outside all segments.
    """
    assert labelled.unit
    edges = {path: np.load(file) for path, file in {Path(r["filename"]): r["edges"] for r in records}.items()}
    require_within(labelled.clips, {path: own[-1] for path, own in edges.items()}, labelled.unit)
    middles = {path: _middles(own) for path, own in edges.items()}
    background = len(labelled.classes)
    shared = dict(unit=labelled.unit, background=background, unlabelled=unlabelled)
    segments, blanks = [], []
    for clip, whole in zip(labelled.clips, records, strict=True):
        assert clip.span
        span = clip.span.start, min(clip.span.end, float(edges[clip.path][-1]))
        record = whole | shared | dict(span=span, steps=_steps_within(middles[clip.path], *span))
        record["entries"] = {name: whole["entries"][name] for name in streams}
        if clip.is_blank:
            blanks.append(record | dict(label=background))
        else:
            segments.append(record)
    segments[0]["blanks"] = blanks
    return segments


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
        tuple(sorted(Segment._make((*record["span"], record["label"])) for record in records)),
        first["background"],
        first["unlabelled"],
    )
