"""ELAN's export as tab-delimited text, with or without a header."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from ocp_mmaction.datasets.annotations.locating import has_clip_suffix
from ocp_mmaction.datasets.annotations.rows import Row, split_at
from ocp_mmaction.datasets.headers import Role, role_of

from .eaf import EAF

_BEGIN = "begin time - "
_FIRST_ROWS = 5  # of which one must show the layout of an export without a header
# The forms of a time, in the order in which it writes those that are ticked.
_FORMS = {"hh:mm:ss.ms": r"\d+:\d\d:\d\d\.\d+", "ss.msec": r"\d+[.,]\d+", "msec": r"\d+"}


def elan_rows(head: list[Row], rest: Iterator[Row]) -> Iterator[Row] | None:
    """The export under a header, with each .eaf file as its recording's name. None if this is no export."""
    head = [row for row in head if not row.cell(0).lstrip('"#').startswith("file:/")]  # the media, on top
    titles, table = split_at(head, lambda row: any(cell.lower().startswith(_BEGIN) for cell in row.cells))
    if table:
        return chain(titles, _named(table[0], chain(table[1:], rest)))
    first = head[:_FIRST_ROWS]
    header = next(filter(None, map(_header_of, first)), None)
    if header is None or any(role_of(cell) is Role.START for row in first for cell in row.cells):
        return None
    titles, entries = split_at(head, lambda row: len(row.filled()) > 2 or _header_of(row))
    return chain(titles, _named(Row(entries[0].where, header), chain(entries, rest)))


def _header_of(row: Row) -> list[str] | None:
    """The header of: tier, participant, start, end and duration in some forms, annotation, file."""
    if any(map(has_clip_suffix, row.cells)):
        return None
    for lead in (["tier", "participant"], ["tier"]):
        for forms in (list(_FORMS), list(_FORMS)[:2], list(_FORMS)[::2], *([form] for form in _FORMS)):
            for parts in (["Begin Time", "End Time", "Duration"], ["Begin Time", "End Time"]):
                header = [*lead, *(f"{part} - {form}" for part in parts for form in forms)]
                times, after = row.cells[len(lead) : len(header)], row.cells[len(header) :]
                fit = all(re.fullmatch(_FORMS[forms[n % len(forms)]], cell) for n, cell in enumerate(times))
                names_eaf = [cell.lower().endswith(EAF) for cell in after[1:] if cell]
                is_marked = "hh:mm:ss.ms" in forms or any(names_eaf) or _add_up(times)
                if fit and after and all(names_eaf) and is_marked:
                    return [*header, "annotation", *["file", "file path"][: len(names_eaf)]]
    return None


def _add_up(cells: list[str]) -> bool:
    """Whether these are a start, an end and the duration between them, in seconds."""
    if len(cells) != 3 or not all(re.fullmatch(_FORMS["ss.msec"], cell) for cell in cells):
        return False
    start, end, duration = (float(cell.replace(",", ".")) for cell in cells)
    return abs(start + duration - end) < 0.002


def _named(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    names = [cell.lower() for cell in header.cells]
    kept = [at for at, name in enumerate(names) if name != "file path" or "file" not in names]
    for row in chain([header], rows):
        yield Row(row.where, [re.sub(r"(?i)\.eaf$", "", row.cell(at)) for at in kept])
