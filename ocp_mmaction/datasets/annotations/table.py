"""Splitting a list into rows of cells, whatever separates them."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ocp_mmaction.errors import InputError

from .locating import Locator, has_clip_suffix

MAX_LIST_BYTES = 256 * 2**20  # about three million lines; Kinetics-700 has 650,000

_DELIMITERS = ("\t", ",", ";", "|", " ")  # in order of preference
_SAMPLE_ROWS = 100
_MAX_WORDS = 40  # in a path
_WORD = re.compile(r'"[^"]*"|\S+')
_ESCAPE = "'\""


class Row(NamedTuple):
    where: str
    cells: list[str]

    def cell(self, column: int | None) -> str:
        """The text in a column, which is empty if the list lacks the column or the row stops short of it."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def read_text(path: Path) -> str:
    """The text of a list, with every kind of line end as a newline."""
    try:
        if path.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_LIST_BYTES >> 20} MiB for a list. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the list as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from error


def read_rows(path: Path, locator: Locator) -> tuple[list[Row], bool]:
    """The rows that are neither blank nor comments, and whether spaces separate their cells.

    Names may hold any of the separators, so the right one is that which leaves the most clips whole.
    """
    text = read_text(path)

    def merit(delimiter: str) -> tuple[int, int, int]:
        rows = [row.cells for row in islice(_rows(path, text, delimiter, locator, False), _SAMPLE_ROWS)]
        return (
            sum(any(map(locator.matches, cells)) for cells in rows),
            sum(any(map(has_clip_suffix, cells)) for cells in rows),
            sum(len(cells) > 1 for cells in rows) if delimiter != " " else 0,
        )

    delimiter = max(_DELIMITERS, key=merit)
    return list(_rows(path, text, delimiter, locator, True)), delimiter == " "


def _rows(path: Path, text: str, delimiter: str, locator: Locator, strict: bool) -> Iterator[Row]:
    lines = ("\n" if line.lstrip().startswith(("# ", "#\n")) else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows = (_split_on_spaces(line, locator) for line in lines) if delimiter == " " else reader
    number = 1
    try:
        for cells in rows:
            cells = [_unescaped(cell.strip()) for cell in cells]
            if any(cells):
                yield Row(f"{path}, line {number}", cells)
            number = max(number, reader.line_num) + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"{path}, line {number}: {error}. Check the quotation marks.") from error


def _split_on_spaces(line: str, locator: Locator) -> list[str]:
    """The line's words, with those that make up the clip's path, at its start or end, as one cell."""
    found = list(islice(_WORD.finditer(line), _MAX_WORDS))
    words, count = [word[0].strip('"') for word in found], len(found)
    spans = [(0, stop) for stop in range(count, 0, -1)] + [(start, count) for start in range(1, count)]
    paths = {(a, b): line[found[a].start() : found[b - 1].end()].strip('"') for a, b in spans}
    files = [span for span in spans if has_clip_suffix(paths[span])]
    # Failing a clip that exists, keep a missing one's name whole for the message.
    span = next(
        (span for span in files or spans if locator.matches(paths[span])), files[0] if files else None
    )
    if span is None:
        return words
    after = words[span[1] :]
    return [*words[: span[0]], paths[span], *(after[: after.index("#")] if "#" in after else after)]


def spreadsheet_text(text: str) -> str:
    """`text` as a CSV cell that no spreadsheet takes for a formula and that `read_rows` gives back exactly.

    Text that would not survive becomes an apostrophe and a JSON string: =1+1 is written '"=1+1".
    """
    if text.isprintable() and text == text.strip() and not re.search(r"^['#]|(^|;)\s*[=+\-@]", text):
        return text
    return "'" + json.dumps(text, ensure_ascii=not text.isprintable()).replace(";", r"\u003b")


def _unescaped(cell: str) -> str:
    if cell.startswith(_ESCAPE):
        with suppress(ValueError):
            return json.loads(cell[1:])
    return cell
