"""A text table with a row for each step: which rows are its header, and which columns are channels."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from ocp_mmaction.datasets.decoding import decoded
from ocp_mmaction.datasets.headers import LABELS, SOURCES, role_of, squeezed
from ocp_mmaction.errors import InputError

from .clocks import Clock

if TYPE_CHECKING:
    import pandas as pd

_KEPT_BYTES = 1 << 29
_HEAD_ROWS = 30  # enough for titles, a header and some values
_NUMBER = re.compile(r"[-+\u2212]?((\d[\d.,'\xa0\u202f]*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# Those that can be nothing else: a space, an apostrophe, or the mark that the decimals do not have.
_THOUSANDS = re.compile(r"(?<=\d)([\s'](?=\d{3}\b)|,(?=(\d{3},)*\d{3}\.)|\.(?=(\d{3}\.)*\d{3},))")
_DATE_OR_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+.*|\d+:\d\d.*")
_FILE = re.compile(r".+\.[a-z]\w{1,3}", re.IGNORECASE)
_IMAGE = re.compile(r".+\.(jpe?g|png|bmp|tiff?)", re.IGNORECASE)
# Both match a header in lower case, without spaces or punctuation. DeepLabCut's index is under "coords".
_CLOCK = re.compile(
    r"(frames?|steps?|samples?|rows?|index|idx|unnamed\d*|coords|t|(elapsed|date|unix)?time(stamps?|steps?)?|date"
    r"|seconds?|secs?|ms|millis(econds)?)(id|idx|index|no|nr|num|number|count|s|secs?|seconds|[mun]s|elapsed)?"
)
# As a channel, a label would give the answer away.
_ABOUT_THE_CLIP = re.compile(
    r"(label|class|category|action|activity|gesture|behaviou?r|target|tag|subject|participant|person|user|group"
    r"|session|trial|split|fold|video|clip|file|path|id|start|end|stop|duration|fps)"
    r"(s|es|id|idx|index|name|no|number|time|frame)?"
)


class Table(NamedTuple):
    """(time, channels) values, the channels' headers if they have any, what was left out, and its clock."""

    values: np.ndarray
    names: tuple[str, ...]
    notes: tuple[str, ...]
    clock: Clock | None


@dataclass(frozen=True)
class _Layout:
    """What the first rows show. Columns count from 0."""

    separator: str
    lines_above: int
    names: list[str]  # "" where a column has none
    channels: list[int]
    clocks: list[int]
    lists_other_things: bool  # a column of changing text, such as the clips of an annotation list
    split_numbers: bool  # two whole numbers to each header, as when commas mark decimals too

    def title(self, column: int) -> str:
        return repr(self.names[column]) if self.names[column] else str(column + 1)


def _version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path.absolute(), status.st_mtime_ns, status.st_size


@cached(LRUCache(1 << 17), _version, Lock())
def holds_features(path: Path) -> bool:
    """Whether the table's rows are steps of one clip, rather than a list of clips, events or notes."""
    try:
        layout = _layout(_text(path))
    except (OSError, ValueError, csv.Error):
        return False
    return bool(layout.channels) and not layout.lists_other_things


# Training asks for each clip once an epoch, and parsing costs far more than a step of training.
@cached(LRUCache(_KEPT_BYTES, lambda table: table.values.nbytes), _version, Lock())
def read_table(path: Path) -> Table:
    """The columns that are channels."""
    import pandas as pd

    text = _text(path)
    layout = _layout(text)
    if layout.lists_other_things or not layout.channels:
        raise ValueError("it is a list, not a table of numbers with a row for each step")
    if layout.split_numbers:
        raise InputError(
            f"{path}, line {layout.lines_above + 1}: its commas could mark decimals or separate cells. "
            "Save it with decimal points, or with a header for every column."
        )
    cells = pd.read_csv(
        io.StringIO(text),
        sep=layout.separator,
        names=range(len(layout.names) + 1),  # one to spare, for a separator at the end of a row
        skiprows=layout.lines_above,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    ).dropna(how="all")
    cells.index += layout.lines_above + 1  # line numbers
    if len(longer := cells.index[cells[len(layout.names)].notna()]):
        raise InputError(f"{path}, line {longer[0]}: it has more cells than the rows above. Mend that row.")
    clock = _checked_clock(path, cells, layout)
    values, channels = _numbers(path, cells[layout.channels], layout), layout.channels
    if channels[0] == 0 and _first_column_counts(values, layout.names[0]):
        values, channels = values[:, 1:], channels[1:]

    notes = [f"values from line {cells.index[0]}"]
    if dropped := sorted(set(range(len(layout.names))) - set(channels)):
        notes.append(f"columns left out: {', '.join(map(layout.title, dropped))}")
    names = tuple(layout.names[column] for column in channels)
    return Table(values, names if any(names) else (), tuple(notes), clock)


def _text(path: Path) -> str:
    text = decoded(path.read_bytes())
    if text is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return re.sub(r"\A# (?=[^\W\d])", "", text)  # numpy.savetxt writes its header as a comment


def _layout(text: str) -> _Layout:
    lines = list(islice(io.StringIO(text), _HEAD_ROWS))
    separator = _separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = {line: cells for line, cells in enumerate(map(_trimmed, reader), 1) if cells}
    start = _first_line_of_values(rows)
    body = [row for line, row in rows.items() if line >= start]
    width = max(map(len, body))
    # A wider row further up is a title that holds separators.
    above = [row for line, row in rows.items() if line == start - 1 or (line < start and len(row) <= width)]
    names = _names(above, width)
    whole_numbers = all(cell.lstrip("-").isdigit() for row in body for cell in row)
    split_numbers = separator == "," and whole_numbers and 2 * len(rows.get(start - 1, [])) == width

    columns = [{row[column] for row in body if column < len(row)} - {""} for column in range(len(names))]
    roles = [_role(name, cells, names) for name, cells in zip(names, columns, strict=True)]
    clocks = [column for column, role in enumerate(roles) if role == "clock"]
    channels = [column for column, role in enumerate(roles) if role == "channel"]
    lists_other_things = any(
        len(cells) > max(1, len(body) / 2) or (not clocks and all(map(_FILE.fullmatch, cells)))
        for cells, role in zip(columns, roles, strict=True)
        if role == "text"
    )
    return _Layout(separator, start - 1, names, channels, clocks, lists_other_things, split_numbers)


def _role(name: str, cells: set[str], names: list[str]) -> Literal["clock", "channel", "text", "other"]:
    key = squeezed(name)
    if _CLOCK.fullmatch(key):
        return "clock"
    if cells and all(_DATE_OR_TIME.fullmatch(cell) or _IMAGE.fullmatch(cell) for cell in cells):
        return "other"
    if cells and not any(map(_NUMBER.fullmatch, cells)):
        return "text"
    # Headers such as "gloss" and "pose" may be a label's or a channel's. A label is one whole number.
    is_coordinate = key[-1:].isdigit() or (key == "y" and "x" in map(squeezed, names))
    is_one_number = len(cells) == 1 and min(cells).isdecimal()
    if role_of(name) in (*LABELS, *SOURCES) and is_one_number and not is_coordinate:
        return "other"
    # A column with a header and no values is a channel, to be refused for its gaps.
    return "channel" if (name or cells) and not _ABOUT_THE_CLIP.fullmatch(key) else "other"


def _separator(lines: list[str]) -> str:
    """That of the row with the most digits, since a title or header may have other punctuation."""
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|", " "]  # a comma beside the first two is a decimal mark
    row = max(lines, key=lambda line: len(re.findall(r"\d+", line)), default="")
    # The space stands in where there is one column.
    return sniffer.sniff(row.replace('"', "").rstrip("\n") + " ", "".join(sniffer.preferred)).delimiter


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _first_line_of_values(rows: dict[int, list[str]]) -> int:
    """The first with over half as many numbers as a usual row, so that a slip does not make it a header."""
    numbers = {line: list(filter(_NUMBER.fullmatch, row)) for line, row in rows.items()}
    counts = [len(found) for found in numbers.values() if found]
    if not counts:
        raise ValueError("it holds no numbers")
    usual = np.median(counts[len(counts) // 2 :])
    first, *others = [line for line, found in numbers.items() if len(found) > usual / 2]
    # pandas heads its columns 0, 1, 2.
    counting = [[str(start + n) for n in range(len(numbers[first]))] for start in (0, 1)]
    if others and numbers[first] in counting:
        whole_numbers = all(cell.isdigit() for line in others for cell in numbers[line])
        if not whole_numbers or len(numbers[first]) > 3 or 1 < len(numbers[first]) < len(rows[first]):
            return others[0]
    return first


def _names(above: list[list[str]], width: int) -> list[str]:
    """Each column's header. DeepLabCut's has three rows, and a row of units may follow the names."""
    header = [row for row in above if len(row) >= width]
    if not header:
        # R leaves out the header of its row numbers.
        shorter = [["", *row] for row in above[-1:] if len(row) == width - 1 and width > 2]
        return shorter[0] if shorter else [""] * width
    if header[-1][0] == "coords":
        return ["coords", *map(" ".join, list(zip(*header[1:], strict=False))[1:])]
    return max(header, key=lambda row: len(set(row)))


def _numbers(path: Path, cells: "pd.DataFrame", layout: _Layout) -> np.ndarray:
    import pandas as pd

    if cells.select_dtypes(exclude=["number", "bool"]).size:
        plain = _in_plain_notation(path, cells)
        array = pd.to_numeric(plain, errors="coerce").to_numpy(np.float64).reshape(cells.shape)
    else:
        array = cells.to_numpy(np.float64)
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        cell = cells.iloc[row, column]
        raise InputError(
            f"{path}, line {cells.index[row]}: column {layout.title(cells.columns[column])} "
            f"{'is empty' if pd.isna(cell) else f'holds {str(cell)!r}'}. Write a plain, finite number there."
        )
    return array


def _in_plain_notation(path: Path, cells: "pd.DataFrame") -> "pd.Series":
    """The cells row by row, with decimal points and no thousands separators.

    A number such as 1,234 is refused unless the others show that commas mark decimals.
    """
    import pandas as pd

    texts = pd.Series(cells.to_numpy(object).ravel(), cells.index.repeat(cells.shape[1])).astype(str)
    texts = texts.str.strip().str.replace("\u2212", "-").str.replace(_THOUSANDS, "", regex=True)
    commas = texts[texts.str.contains(",", na=False)]
    if len(commas) and (
        texts.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").any()
        or (len(commas) < len(texts) and commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+").all())
    ):
        raise InputError(
            f"{path}, line {commas.index[0]}: the comma in {commas.iloc[0]!r} could mark decimals or "
            "thousands. Save the numbers without thousands separators."
        )
    return texts.str.replace(",", ".")


def _checked_clock(path: Path, cells: "pd.DataFrame", layout: _Layout) -> Clock | None:
    """The column that rises, if any should. Rows in another order, or one for each joint, are refused."""
    import pandas as pd

    problems = []
    for column in layout.clocks:
        times = cells[column]
        if times.dtype.kind not in "if":
            times = pd.to_numeric(times.astype(str).str.replace(",", "."), errors="coerce")
        if times.isna().mean() > 0.5:  # dates or names
            continue
        steps = times.diff().iloc[1:]
        wrong = ~(steps > 0) if (steps == 0).mean() >= 0.5 else ~(steps >= 0)
        if not wrong.any():
            return Clock(layout.title(column), times.to_numpy(np.float64), cells.index.to_numpy())
        problems.append(f"line {wrong.idxmax()}: column {layout.title(column)} does not rise")
    if problems:
        raise InputError(
            f"{path}, {problems[0]}. Give one row for each step, in order, or remove that column."
        )
    return None


def _first_column_counts(values: np.ndarray, name: str) -> bool:
    """Whether it alone rises in even steps, as a row number or a time does under a header of any language."""
    if len(values) < 2 or values.shape[1] < 2 or re.search(r"(\d|(?<![a-z])x)$", name, re.IGNORECASE):
        return False
    steps = np.diff(values, axis=0)
    counts = values[0, 0] in (0, 1) and (steps[:, 0] == 1).all()
    if len(values) < 4:  # too short for evenness to mean anything
        return bool(counts)
    even = steps.min(axis=0) > 0.7 * abs(steps).max(axis=0)  # times are rounded
    starts_as_a_clock = counts or values[0, 0] == 0 or (not name and len(values) >= 8)
    return bool(even[0] and starts_as_a_clock and not even.all())
