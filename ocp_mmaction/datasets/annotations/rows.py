"""The rows of cells that every format is read into."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from .locating import Locator
from .records import Exact

_ESCAPE = "'\""


class Row(NamedTuple):
    """One line or record.

    Attributes:
        where: The file and line, for messages.
        spaced: Whether spaces separate its cells, so that a name of several words fills several.
    """

    where: str
    cells: list[str]
    spaced: bool = False

    def cell(self, column: int | None) -> str:
        """The text in a column, which is empty if the list lacks the column or the row stops short of it."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]


class Sheet(NamedTuple):
    """A text file, one sheet of a workbook, or one list in a JSON file.

    Attributes:
        name: Its name within the file, if it has one.
        rows: Gives the rows that are not blank. Where text is split depends on which clips there are.
    """

    name: str
    rows: Callable[[Locator], Iterator[Row]]


class Column(NamedTuple):
    """A column's cells, one for each clip. Without a header, it goes by its number, from 1."""

    position: int
    header: str
    cells: Sequence[str]

    def __str__(self) -> str:
        return repr(self.header) if self.header else f"column {self.position + 1}"

    def values(self) -> set[str]:
        """The different cells that are not empty."""
        return set(self.cells) - {""}


def split_at(rows: Sequence[Row], is_header: Callable[[Row], object]) -> tuple[list[Row], list[Row]]:
    """The titles, and the rows from the first header on. Without a header there are only titles."""
    titles = list(takewhile(lambda row: not is_header(row), rows))
    return titles, list(rows[len(titles) :])


def pair_off(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two columns divide the rows alike."""
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def text_row(where: str, values: Iterable[Any]) -> Row:
    """The row of a workbook's or a JSON file's values."""
    return Row(where, [_as_text(value) for value in values])


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    return clean_cell(str(value))


def spreadsheet_text(text: str) -> str:
    """`text` as a CSV cell that no spreadsheet takes for a formula and that `clean_cell` gives back exactly.

    Text that would not survive is escaped.
    """
    if text.isprintable() and text == text.strip() and not re.search(r"^['#]|(^|;)\s*[=+\-@]", text):
        return text
    return escaped(text)


def escaped(text: str) -> str:
    """`text` as an apostrophe and a JSON string: =1+1 is written '"=1+1"."""
    return "'" + json.dumps(text, ensure_ascii=not text.isprintable()).replace(";", r"\u003b")


def clean_cell(cell: str) -> str:
    """The cell without the spaces round it, or the text that it escapes."""
    cell = cell.strip()
    if cell.startswith(_ESCAPE):
        with suppress(ValueError):
            return Exact(json.loads(cell[1:]))
    return cell
