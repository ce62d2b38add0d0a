"""The rows of cells that every format is read into."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .locating import Locator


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


def pair_off(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two columns divide the rows alike."""
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))
