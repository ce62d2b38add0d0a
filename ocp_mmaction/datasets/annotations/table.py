"""Finding the table among a sheet's rows: its column of clips, its header, and its entries."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ocp_mmaction.datasets.headers import CLIPS, LABELS, Role, is_plural, role_of, squeezed
from ocp_mmaction.errors import InputError

from .labels import is_one_hot
from .locating import Locator, Wanted, has_clip_suffix
from .notes import LABEL_OPTION, ROOT_OPTION
from .rows import Column, Row
from .sides import names_a_side

_SAMPLE_ROWS = 200


class Table(NamedTuple):
    """Rows of entries, and the same cells by column.

    Attributes:
        where: The header's line, or else the first entry's.
        path: The column that names the clips.
        others: The other columns.
        titles: The rows above, which are neither header nor entries.
    """

    where: str
    rows: list[Row]
    path: Column
    others: list[Column]
    titles: list[Row]


def find_table(rows: list[Row], locator: Locator, named: Collection[str], several: bool) -> Table:
    """The table in these rows.

    Args:
        rows: A sheet's rows, at least one.
        locator: Finds the clips.
        named: The columns that the user has named.
        several: Whether clips are known to have several labels.
    """
    column = _path_column(rows, locator)
    titles, rows = _split_titles(rows, column, locator)
    headers = [row for row in reversed(titles) if _is_header(row, rows, column, named)]
    header = max(headers, key=lambda row: sum(role_of(cell) is not None for cell in row.cells), default=None)
    if header is not None:
        titles.remove(header)
        rows = [_fit_header(row, header) for row in rows]
    elif not any(map(str.isdecimal, named)):
        if not all(locator.matches(row.cell(column)) for row in rows):  # a stray line is no column problem
            locator.find_all([Wanted(row.where, row.cell(column)) for row in rows])
        header, rows = _without_header(rows, column, several)
        column = 0
    else:
        header = Row(rows[0].where, [])
    width = max(len(row.cells) for row in [header, *rows])
    columns = [Column(at, header.cell(at), [row.cell(at) for row in rows]) for at in range(width)]
    path = columns.pop(column)
    return Table(header.where, rows, path, [each for each in columns if each.header or each.values()], titles)


def _names_clip(cell: str, locator: Locator) -> bool:
    return has_clip_suffix(cell) or locator.knows(cell)


def _path_column(rows: list[Row], locator: Locator) -> int:
    def merit(column: int) -> tuple[int, bool, bool, int, bool]:
        cells = {row.cell(column) for row in sample}
        found, suffixed = set(filter(locator.knows, cells)), set(filter(has_clip_suffix, cells))
        # Labels, times and row numbers may happen to be the names of clips, and web addresses end as they do.
        is_web = any("://" in cell for cell in cells)
        is_count = _counts_rows([row.cell(column) for row in sample[1:]])
        is_time = all(map(str.isdecimal, found)) and any(
            role_of(cell) in (Role.START, Role.END) for cell in cells
        )
        return len(found & suffixed), bool(suffixed) and not is_web, not is_time, len(found), not is_count

    sample = rows[:_SAMPLE_ROWS]
    column = max(range(max(len(row.cells) for row in sample)), key=merit)
    if not any(_names_clip(row.cell(column), locator) for row in sample):
        raise InputError(
            f"{rows[0].where}: neither this line nor the next name a video, folder of frames or feature file "
            f"in {locator.root}. List one clip a line, as its path and its label, and name the clips' folder "
            f"with {ROOT_OPTION}."
        )
    return column


def _counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1, 2))


def _split_titles(rows: list[Row], column: int, locator: Locator) -> tuple[list[Row], list[Row]]:
    """(titles and headers, entries). A first entry whose file is missing must not pass for a title."""
    clips = [row for row in rows if _names_clip(row.cell(column), locator)]
    headed = next((at for at, row in enumerate(rows[:_SAMPLE_ROWS]) if _is_usual_header(row, column)), None)
    bare = not all(has_clip_suffix(row.cell(column)) for row in clips)
    labels = {row.filled()[-1] for row in clips}

    def is_entry(row: Row) -> bool:
        if row is clips[0]:
            return True
        if any(role_of(cell) in (*LABELS, *CLIPS) for cell in row.cells) and row.filled()[-1] not in labels:
            return False
        same_shape = len(row.filled()) == len(clips[0].filled())
        if bare:  # without extensions, nothing marks a name as a clip's
            return same_shape or row.filled()[-1] in labels
        return same_shape and bool(re.search(r"\w\.\w+$", row.cell(column)))

    if headed is not None and not any(locator.knows(row.cell(column)) for row in rows[: headed + 1]):
        start = headed + 1
    else:
        start = next(position for position, row in enumerate(rows) if is_entry(row))
    repeated = {tuple(row.cells) for row in rows[:start]}  # as in lists that were joined
    entries = [row for row in rows[start:] if tuple(row.cells) not in repeated]
    if not entries:
        raise InputError(f"{rows[start - 1].where}: no clips follow this header. List one clip a line.")
    return rows[:start], entries


def _is_usual_header(row: Row, column: int) -> bool:
    """Whether usual words head the clips and another column, so that all below are entries."""
    roles = [role_of(cell) for cell in row.cells]
    heads_clips = role_of(row.cell(column)) in CLIPS
    others = [role for at, role in enumerate(roles) if at != column]
    if row.spaced:
        return heads_clips and None not in others and bool(others)
    return heads_clips and any(others)


def _is_header(row: Row, rows: list[Row], column: int, named: Collection[str]) -> bool:
    widest = max(len(entry.cells) for entry in rows)
    if not row.cell(column) and len(row.filled()) < 2:
        return False
    if role_of(row.cell(column)) in LABELS or (row.spaced and len(row.cells) > widest + 1):
        return False
    others = [cell for at, cell in enumerate(row.cells) if at != column and cell]
    if {squeezed(cell) for cell in others} & set(map(squeezed, named)) or _is_usual_header(row, column):
        return True
    if any(role_of(cell) in (*LABELS, Role.GROUP) for cell in others):
        return not (row.spaced and len(row.cells) > widest)
    if row.spaced:
        return role_of(row.cell(column)) in CLIPS and len(row.cells) == widest > 2
    return len(row.filled()) >= max(len(entry.filled()) for entry in rows) - 1 and bool(others)


def _fit_header(row: Row, header: Row) -> Row:
    width = len(header.cells)
    if not any(row.cells[width:]):
        return row
    last = [cell for cell in row.cells[width - 1 :] if cell]
    if row.spaced and (_is_phrase(last) or (is_plural(header.cells[-1]) and _are_numbers(last))):
        return Row(row.where, [*row.cells[: width - 1], " ".join(last)], spaced=True)
    raise InputError(
        f"{row.where}: there are more cells than the header's {width}. Put quotation marks round a name that "
        "holds the separator, and write several labels in one cell, as hop|sit."
    )


def _is_phrase(words: list[str]) -> bool:
    """Whether these are the words of one class name, rather than further columns of numbers or ids."""
    return not any(re.search(r"\d", word) for word in words)


def _are_numbers(words: list[str]) -> bool:
    return all(word.rstrip(",;").isdecimal() for word in words)


def _without_header(rows: list[Row], column: int, several: bool) -> tuple[Row, list[Row]]:
    """An empty header, and the rows as [path, label, side], without row numbers and frame counts."""
    rests = [[cell for at, cell in enumerate(row.cells) if cell and at != column] for row in rows]
    if column > 0 and _counts_rows([row.cells[0] for row in rows]):
        rests = [rest[1:] or rest for rest in rests]
    sides = [""] * len(rows)
    for end in (-1, 0):
        if all(len(rest) > 1 and names_a_side(rest[end]) for rest in rests):
            sides = [rest.pop(end) for rest in rests]
    bare = [rest for row, rest in zip(rows, rests, strict=True) if not has_clip_suffix(row.cell(column))]
    if 2 * sum(len(rest) > 1 and rest[0].isdecimal() for rest in bare) > len(bare):  # `dir count label`
        for rest in bare:
            del rest[:1]
    # The same count of numbers on every line could as well be a label and its subject, or times.
    several = several or len({len(rest) for rest in rests if rest}) > 1 or is_one_hot(rests)
    for row, rest in zip(rows, rests, strict=True):
        if len(rest) > 1 and not ((row.spaced and _is_phrase(rest)) or (several and _are_numbers(rest))):
            raise InputError(
                f"{row.where}: the label could be any of {rest}. Give its column's number with "
                f"{LABEL_OPTION}, or add a header such as path,label,subject or video,start,end,label. For "
                "several labels to a clip, write them as 1;3."
            )
    cells = zip(rows, rests, sides, strict=True)
    return Row(rows[0].where, []), [
        Row(row.where, [row.cell(column), " ".join(rest), side]) for row, rest, side in cells
    ]
