"""Lines of numbers, as DenseTrackStab prints them and as a shell or a spreadsheet saves them again."""

import gzip
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

# What follows a line's first number, a whole one, separates all its values. Any other comma is left in its
# value and refused, since it may mark decimals or thousands.
_SEPARATOR = re.compile(r"\s*[^\s,;]*\s*([,;])")


def split_lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the values of each line that has any. A .gz file is unpacked."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        # Windows PowerShell's `>` writes UTF-16. Other encodings agree with UTF-8 on all but titles.
        encoding = json.detect_encoding(file.peek(4)[:4])
        for number, line in enumerate(io.TextIOWrapper(file, encoding, errors="replace"), start=1):
            if values := _split(line.replace('"', "")):
                yield number, values


def _split(line: str) -> list[str]:
    if start := _SEPARATOR.match(line):
        return [value for value in map(str.strip, line.split(start[1])) if value]
    return line.split()
