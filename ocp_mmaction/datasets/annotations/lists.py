"""Finding the path, label and group among a list's columns."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ocp_mmaction.errors import InputError

from .locating import Locator, has_clip_suffix
from .records import Entry, loose
from .table import Row, read_rows

# Headers, in lower case and without spaces or punctuation.
_LABEL = re.compile(r"(label|class|category|action|activity|target|tag)(s|es|id|idx|index|number)?")
_NAME = re.compile(r"(label|class|category|action|activity)name")
_GROUP = re.compile(r"(group|subject)(id|name)?|sourcevideo")

_INTEGER = re.compile(r"\+?\d{1,18}([.,]0+)?|\d(\.\d+)?[eE]\+0\d")  # 3, or as tools write it: 3.0, 3.0e+00
_NUMERIC = re.compile(r"[-+\u2212]?[\d.,]*\d([eE][-+]?\d+)?")
_NO_LABEL = re.compile(r"|-|\?|#?n/?a|nan|null|<na>|#[\w/]+[!?]", re.IGNORECASE)  # last: #REF! and its kin
_ADD_HEADER = "Separate the columns with commas, under a header such as path,label,group."


@dataclass(frozen=True)
class _Columns:
    path: int
    label: int | None = None  # numbers or names
    name: int | None = None  # names, even those made of digits
    group: int | None = None


def read_list(source: Path, root: Path) -> list[Entry]:
    """The entries of an annotation list whose paths start from `root`."""
    if re.search(r"_test_split\d$", source.stem):
        raise InputError(
            f"{source} is one class's HMDB51 or J-HMDB split file, whose numbers are not labels. "
            "Use that benchmark's config, or give the folder of videos."
        )
    locator = Locator(root)
    rows, spaced = read_rows(source, locator)
    column = _path_column(source, rows, locator)
    preamble, rows = _split_preamble(rows, column, locator)
    header = _find_header(preamble, rows, column, spaced)
    if header is None:
        locator.find_all(
            (row.where, row.cell(column)) for row in rows
        )  # a stray line is not a column problem
        rows, columns = _without_header(rows, column, spaced), _Columns(path=0, label=1)
        if not any(row.cell(1) for row in rows):
            columns = _Columns(path=0)
    else:
        rows = [_fit_header(row, header, spaced) for row in rows]
        columns = _named_columns(header, rows, column)
    return _entries(rows, columns, locator)


def _path_column(source: Path, rows: list[Row], locator: Locator) -> int:
    def merit(column: int) -> tuple[int, int]:
        cells = {row.cell(column) for row in sample}
        return sum(map(has_clip_suffix, cells)), sum(bool(locator.matches(cell)) for cell in cells)

    if not rows:
        raise InputError(f"{source} is empty. List one clip a line, as its path and its label.")
    sample = rows[:200]
    column = max(range(max(len(row.cells) for row in sample)), key=merit)
    if merit(column) == (0, 0):
        raise InputError(
            f"{rows[0].where}: neither this line nor the next name a video, folder of frames or feature file "
            f"in {locator.root}. List one clip a line, as its path from that folder and its label."
        )
    return column


def _split_preamble(rows: list[Row], column: int, locator: Locator) -> tuple[list[Row], list[Row]]:
    """(titles and headers, entries). A first entry whose file is missing must not pass for a title."""
    clips = [row for row in rows if has_clip_suffix(row.cell(column)) or locator.matches(row.cell(column))]
    bare = not all(has_clip_suffix(row.cell(column)) for row in clips)
    labels = {_filled(row)[-1] for row in clips}

    def is_entry(row: Row) -> bool:
        if row is clips[0]:
            return True
        if _known_columns(row) and _filled(row)[-1] not in labels:
            return False
        same_shape = len(_filled(row)) == len(_filled(clips[0]))
        if bare:  # without extensions, nothing marks a name as a clip's
            return same_shape or _filled(row)[-1] in labels
        return same_shape and bool(re.search(r"\w\.\w+$", row.cell(column)))

    start = next(position for position, row in enumerate(rows) if is_entry(row))
    repeated = [row.cells for row in rows[:start]]  # as in lists that were joined
    return rows[:start], [row for row in rows[start:] if row.cells not in repeated]


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _known_columns(header: Row) -> list[int]:
    return [position for kind in (_LABEL, _NAME, _GROUP) for position in _headed(header, kind)]


def _headed(header: Row, pattern: re.Pattern[str]) -> list[int]:
    return [i for i, cell in enumerate(header.cells) if pattern.fullmatch(re.sub(r"[\W_]", "", cell.lower()))]


def _find_header(preamble: list[Row], rows: list[Row], column: int, spaced: bool) -> Row | None:
    widest = max(len(row.cells) for row in rows)
    for row in reversed(preamble):
        known = _known_columns(row)
        if known and column not in known and not (spaced and len(row.cells) > widest):
            return row
    return None


def _fit_header(row: Row, header: Row, spaced: bool) -> Row:
    width = len(header.cells)
    if not any(row.cells[width:]):
        return row
    if spaced and _is_phrase(row.cells[width - 1 :]):
        return Row(row.where, [*row.cells[: width - 1], " ".join(row.cells[width - 1 :])])
    raise InputError(
        f"{row.where}: there are more cells than the header's {width}. "
        "Give each clip one label, and put quotation marks round a name that holds the separator."
    )


def _is_phrase(words: list[str]) -> bool:
    """Whether these are the words of one class name, rather than further columns of numbers or ids."""
    return not any(re.search(r"\d", word) for word in words)


def _named_columns(header: Row, rows: list[Row], column: int) -> _Columns:
    labels, names, groups = (_headed(header, kind) for kind in (_LABEL, _NAME, _GROUP))
    if len(labels) > 1:  # such as class_id and class
        numbered = [i for i in labels if all(_NUMERIC.fullmatch(row.cell(i)) for row in rows)]
        labels, names = numbered, names + [i for i in labels if i not in numbered]
    for kind, found in (("label", labels), ("label", names), ("group", groups)):
        if len(found) > 1:
            options = " or ".join(repr(header.cells[i]) for i in found)
            raise InputError(f"{header.where}: the {kind} could be {options}. Rename all but one.")
    if not labels and not names and len(_filled(header)) > 2:
        raise InputError(f"{header.where}: no column is headed 'label'. Rename the one that holds the class.")
    return _Columns(column, *(found[0] if found else None for found in (labels, names, groups)))


def _without_header(rows: list[Row], column: int, spaced: bool) -> list[Row]:
    """The rows as [path, label], the label being what is left after row numbers and frame counts."""
    firsts = [row.cells[0] for row in rows]
    counted = column > 0 and any(firsts == [str(n + i) for i in range(len(rows))] for n in (0, 1))
    result = []
    for where, cells in rows:
        path, rest = cells[column], [cell for i, cell in enumerate(cells) if cell and i != column]
        if counted and len(rest) > 1:
            rest = rest[1:]
        if len(rest) == 2 and rest[0].isdecimal() and not has_clip_suffix(path):  # `dir count label`
            rest = rest[1:]
        if len(rest) > 1 and not (spaced and _is_phrase(rest)):
            raise InputError(f"{where}: a clip has one label, and it could be any of {rest}. {_ADD_HEADER}")
        result.append(Row(where, [path, " ".join(rest)]))
    return result


def _entries(rows: list[Row], columns: _Columns, locator: Locator) -> list[Entry]:
    clips = [row for row in rows if row.cell(columns.path)]
    paths = iter(locator.find_all((row.where, row.cell(columns.path)) for row in clips))
    kinds = Counter(bool(_NUMERIC.fullmatch(row.cell(columns.label))) for row in rows)
    numbered = kinds[True] >= kinds[False]
    entries = []
    groups: dict[str, str] = {}
    for row in rows:
        number, name = _class_of(row, columns, numbered)
        if not row.cell(columns.path) and (number is None or name is None or row.cell(columns.group)):
            raise InputError(f"{row.where}: there is no path. Fill it in, or remove the line.")
        path = next(paths) if row.cell(columns.path) else None
        if group := row.cell(columns.group):  # Anna and anna must not end up on two sides of a split
            group = groups.setdefault(loose(group), group)
        entries.append(Entry(row.where, path, number, name, group))
    return entries


def _class_of(row: Row, columns: _Columns, numbered: bool) -> tuple[int | None, str | None]:
    """(number, name). In a list without labels, such as UCF101's test lists, the folder is the class."""
    label, name = row.cell(columns.label), row.cell(columns.name)
    if columns.label is None and columns.name is None:
        name = PureWindowsPath(row.cell(columns.path)).parent.name  # splits at both kinds of slash
    if name and (columns.label is None or not numbered):
        return None, name
    if _NO_LABEL.fullmatch(label):
        raise InputError(f"{row.where}: the clip has no label. Add one, or remove the line.")
    if not numbered and not _NUMERIC.fullmatch(label):
        return None, label
    if numbered and _INTEGER.fullmatch(label) and (number := float(label.replace(",", "."))).is_integer():
        return int(number), name or None
    raise InputError(
        f"{row.where}: the label {label!r} does not fit. Labels are all whole numbers from 0 or 1, or all "
        "names. Correct it or, if it is a name, head its column class_name."
    )
