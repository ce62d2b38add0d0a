"""Tables whose times only say where their clips, which are files of their own, were once cut from."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import median
from typing import NamedTuple

from ocp_mmaction.datasets.feature_files import is_feature_file, read_features
from ocp_mmaction.datasets.headers import Role, role_of, squeezed
from ocp_mmaction.errors import InputError
from ocp_mmaction.video.reading import length_of

from .locating import Locator
from .rows import Column
from .times import SECONDS_IN, Times, TimeUnit, parse_time

_SAMPLE = 12  # files whose lengths are compared with their times
_SLACK = 1.3  # a cut may run from one key frame to another


class _Measured(NamedTuple):
    """A row's times, beside its file's frames or steps, and their rate if the file has one."""

    start: float
    end: float
    length: float
    fps: float | None


def cut_names(path: Column, others: Sequence[Column], times: Times, locator: Locator) -> Sequence[str] | None:
    """The name of each row's clip if the files are cut already, or None if the rows are parts of them."""
    if times.cover_whole_files():
        return path.cells
    rows = list(zip(path.cells, times.start.cells, (times.end or times.start).cells, strict=True))
    cuts = [locator.cut_name(*row) for row in rows]
    uncut = [name for cut, name in zip(cuts, path.cells, strict=True) if not locator.matches(cut or "")]
    # A recording's name may end in one segment's times by chance.
    if len(rows) - len(uncut) > len(list(filter(locator.matches, uncut))):
        return [cut or name for cut, name in zip(cuts, path.cells, strict=True)]
    if times.end is None or times.are_durations or len(path.values()) < len(path.cells):
        return None
    measured = _measured(rows, locator)
    if _share_recordings(others, times.start):
        return path.cells if not measured or _have_their_lengths(measured, times.unit) else None
    # Mirrors of Kinetics name each cut by its video's id alone.
    by_id = squeezed(path.header).startswith("youtube") and not any(each.fps for each in measured)
    fit = bool(measured) and _have_their_lengths(measured, times.unit or TimeUnit.SECONDS)
    return path.cells if fit and (by_id or _end_past_their_files(measured)) else None


def _share_recordings(others: Sequence[Column], start: Column) -> bool:
    """Whether a column names the files' recordings, and one has several that start at different times."""
    recordings = [column for column in others if role_of(column.header) is Role.RECORDING and column.values()]
    return any(
        len(set(zip(column.cells, start.cells, strict=True))) > len(set(column.cells))
        for column in recordings
    )


def _measured(rows: Sequence[tuple[str, str, str]], locator: Locator) -> list[_Measured]:
    """A sample of the rows. Files that cannot be read are named later."""
    measured = []
    for name, first, last in rows[:: max(1, len(rows) // _SAMPLE)]:
        (start, _), (end, _), found = parse_time(first), parse_time(last), locator.matches(name)
        if start is not None and end is not None and start < end and len(found) == 1:
            with suppress(InputError):
                [clip] = found
                length = (len(read_features(clip)), None) if is_feature_file(clip) else length_of(clip)
                measured.append(_Measured(start, end, *length))
    return measured


def _have_their_lengths(measured: Sequence[_Measured], unit: TimeUnit | None) -> bool:
    """Whether the files are as long as their times say, in this unit or else in any."""
    rates = [each.length / (each.end - each.start) for each in measured]
    if not all(each.fps for each in measured):  # features' rate is unknown, but the same for all
        return max(rates) < _SLACK * min(rates)
    seconds = median(rate / (each.fps or 1) for rate, each in zip(rates, measured, strict=True))
    shares = {each: seconds / SECONDS_IN[each] for each in SECONDS_IN} | {TimeUnit.FRAMES: median(rates)}
    return any(1 / _SLACK < share < _SLACK for each, share in shares.items() if unit in (None, each))


def _end_past_their_files(measured: Sequence[_Measured]) -> bool:
    """Whether many of these videos, which are about as long as their times say, cannot hold those times."""
    late = [each for each in measured if each.fps and each.end > _SLACK**2 * (each.end - each.start)]
    return 3 * len(late) >= len(measured)
