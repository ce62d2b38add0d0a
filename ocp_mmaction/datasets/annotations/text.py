"""Splitting a text file into rows of cells, whatever separates them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ocp_mmaction.datasets.decoding import OTHER_SCRIPTS, decoded
from ocp_mmaction.errors import InputError

from .locating import Locator, has_clip_suffix
from .rows import Row, clean_cell

MAX_LIST_BYTES = 256 * 2**20  # about three million lines; Kinetics-700 has 650,000
SAMPLE_ROWS = 100

_DELIMITERS = ("\t", ",", ";", "|", " ")  # in order of preference
_MAX_WORDS = 40  # in a path
_WORD = re.compile(r'"[^"]*"|\S+')


def read_bytes(path: Path) -> bytes:
    """The contents of a list."""
    try:
        if path.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_LIST_BYTES >> 20} MiB for a list. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    """The text of a list, with every kind of line end as a newline."""
    text = decoded(read_bytes(path), OTHER_SCRIPTS)
    if text is None:
        raise InputError(
            f"{path} does not read as text in UTF-8, UTF-16 or Windows-1252. It may be in another encoding, "
            "such as GBK or Windows-1251. Save the list as UTF-8 (in Excel, 'CSV UTF-8'), or as .xlsx."
        )
    return text


def split_text(path: Path, text: str, locator: Locator) -> Iterator[Row]:
    """The rows that are neither blank nor comments.

    Names may hold any of the separators, so the right one is that which leaves the most clips whole.
    """

    def merit(delimiter: str) -> tuple[int, int, int]:
        rows = [row.cells for row in islice(_rows(path, text, delimiter, locator, False), SAMPLE_ROWS)]
        return (
            sum(any(map(locator.knows, cells)) for cells in rows),
            sum(any(map(has_clip_suffix, cells)) for cells in rows),
            sum(len(cells) > 1 for cells in rows) if delimiter != " " else 0,
        )

    return _rows(path, text, max(_DELIMITERS, key=merit), locator, True)


def _rows(path: Path, text: str, delimiter: str, locator: Locator, strict: bool) -> Iterator[Row]:
    lines = ("\n" if line.lstrip().startswith(("# ", "#\n")) else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    spaced = delimiter == " "
    rows = (_split_on_spaces(line, locator) for line in lines) if spaced else reader
    number = 1
    try:
        for cells in rows:
            cells = [clean_cell(cell) for cell in cells]
            if any(cells):
                yield Row(f"{path}, line {number}", cells, spaced)
            number = max(number, reader.line_num) + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"{path}, line {number}: {error}. Check the quotation marks.") from error


def _split_on_spaces(line: str, locator: Locator) -> list[str]:
    """The line's words, with those that make up the clip's path, at its start or end, as one cell."""
    found = list(_WORD.finditer(line))
    words, count = [word[0].strip('"') for word in found], len(found)
    spans = [(0, stop) for stop in range(min(count, _MAX_WORDS), 0, -1)]
    spans += [(start, count) for start in range(max(1, count - _MAX_WORDS), count)]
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
