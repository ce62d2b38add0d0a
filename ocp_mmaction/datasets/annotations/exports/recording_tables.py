"""A table of one recording's segments, which names the recording only by its own name."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ocp_mmaction.datasets.annotations.locating import Locator, has_clip_suffix
from ocp_mmaction.datasets.annotations.rows import Row, split_at
from ocp_mmaction.datasets.headers import CLIPS, Role, role_of

_HEAD = 10  # rows, enough for titles, the header and an entry


def with_recording(source: Path, rows: Iterator[Row], locator: Locator) -> Iterator[Row]:
    """The rows, with a column for the recording if they have times but name none, as in take1.csv."""
    head = list(islice(rows, _HEAD))
    titles, table = split_at(head, lambda row: Role.START in map(role_of, row.cells))
    if not table or not locator.matches(source.stem) or _names_clips(table, locator):
        return chain(head, rows)
    header = table[0]._replace(cells=["file", *table[0].cells])
    entries = (row._replace(cells=[source.stem, *row.cells]) for row in chain(table[1:], rows))
    # A title that names the recording would pass for an entry.
    return chain([row for row in titles if not locator.matches(row.cell(0))], [header], entries)


def _names_clips(table: list[Row], locator: Locator) -> bool:
    """By its header or its first entry. What seems a header may be an entry, of the class "start"."""
    if any(role_of(cell) in CLIPS or locator.matches(cell) for cell in table[0].cells):
        return True
    return any(has_clip_suffix(cell) for row in table[:2] for cell in row.cells)
