"""Finding a table's columns of times, and reading their numbers and their unit."""

import re
from collections.abc import Sequence
from enum import Enum
from math import inf
from typing import NamedTuple

from ocp_mmaction.datasets.headers import Role, role_of
from ocp_mmaction.errors import InputError

from .rows import Column, Row

NAME_THE_UNIT = "Head the columns start_s and end_s, start_ms and end_ms, or start_frame and end_frame."

_TIME = re.compile(
    r"-?[\d:.,]*\d[.,]?(e[-+]\d+)?\s*(m?s|sec)?|(\d+ ?(h|m|min) ?)+([\d.]+ ?s)?", re.IGNORECASE
)
_SPELT_OUT = re.compile(r"(?:(\d+) ?h ?)?(\d+) ?m(?:in)?(?: ?(\d+(?:\.\d+)?) ?s)?")
_NUMBER = re.compile(r"(?P<number>-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*(?P<unit>ms|s|sec)?")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d+)?)")
_RANGE = re.compile(r"[\[(\s]*([\d:.]+)\s*(?:[,;\s\u2013-]|to)\s*([\d:.]+)[\])\s]*")
_DATE = re.compile(r"\d+([-./])\d+\1\d+")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
_DURATION = re.compile(r"(duration|dur|dauer|duree|duracion)\b")
_TO_THE_END = {"-1", "-1.0", "inf", "end"}


class TimeUnit(Enum):
    """What times count, with the words that say so in a header. The first fit counts."""

    UNKNOWN = r"sample|%|\b(pts|us|ns|pal|ntsc|ff|hours?|hh?( mm?)?$)\b"
    SECONDS = r"\b(ss|s|sec|secs|seconds?)\b"
    MILLISECONDS = r"msec|milli|(\b|start|begin|set|end|stop|time)ms\b"
    MINUTES = r"(?<!\bt)min(ute)?s?\b"  # Praat's tmin is the earliest time
    FRAMES = r"frame|\b(f|idx|index)\b"
    STEPS = "step"

    def __str__(self) -> str:
        return self.name.lower()


SECONDS_IN = {TimeUnit.SECONDS: 1, TimeUnit.MILLISECONDS: 0.001, TimeUnit.MINUTES: 60}
_BEST_FIRST = [*SECONDS_IN, None, TimeUnit.FRAMES, TimeUnit.STEPS, TimeUnit.UNKNOWN]


class Times(NamedTuple):
    """The columns that say when each row starts and ends.

    Attributes:
        end: The ends or the durations. None if the table has neither.
        unit: As the headers or the cells state it, if they do.
        columns: All the table's columns of times, among them the same ones in other units.
    """

    start: Column
    end: Column | None
    unit: TimeUnit | None
    columns: list[Column]

    def __str__(self) -> str:
        return " and ".join(dict.fromkeys(str(column) for column in (self.start, self.end) if column))

    @property
    def are_durations(self) -> bool:
        """Whether `end` holds lengths."""
        return self.end is not None and _is_duration(self.end)

    def cover_whole_files(self) -> bool:
        """Whether every row runs from the start of its file to the end."""
        ends = self.end.values() if self.end else set()
        return bool(ends) and ends <= _TO_THE_END and self.start.values() <= {"0", "0.0", "1"}

    def read(self, rows: Sequence[Row]) -> list[tuple[float, float] | None]:
        """Each row's start and end in `unit`, or None if it has neither. A file's own end is infinity."""
        if self.end is None:
            raise InputError(
                f"{rows[0].where}: the times under {self} mark parts of recordings, but not both their "
                "ends. Give columns headed start and end. If the files are cut already, remove the times."
            )
        if self.unit is TimeUnit.UNKNOWN:
            raise InputError(f"{rows[0].where}: the unit of {self} is unclear. {NAME_THE_UNIT}")
        for column in (self.start, self.end):
            _refuse_thousands(rows, column, self.unit)
        return [self._pair(*cells) for cells in zip(rows, self.start.cells, self.end.cells, strict=True)]

    def _pair(self, row: Row, first: str, last: str) -> tuple[float, float] | None:
        assert self.end
        if not first and not last:
            return None
        start = self._number(row, self.start, first)
        end = inf if last.lower() in _TO_THE_END else self._number(row, self.end, last)
        if self.are_durations:
            end += start
        if end < start:
            raise InputError(
                f"{row.where}: the segment ends at {last}, before its start at {first}. Correct it."
            )
        return start, end

    def _number(self, row: Row, column: Column, cell: str) -> float:
        number, stated = parse_time(cell)
        own, wanted = stated or unit_in(column.header) or self.unit, self.unit
        if number is not None and 0 <= number < inf:
            if own in SECONDS_IN and wanted in SECONDS_IN:
                return number * SECONDS_IN[own] / SECONDS_IN[wanted]
            if own is wanted and (own is None or number.is_integer()):
                return number
        forms = "a whole number" if wanted in (TimeUnit.FRAMES, TimeUnit.STEPS) else "62.5 or 1:02.5"
        raise InputError(
            f"{row.where}: {cell!r} under {column} is not a time in {wanted or 'seconds'} from the start of "
            f"the recording. Write it as {forms}."
        )


def parse_time(cell: str) -> tuple[float | None, TimeUnit | None]:
    """The number in 2.5, 2,5, 40 ms, 1m30s or 1:02.5, if there is one, and any unit that the cell shows."""
    text = cell.lower().replace(",", ".")
    if clock := _CLOCK.fullmatch(text) or _SPELT_OUT.fullmatch(text):
        hours, minutes, seconds = (float(field or 0) for field in clock.groups())
        return 3600 * hours + 60 * minutes + seconds, TimeUnit.SECONDS
    if plain := _NUMBER.fullmatch(text):
        return float(plain["number"]), unit_in(plain["unit"]) if plain["unit"] else None
    return None, None


def unit_in(header: str) -> TimeUnit | None:
    """The unit that a header names."""
    words = _words(header)
    return next((unit for unit in TimeUnit if re.search(unit.value, words)), None)


def find_times(where: str, path: Column, others: Sequence[Column]) -> Times | None:
    """The table's times, if it has any.

    Raises:
        InputError: Its rows are parts of recordings, by columns that cannot be told.
    """
    if not any(role_of(column.header) is Role.END and not _is_flag(column) for column in others):
        others = [column for column in others if not _is_flag(column)]
    timed = [column for column in others if any(map(_TIME.fullmatch, column.values()))]
    # Dates may only describe whole files, but not where they tell one file's rows apart.
    stated = [column for column in others if column in timed or _tells_rows_apart(column, path)]
    starts, ends = ([c for c in stated if role_of(c.header) is role] for role in (Role.START, Role.END))
    if not starts and not ends:
        starts, ends = _named_alike(timed)
    if starts:
        ends += [column for column in others if role_of(column.header) is Role.END and column not in ends]
        return _best_pair(where, starts, ends, [column for column in timed if _is_duration(column)])
    if ends:
        return Times(ends[0], None, None, ends)
    for column in others:
        if role_of(column.header) is Role.MOMENT and any(map(_starts_as_a_range, column.values())):
            return _from_ranges(column)
    _refuse_other_times(where, path, timed)
    return None


def _tells_rows_apart(column: Column, path: Column) -> bool:
    """Whether it holds digits, and a file is listed again with others."""
    pairs = set(zip(path.cells, column.cells, strict=True))
    return len(pairs) > len(set(path.cells)) and any(re.search(r"\d", cell) for cell in column.values())


def _named_alike(timed: Sequence[Column]) -> tuple[list[Column], list[Column]]:
    """The starts and the ends among columns such as gesture_start and gesture_end."""
    starts, ends = (
        {re.sub(rf"\b({words})\b", "*", _words(column.header)): column for column in timed}
        for words in ("start|begin|onset", "end|stop|offset")
    )
    shared = [name for name in starts if "*" in name and name in ends]
    return [starts[name] for name in shared], [ends[name] for name in shared]


def _is_flag(column: Column) -> bool:
    """Whether it says yes or no, as for the gesture "stop", rather than when."""
    return column.values() == {"0", "1"}


def _words(header: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|%", header)).lower()


def _is_duration(column: Column) -> bool:
    return bool(_DURATION.match(_words(column.header)))


def _unit_of(column: Column) -> TimeUnit | None:
    """The unit in its header, or else the one that its cells show."""
    shown = (parse_time(cell)[1] for cell in column.cells)
    return unit_in(column.header) or next(filter(None, shown), None)


def _best_pair(where: str, starts: list[Column], ends: list[Column], durations: list[Column]) -> Times:
    """Of the same times in several units, those that depend least on a frame rate."""
    columns = [*starts, *ends, *durations]
    units = {column.position: _unit_of(column) for column in columns}
    first, last = (
        sorted(found, key=lambda column: _BEST_FIRST.index(units[column.position]))
        for found in (starts, ends or durations)
    )
    for found in (first, last):
        rivals = [column for column in found if units[column.position] is units[found[0].position]]
        if not all(_agree(rivals[0], column) for column in rivals[1:]):
            raise InputError(
                f"{where}: the times could be those under {' or '.join(map(str, rivals))}. Keep one of them."
            )
    end = next(iter(last), None)
    return Times(first[0], end, units[first[0].position] or (end and units[end.position]), columns)


def _agree(first: Column, second: Column) -> bool:
    pairs = ((parse_time(a)[0], parse_time(b)[0]) for a, b in zip(first.cells, second.cells, strict=True))
    return all(a is None or b is None or abs(a - b) < 1 for a, b in pairs)


def _starts_as_a_range(cell: str) -> bool:
    """Neither a date, as in 2024-03-01 10:00, nor a number with a decimal comma does."""
    return bool(_RANGE.match(cell)) and not _DATE.match(cell) and parse_time(cell)[0] is None


def _from_ranges(column: Column) -> Times:
    """From cells such as [0.5, 12.4] or 0:05-0:09."""
    found = [(_RANGE.fullmatch(cell), cell) for cell in column.cells]
    start, end = (
        column._replace(cells=[match[n] if match else cell for match, cell in found]) for n in (1, 2)
    )
    return Times(start, end, _unit_of(start), [column])


def _refuse_thousands(rows: Sequence[Row], column: Column, unit: TimeUnit | None) -> None:
    """Refuse 1,250 among whole seconds, and 1.250 too in a finer unit, unless others show a decimal mark."""
    is_fine = unit in (TimeUnit.MILLISECONDS, TimeUnit.FRAMES, TimeUnit.STEPS)
    marked = {cell for cell in column.values() if "," in cell or (is_fine and "." in cell)}
    may_be_whole = is_fine or any(map(str.isdecimal, column.values()))
    if marked and may_be_whole and all(map(_THOUSANDS.fullmatch, marked)):
        row, cell = next(pair for pair in zip(rows, column.cells, strict=True) if pair[1] in marked)
        raise InputError(
            f"{row.where}: {cell!r} under {column} could be {re.sub('[.,]', '', cell)} or "
            f"{cell.replace(',', '.', 1)}. Write the times with no mark between thousands, and any decimals "
            "after a point."
        )


def _refuse_other_times(where: str, path: Column, timed: Sequence[Column]) -> None:
    """Refuse a file that is listed again at other times, however they are headed."""
    varying = [
        column
        for column in timed
        if column.header and all(map(_TIME.fullmatch, column.values())) and _tells_rows_apart(column, path)
    ]
    moments = [column for column in varying if role_of(column.header) is Role.MOMENT]
    unknown = [column for column in varying if role_of(column.header) is None]
    if moments or len(unknown) > 1:
        raise InputError(
            f"{where}: the numbers under {' and '.join(map(str, moments or unknown))} seem to mark parts of "
            "recordings. Give columns headed start and end. If the files are cut already, remove the times."
        )
