"""The text in a file that a person or a spreadsheet saved."""

import io
import math

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference


def decoded(data: bytes) -> str | None:
    """The text, with every kind of line end as a newline; None if it is not UTF-8, UTF-16 or Windows-1252."""
    # Numbers and file names look like noise to the library, so no reading is dropped or ranked by its looks.
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    reading = min(readings, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if reading is None or "\0\0" in str(reading) or "\0\n\0" in str(reading):
        return None
    return io.StringIO(str(reading), newline=None).read()
