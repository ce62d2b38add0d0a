"""The file formats that a list can have, each read into sheets of rows."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ocp_mmaction.datasets.headers import CLIPS, role_of
from ocp_mmaction.errors import InputError

from .exports import activitynet_rows, eaf_files, eaf_rows, label_studio_rows, plain_rows
from .locating import has_clip_suffix
from .rows import Sheet, text_row
from .sides import sides_of
from .text import read_bytes, read_text, split_text

_NOT_BLANK = re.compile(r"\S")


def read_sheets(path: Path) -> list[Sheet]:
    """The sheets of a list, in the format that its suffix names. Any other suffix means text."""
    if files := eaf_files(path):
        return [Sheet("", eaf_rows(files))]
    return _READERS.get(path.suffix.lower(), _read_delimited)(path)


def is_list(source: Path) -> bool:
    """Whether this states labels, as a file or a folder of ELAN's does, rather than holding classes."""
    return not source.is_dir() or bool(eaf_files(source))


def _plain(path: Path, sheet: Sheet) -> Sheet:
    return Sheet(sheet.name, lambda locator: plain_rows(path, sheet.rows(locator), locator))


def _read_delimited(path: Path) -> list[Sheet]:
    return [_plain(path, Sheet("", partial(split_text, path, read_text(path))))]


def _read_workbook(path: Path) -> list[Sheet]:
    import openpyxl  # takes longer to import than most lists take to read

    contents = io.BytesIO(read_bytes(path))
    try:
        book = openpyxl.load_workbook(contents, data_only=True, keep_links=False)
    except Exception as error:  # zip, XML and openpyxl errors have no common base
        raise InputError(f"{path} cannot be read as a workbook: {error}. Save it again as .xlsx.") from error
    sheets = []
    for sheet in book.worksheets:
        rows = [list(row) for row in sheet.values]
        for merged in sheet.merged_cells.ranges:  # a cell that spans several rows holds for each
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        where = f"{path}, sheet {sheet.title!r}"
        sheets.append(_sheet(sheet.title, [(f"{where}, row {n}", row) for n, row in enumerate(rows, 1)]))
    return [_plain(path, sheet) for sheet in sheets]


def _read_json(path: Path) -> list[Sheet]:
    """One record a line, one list of them, or an object that holds lists by name, such as "train"."""
    values = list(_json_values(path))
    content = values[0][1] if len(values) == 1 else None
    if rows := label_studio_rows(path, content) or activitynet_rows(path, content):
        return [Sheet("", rows)]
    if not isinstance(content, (list, dict)) or _is_record(content):
        return [_table("", values)]
    parts = {"": content}
    if isinstance(content, dict) and _lists_under_files(content):
        parts[""] = [{"file": name, **item} for name, items in content.items() for item in items or [{}]]
    elif isinstance(content, dict) and any(map(_holds_records, content.values())):
        parts = {name: part for name, part in content.items() if isinstance(part, (list, dict))}
    elif isinstance(content, dict) and all(map(_is_column, content.values())):
        parts[""] = _transposed(content) or _gathered(content) or content
    return [
        _record_sheet(name, f"{path}, {name!r}" if name else str(path), part) for name, part in parts.items()
    ]


def _refuse(path: Path) -> list[Sheet]:
    raise InputError(f"{path}: lists are not read from {path.suffix} files. Save it as CSV, .xlsx or JSON.")


_READERS: dict[str, Callable[[Path], list[Sheet]]] = {
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    **dict.fromkeys((".xls", ".ods", ".numbers", ".parquet", ".pkl", ".mat", ".zip", ".gz"), _refuse),
}


def _json_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Each value in the file, after its place."""
    text, decoder = read_text(path), json.JSONDecoder()
    line, start, end = 1, 0, 0
    while value_start := _NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, value_start.start()), value_start.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (RecursionError, ValueError) as error:
            raise InputError(
                f"{path}, line {getattr(error, 'lineno', line)}: this is not JSON "
                f"({getattr(error, 'msg', error)}). Correct it."
            ) from error
        yield f"{path}, line {line}", value


def _is_record(content: Any) -> bool:
    """Whether this describes one clip, as the only line of a JSON Lines file does."""
    if not isinstance(content, dict) or any(map(_holds_records, content.values())):
        return False
    return any(role_of(key) in CLIPS and isinstance(value, str) for key, value in content.items())


def _holds_records(part: Any) -> bool:
    items = list(part.values()) if isinstance(part, dict) else part
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) for item in items)


def _lists_under_files(content: dict[str, Any]) -> bool:
    """Whether each key is a recording, and holds a list of its segments."""
    return bool(content) and all(
        has_clip_suffix(name) and isinstance(part, list) and (not part or _holds_records(part))
        for name, part in content.items()
    )


def _is_column(part: Any) -> bool:
    return isinstance(part, list) or (isinstance(part, dict) and all(map(str.isdecimal, part)))


def _transposed(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """The records of a table that pandas saved column by column, or none if this is no such table."""
    cells = [list(part.values()) if isinstance(part, dict) else part for part in columns.values()]
    if len(set(map(len, cells))) > 1 or not any(role_of(name) in CLIPS for name in columns):
        return []
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _gathered(lists: dict[str, Any]) -> list[dict[str, Any]]:
    """The records of files that are listed under their classes or sides, or none if these are not files."""
    header = "split" if len(sides_of(lists)) == len(lists) else "label"
    records = [{"path": item, header: name} for name, items in lists.items() for item in items]
    return records if all(has_clip_suffix(str(record["path"])) for record in records) else []


def _record_sheet(name: str, where: str, part: Any) -> Sheet:
    """A list of records, or an object that gives each clip its record or its label."""
    if isinstance(part, dict):
        part = [
            {"key": key, **value} if isinstance(value, dict) else {"key": key, "label": value}
            for key, value in part.items()
        ]
    return _table(name, [(f"{where}, record {n}", record) for n, record in enumerate(part, 1)])


def _table(name: str, records: list[tuple[str, Any]]) -> Sheet:
    """Records as rows under a header of their keys. Arrays and single values are rows without one."""
    if not any(isinstance(record, dict) for _, record in records):
        return _sheet(name, [(where, row if isinstance(row, list) else [row]) for where, row in records])
    flat = [(where, row) for where, record in records for row in _flattened(where, record)]
    keys = list(dict.fromkeys(key for _, row in flat for key in row))
    rows = [(where, [row.get(key) for key in keys]) for where, row in flat]
    return _sheet(name, [(records[0][0], keys), *rows])


def _flattened(where: str, record: Any, prefix: str = "") -> Iterator[dict[str, Any]]:
    """The record with nested keys as "outer.inner", once for each record in a list that it holds."""
    if not isinstance(record, dict):
        raise InputError(f"{where}: {record!r} is not a record like the others. Correct or remove it.")
    own: dict[str, Any] = {}
    inner: list[dict[str, Any]] = []
    for key, value in record.items():
        if isinstance(value, dict) or (isinstance(value, list) and _holds_records(value)):
            items = value if isinstance(value, list) else [value]
            rows = [row for item in items for row in _flattened(where, item, f"{prefix}{key}.")]
            if len(rows) == 1:
                own |= rows[0]
            else:
                inner += rows
        else:
            own[prefix + key] = value
    return (own | row for row in inner or [{}])


def _sheet(name: str, values: list[tuple[str, list[Any]]]) -> Sheet:
    rows = [text_row(where, row) for where, row in values]
    return Sheet(name, lambda _: (row for row in rows if any(row.cells)))
