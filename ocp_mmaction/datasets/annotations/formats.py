"""The file formats that a list can have, each read into sheets of rows."""

import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ocp_mmaction.errors import InputError

from .headers import Role, role_of
from .rows import Row, Sheet
from .text import clean_cell, read_bytes, read_text, split_text


def read_sheets(path: Path) -> list[Sheet]:
    """The sheets of a list, in the format that its suffix names. Any other suffix means text."""
    return _READERS.get(path.suffix.lower(), _read_delimited)(path)


def _read_delimited(path: Path) -> list[Sheet]:
    return [Sheet("", partial(split_text, path, read_text(path)))]


def _read_workbook(path: Path) -> list[Sheet]:
    import pandas as pd  # takes longer to import than most lists take to read

    contents = io.BytesIO(read_bytes(path))
    try:
        book = pd.read_excel(
            contents, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl"
        )
    except Exception as error:  # zip, XML and openpyxl errors have no common base
        raise InputError(f"{path} cannot be read as a workbook: {error}. Save it again as .xlsx.") from error
    return [
        _sheet(name, [(f"{path}, sheet {name!r}, row {n}", row) for n, row in enumerate(cells, 1)])
        for name, frame in book.items()
        for cells in [frame.fillna("#N/A").to_numpy().tolist()]  # only a formula's error is missing
    ]


def _read_json(path: Path) -> list[Sheet]:
    """One list of records, or an object that holds several by name, such as "train" and "test"."""
    content = _parse(path, read_text(path), 1)
    parts = {"": content}
    if isinstance(content, dict) and any(map(_holds_records, content.values())):
        parts = {name: part for name, part in content.items() if isinstance(part, (list, dict))}
    elif isinstance(content, dict) and all(map(_is_column, content.values())) and len(content) > 1:
        parts[""] = _transposed(content) or content
    return [
        _record_sheet(name, f"{path}, {name!r}" if name else str(path), part) for name, part in parts.items()
    ]


def _read_json_lines(path: Path) -> list[Sheet]:
    lines = [(n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    return [_table("", [(f"{path}, line {n}", _parse(path, line, n)) for n, line in lines])]


def _refuse(path: Path) -> list[Sheet]:
    raise InputError(f"{path}: lists are not read from {path.suffix} files. Save it as CSV, .xlsx or JSON.")


_READERS: dict[str, Callable[[Path], list[Sheet]]] = {
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".json": _read_json,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    **dict.fromkeys((".xls", ".ods", ".numbers", ".parquet", ".pkl", ".mat", ".zip", ".gz"), _refuse),
}


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {first_line + error.lineno - 1}: this is not JSON ({error.msg}). Correct it. "
            "A .json file holds one list or object, and a .jsonl file one record a line."
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}. Save one record a clip.") from error


def _holds_records(part: Any) -> bool:
    items = list(part.values()) if isinstance(part, dict) else part
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) for item in items)


def _is_column(part: Any) -> bool:
    return isinstance(part, list) or (isinstance(part, dict) and all(map(str.isdecimal, part)))


def _transposed(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """The records of a table that pandas saved column by column, or none if this is no such table."""
    cells = [list(part.values()) if isinstance(part, dict) else part for part in columns.values()]
    if len(set(map(len, cells))) > 1 or not any(role_of(name) is Role.PATH for name in columns):
        return []
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _record_sheet(name: str, where: str, part: Any) -> Sheet:
    """A list of records, or an object that gives each clip its record or its label."""
    if isinstance(part, dict):
        part = [
            {"key": key, **value} if isinstance(value, dict) else {"key": key, "label": value}
            for key, value in part.items()
        ]
    if not isinstance(part, list):
        raise InputError(f'{where} holds no records. Save a list of {{"path": ..., "label": ...}}.')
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
    rows = [Row(where, [_as_text(value) for value in row]) for where, row in values]
    return Sheet(name, lambda _: (row for row in rows if any(row.cells)))


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return clean_cell(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
