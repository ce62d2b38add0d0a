"""A table of one recording's segments, which names the recording only by its own name."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ocp_mmaction.datasets.annotations.locating import Locator, has_clip_suffix
from ocp_mmaction.datasets.annotations.rows import Row
from ocp_mmaction.datasets.headers import CLIPS, Role, role_of


def with_recording(source: Path, rows: Iterator[Row], locator: Locator) -> Iterator[Row]:
    """The rows, with a column for the recording if they have times but name none, as in take1.csv."""
    head = list(islice(rows, 2))
    roles = {role_of(cell) for row in head[:1] for cell in row.cells}
    names_none = not roles & set(CLIPS) and not any(has_clip_suffix(c) for row in head for c in row.cells)
    if Role.START in roles and names_none and locator.matches(source.stem):
        yield head[0]._replace(cells=["file", *head[0].cells])
        for part in (head[1:], rows):
            yield from (row._replace(cells=[source.stem, *row.cells]) for row in part)
    else:
        yield from head
        yield from rows
