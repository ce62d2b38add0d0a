"""From a table's times to spans of its recordings, in seconds, or in steps where there is no rate."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

from ocp_mmaction.datasets.feature_files import clock_of, is_feature_file
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import FOLDER_FPS, frame_edges
from ocp_mmaction.wording import counted, some

from .notes import FPS_OPTION
from .records import Clip, Entry, Span, Unit
from .table import Table
from .times import SECONDS_IN, Times, TimeUnit, parse_time

_RATE = re.compile(r"(^|\.)(fps|frame.?rate)", re.IGNORECASE)
_ROUNDING = 1e-3  # seconds by which segments may cross and still only meet
_SAME_START = 0.5  # seconds by which a segment may seem to start before its recording
_Timed = tuple[Path, tuple[float, float]]  # a recording, and a start and an end in it


class Rates(NamedTuple):
    """What the user has said about time.

    Attributes:
        fps: The frames or steps a second of files that carry no times: frame folders and feature files.
        label_fps: The rate at which a table's frame numbers count, if that is not its files' own.
    """

    fps: float | None = None
    label_fps: float | None = None


class Segments:
    """The times of a table whose rows are parts of recordings. Entries go by their rows' numbers.

    Attributes:
        columns: Those that are read.
    """

    def __init__(self, table: Table, times: Times, rates: Rates) -> None:
        self._table, self._times, self._rates = table, times, rates
        self._written = times.read(table.rows)
        self._unit = times.unit or TimeUnit.SECONDS
        in_frames = self._unit is TimeUnit.FRAMES
        if rates.label_fps and not in_frames:
            raise InputError(
                f"{table.where}: --label-fps (data.label_fps) is the rate of frame numbers, but {times} are "
                f"read as {self._unit}. Drop it, or head the columns start_frame and end_frame."
            )
        stated = [c for c in table.others if in_frames and _RATE.search(c.header)]
        self._stated_rates = None if rates.label_fps else next(iter(stated), None)
        self.columns = [*times.columns, *filter(None, [self._stated_rates])]

    def only_timed(self, entries: Mapping[int, Entry]) -> tuple[dict[int, Entry], list[str]]:
        """The entries without recordings that nobody has labelled and moments that have no length."""
        kept, untimed, points = {}, [], []
        names, is_a_frame = self._table.path.cells, self._unit is TimeUnit.FRAMES
        for at, entry in entries.items():
            pair = self._written[at]
            if pair is None and names[at] and entry.labels:
                raise InputError(f"{entry.where}: there are no times. Fill them in, or remove the line.")
            if pair is None and names[at]:
                untimed.append(names[at])
            elif pair and pair[0] == pair[1] and not is_a_frame:
                points.append(entry)
            else:
                kept[at] = entry
        if not any(entry.labels and self._written[at] for at, entry in kept.items()):
            raise InputError(f"{self._table.where}: no segment has both a label and a length. Add some.")
        notes = []
        if untimed:
            notes.append(
                f"Left out, as having no times and no label: {counted(len(untimed), 'row')} ({some(untimed)})"
            )
        if points:
            kinds = sorted({name or str(number) for entry in points for number, name in entry.labels})
            notes.append(
                f"Left out, as moments with no length: {counted(len(points), 'row')} ({some(kinds)})"
            )
        return kept, notes

    def placed(self, entries: Mapping[int, Entry]) -> tuple[dict[int, Entry], Unit, str]:
        """The entries with their spans, the unit of those, and a line on how they were read."""
        rows = {at: (e.path, pair) for at, e in entries.items() if e.path and (pair := self._written[at])}
        first_lines: dict[Path, str] = {}
        for at, (path, _) in rows.items():
            first_lines.setdefault(path, entries[at].where)
        for path, where in first_lines.items():
            _require_a_rate(where, path, self._times, self._rates)
        in_steps = not self._rates.fps and is_feature_file(next(iter(first_lines)))
        if self._unit in SECONDS_IN:
            scale, how = SECONDS_IN[self._unit], ""
            spans = {at: Span(start * scale, end * scale) for at, (_, (start, end)) in rows.items()}
        else:
            spans, how = self._counted(rows, in_steps)
        entries = {at: replace(entry, span=spans.get(at)) for at, entry in entries.items()}
        return (
            entries,
            "steps" if in_steps else "seconds",
            f"Segments from {self._times}, in {self._unit}{how}",
        )

    def _counted(self, rows: Mapping[int, _Timed], in_steps: bool) -> tuple[dict[int, Span], str]:
        """The spans of frames or steps, and words on how those count."""
        first, includes_end = _counting(self._times, list(rows.values()))
        clock, spans = cache(_clock), {}
        for at, (path, (start, end)) in rows.items():
            rate = 1 if in_steps else self._rates.label_fps or self._stated_rate(at)
            time_of = clock(path, rate, self._rates.fps)
            stop = end + 1 if includes_end or start == end else end
            spans[at] = Span(time_of(start - first), time_of(stop - first))
        how = f" counted from {first}, {'with' if includes_end else 'without'} the last"
        if in_steps or self._unit is TimeUnit.STEPS:
            return spans, how
        if self._rates.label_fps:
            return spans, f"{how}, at {self._rates.label_fps:g} a second"
        if self._stated_rates:
            return spans, f"{how}, at the rate under {self._stated_rates}"
        return spans, f"{how}, at each file's own rate. If they count at another, give it as --label-fps"

    def _stated_rate(self, at: int) -> float | None:
        """The rate in a row's own cell, if it has one."""
        cell = self._stated_rates.cells[at] if self._stated_rates else ""
        rate, unit = parse_time(cell)
        if cell and (unit or not 0 < (rate or 0) < inf):
            raise InputError(
                f"{self._table.rows[at].where}: {cell!r} under {self._stated_rates} is not a rate. Write a "
                "number such as 29.97, or give --label-fps."
            )
        return rate

    def require_one_origin(self, entries: Iterable[Entry]) -> None:
        """Refuse seconds that could count from a sensor's first row, or on a clock that starts later."""
        if self._unit not in SECONDS_IN or not self._rates.fps:
            return
        for path, spans in _by_recording((e.path, e.span) for e in entries if e.path and e.span).items():
            clock = clock_of(path)
            if clock and 0 < (start := clock.late_start(self._rates.fps)) <= min(spans)[0] + _SAME_START:
                raise InputError(
                    f"{self._table.where}: the times in {path.name} could count from its first row, or as "
                    f"its column {clock.title} does, which starts at {start:g} s. Make both count from 0 at "
                    "the first row."
                )


def _require_a_rate(where: str, path: Path, times: Times, rates: Rates) -> None:
    """Refuse times that cannot be placed in this file."""
    are_features = is_feature_file(path)
    if times.unit is TimeUnit.STEPS and not are_features:
        raise InputError(
            f"{where}: {times} count the rows of feature files, but {path.name} has frames. Give the times "
            "in seconds, or as start_frame and end_frame."
        )
    counts = times.unit in (TimeUnit.FRAMES, TimeUnit.STEPS) and not rates.label_fps
    if rates.fps or counts or not (are_features or path.is_dir()):
        return
    what, header = ("rows", "step") if are_features else ("images", "frame")
    remedy = f"Say how many there are a second with {FPS_OPTION}."
    if (clock := clock_of(path)) and (rate := clock.rate_near(FOLDER_FPS)):
        remedy = (
            f"Its column {clock.title} suggests {rate:.4g} a second, depending on its unit. If that is "
            f"right, give --fps {rate:.4g} (data.fps in a config)."
        )
    raise InputError(
        f"{where}: placing {times} in {path.name} takes the rate of its {what}. {remedy} If the numbers "
        f"count its {what}, head the columns start_{header} and end_{header}."
    )


def _counting(times: Times, rows: Sequence[_Timed]) -> tuple[int, bool]:
    """The number of a file's first frame, and whether a segment includes the frame that it ends at.

    Steps count as Python does. People count frames either way, which shows where two segments meet.
    """
    assert times.end
    if times.unit is TimeUnit.STEPS or "exclusive" in times.end.header.lower():
        return 0, False
    first_number = 1 if min(start for _, (start, _) in rows) == 1 else 0
    gaps = Counter(
        after[0] - before[1]
        for own in _by_recording(rows).values()
        for before, after in pairwise(sorted(own))
    )
    return first_number, not times.are_durations and gaps[0] <= gaps[1]


def _by_recording(rows: Iterable[_Timed]) -> dict[Path, list[tuple[float, float]]]:
    grouped = defaultdict(list)
    for path, span in rows:
        grouped[path].append(span)
    return grouped


def _clock(path: Path, rate: float | None, files_rate: float | None) -> Callable[[float], float]:
    """From a frame's number to its time: at a stated rate, or else by the file's own."""
    if not rate and not (path.is_dir() or is_feature_file(path)):
        with suppress(InputError):  # the file is named later, with all others that cannot be used
            edges = frame_edges(path)
            last, pace = len(edges) - 1, edges[-1] / (len(edges) - 1)
            return lambda n: edges[int(n)] if n <= last else edges[-1] + (n - last) * pace
    even = rate or files_rate or FOLDER_FPS
    return lambda n: n / even


def overlap_notes(clips: Iterable[Clip]) -> list[str]:
    """A line on the labelled segments that overlap another, if any do."""
    count = 0
    for own in _by_recording((clip.path, clip.span) for clip in clips if clip.span and clip.labels).values():
        own.sort()
        reached = -inf
        for (start, end), (next_start, _) in pairwise([*own, (inf, inf)]):
            if start < reached - _ROUNDING or next_start < end - _ROUNDING:
                count += 1
            reached = max(reached, end)
    if not count:
        return []
    return [
        f"{counted(count, 'segment')} overlap. Each is trained on, but a timeline has one label at a time: "
        "the shortest segment's"
    ]
