"""Tables that give times. Either their clips are cut already, or their rows are parts of longer recordings.

Parts of recordings are not read yet, and must never pass for the whole files.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from statistics import median

from ocp_mmaction.datasets.feature_files import is_feature_file, read_features
from ocp_mmaction.datasets.headers import Role, role_of
from ocp_mmaction.errors import InputError
from ocp_mmaction.video.reading import length_of

from .locating import Locator
from .rows import Column

_OFFSET = re.compile(r"-?[\d:.,]+(e[-+]\d+)?\s*(m?s|sec)?", re.IGNORECASE)
_RANGE = re.compile(r"[\[(\s]*[\d:.]+\s*([,;\s\u2013-]|to)\s*[\d:.]+([\])].*)?")
_TIMED_LABEL = re.compile(r"\S+ \d+\.\d+ \d+\.\d+")  # Charades: c092 11.90 21.20
_FROM_THE_START, _TO_THE_END = {"0", "0.0", "1"}, {"-1", "-1.0"}
_SAMPLE = 12  # files whose lengths are compared with their times
_SLACK = 1.3  # a cut may run from one key frame to another


def cut_clips(
    where: str, path: Column, others: Sequence[Column], locator: Locator
) -> tuple[Sequence[str], list[Column]]:
    """The name of each row's clip, and the columns of times that it was cut at.

    Raises:
        InputError: The rows are parts of the files that they name.
    """
    others = [column for column in others if column.values() != {"0", "1"}]  # such as the gesture "stop"
    starts = [column for column in others if _holds(column, Role.START, _OFFSET)]
    ends = [column for column in others if _holds(column, Role.END, _OFFSET)]
    times = starts + ends
    if not times:
        _refuse_other_times(where, path, others)
        return path.cells, []
    if (
        all(c.values() <= _FROM_THE_START for c in starts)
        and ends
        and all(c.values() <= _TO_THE_END for c in ends)
    ):
        return path.cells, times
    for start, end in zip(starts, ends or starts, strict=False):
        cuts = [locator.cut_name(*row) for row in zip(path.cells, start.cells, end.cells, strict=True)]
        if any(map(locator.matches, filter(None, cuts))):
            return [cut or name for cut, name in zip(cuts, path.cells, strict=True)], times
    if (
        starts
        and ends
        and _are_cuts(path, others, starts[0])
        and _fit_times(path, starts[0], ends[0], locator)
    ):
        return path.cells, times
    raise _segments(where, times)


def _holds(column: Column, role: Role, pattern: re.Pattern[str]) -> bool:
    return role_of(column.header) is role and any(map(pattern.fullmatch, column.values()))


def _are_cuts(path: Column, others: Sequence[Column], start: Column) -> bool:
    """Whether each row has a file of its own, and a recording has several that start at different times."""
    recordings = [column for column in others if role_of(column.header) is Role.RECORDING and column.values()]
    return len(path.values()) == len(path.cells) and any(
        len(set(zip(column.cells, start.cells, strict=True))) > len(set(column.cells))
        for column in recordings
    )


def _fit_times(path: Column, start: Column, end: Column, locator: Locator) -> bool:
    """Whether the files are as long as their times say. Those that cannot be read are named later."""
    rows = list(zip(path.cells, start.cells, end.cells, strict=True))
    steps, frames = [], []  # to a unit of the times
    for name, first, last in rows[:: max(1, len(rows) // _SAMPLE)]:
        with suppress(InputError, ValueError, ZeroDivisionError):
            [clip], span = locator.matches(name), _number(last) - _number(first)
            if is_feature_file(clip):
                steps.append(len(read_features(clip)) / span)
            else:
                count, fps = length_of(clip)
                frames.append((count / span, fps))
    if steps:  # their rate is unknown, but the same for all
        return max(steps) < _SLACK * min(steps)
    # The times may count frames, seconds or milliseconds.
    shares = [(rate, rate / fps, 1000 * rate / fps) for rate, fps in frames]
    return not frames or any(1 / _SLACK < median(unit) < _SLACK for unit in zip(*shares, strict=True))


def _number(time: str) -> float:
    """Such as 2.5, 2,5 or 01:02.5, which is in seconds."""
    fields = reversed(time.replace(",", ".").rstrip("msec ").split(":"))
    return sum(float(field) * 60**place for place, field in enumerate(fields))


def _refuse_other_times(where: str, path: Column, others: Sequence[Column]) -> None:
    """Refuse ranges within one cell, and a file that is listed again at other times, however headed."""
    files = len(set(path.cells))
    for column in others:
        timed = role_of(column.header) in (Role.LABEL, Role.TOPIC) and any(
            map(_TIMED_LABEL.match, column.values())
        )
        if timed or _holds(column, Role.MOMENT, _RANGE):
            raise _segments(where, [column])
    varying = [
        column
        for column in others
        if column.header
        and all(map(_OFFSET.fullmatch, column.values()))
        and len(set(zip(path.cells, column.cells, strict=True))) > files
    ]
    moments = [column for column in varying if role_of(column.header) is Role.MOMENT]
    unknown = [column for column in varying if role_of(column.header) is None]
    if moments or len(unknown) > 1:
        raise _segments(where, moments or unknown)


def _segments(where: str, columns: Sequence[Column]) -> InputError:
    return InputError(
        f"{where}: the times under {' and '.join(map(str, columns))} mark parts of recordings, and only "
        "whole files can be read. Cut the clips first (ffmpeg -ss START -to END -i recording.mp4 clip.mp4) "
        "and list those. If the files are cut already, remove the times from the list."
    )
