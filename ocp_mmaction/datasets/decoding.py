"""The text in a file that a person or a spreadsheet saved."""

import io
import math
from collections.abc import Sequence

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
# What Excel saves in China and in Cyrillic. Nearly any bytes are also valid, but garbled, in Windows-1252.
OTHER_SCRIPTS = ("gb18030", "cp1251")
_MESSIER = 2  # Finnish and Portuguese can look a little messier than their misreadings


def decoded(data: bytes, rivals: Sequence[str] = ()) -> str | None:
    """The text, with every kind of line end as a newline; None if it is not UTF-8, UTF-16 or Windows-1252.

    Args:
        data: The file's bytes.
        rivals: Further encodings, to be told from Windows-1252 and refused.
    """
    # Numbers and file names look like noise to the library, so no reading is dropped for its looks.
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=[*_ENCODINGS, *rivals], threshold=math.inf, preemptive_behaviour=False
    )
    by_name = {name: match for match in readings for name in match.could_be_from_charset}
    name = next(filter(by_name.__contains__, _ENCODINGS), None)
    if name is None or "\0\0" in (text := str(by_name[name])) or "\0\n\0" in text:
        return None
    if name == "cp1252" and by_name[name].chaos > _MESSIER * min(match.chaos for match in readings):
        return None
    return io.StringIO(text, newline=None).read()
