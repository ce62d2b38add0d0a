"""Tables that give times. Either their clips are cut already, or their rows are parts of longer recordings.

Parts of recordings are not read yet, and must never pass for the whole files.
"""

import re
from collections.abc import Sequence

from ocp_mmaction.errors import InputError

from .headers import Role, role_of
from .locating import Locator
from .rows import Column

_OFFSET = re.compile(r"-?[\d:.,]+(e[-+]\d+)?\s*(m?s|sec)?", re.IGNORECASE)
_RANGE = re.compile(r"[\[(\s]*[\d:.]+\s*([,;\s\u2013-]|to)\s*[\d:.]+([\])].*)?")
_TIMED_LABEL = re.compile(r"\S+ \d+\.\d+ \d+\.\d+")  # Charades: c092 11.90 21.20
_FROM_THE_START, _TO_THE_END = {"0", "0.0", "1"}, {"-1", "-1.0"}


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
    if _are_cuts(path, others):
        return path.cells, times
    raise _segments(where, times)


def _holds(column: Column, role: Role, pattern: re.Pattern[str]) -> bool:
    return role_of(column.header) is role and any(map(pattern.fullmatch, column.values()))


def _are_cuts(path: Column, others: Sequence[Column]) -> bool:
    """Whether each row has a file of its own, and several files come from one recording."""
    recordings = [column for column in others if role_of(column.header) is Role.RECORDING]
    count = len(path.cells)
    return len(path.values()) == count and any(0 < len(column.values()) < count for column in recordings)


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
