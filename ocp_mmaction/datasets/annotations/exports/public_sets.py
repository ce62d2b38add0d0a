"""The forms of ActivityNet's JSON, which THUMOS and HACS share, and of Charades' CSV."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ocp_mmaction.datasets.annotations.locating import Locator
from ocp_mmaction.datasets.annotations.rows import Row, split_at, text_row
from ocp_mmaction.datasets.headers import Role, role_of
from ocp_mmaction.errors import InputError

_TIMED_LABEL = re.compile(r"\S+ \d+\.\d+ \d+\.\d+")  # c092 11.90 21.20


def activitynet_rows(path: Path, content: Any) -> Callable[[Locator], Iterator[Row]] | None:
    """What gives a row for each segment, or None if the JSON has another form."""
    videos = content.get("database", content) if isinstance(content, dict) else None
    if not isinstance(videos, dict) or not all(isinstance(video, dict) for video in videos.values()):
        return None
    lists = [video.get("annotations") for video in videos.values()]
    items = [item for each in lists if isinstance(each, list) for item in each]
    is_timed = any(isinstance(item, dict) and "segment" in item for item in items)
    return partial(_segments_of, path, videos) if is_timed else None


def _segments_of(path: Path, videos: dict[str, Any], locator: Locator) -> Iterator[Row]:
    keys = {
        key: None for video in videos.values() for key, value in video.items() if isinstance(value, str | int)
    }
    yield Row(str(path), ["file", *keys, "start_s", "end_s", "label"])
    for key, video in videos.items():
        name = f"v_{key}" if locator.matches(f"v_{key}") and not locator.matches(key) else key
        own = [name, *map(video.get, keys)]
        if not video.get("annotations"):
            yield text_row(f"{path}, {key!r}", own)
        for number, item in enumerate(video.get("annotations") or (), 1):
            where = f"{path}, {key!r}, annotation {number}"
            try:
                (start, end), label = item["segment"], item["label"]
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f'{where}: write it as {{"segment": [START, END], "label": NAME}}.'
                ) from error
            yield text_row(where, [*own, start, end, label])


def charades_rows(head: list[Row], rest: Iterator[Row]) -> Iterator[Row] | None:
    """A row for each of the timed labels that a cell joins, or None if no cell does."""
    titles, table = split_at(head, lambda row: any(map(_heads_labels, row.cells)))
    for column, header in enumerate(table[0].cells if table else ()):
        if _heads_labels(header) and any(_TIMED_LABEL.match(row.cell(column)) for row in table[1:]):
            return chain(titles, _one_a_row(table[0], chain(table[1:], rest), column))
    return None


def _heads_labels(cell: str) -> bool:
    return role_of(cell) in (Role.LABEL, Role.TOPIC)


def _one_a_row(header: Row, rows: Iterable[Row], column: int) -> Iterator[Row]:
    others = [at for at in range(len(header.cells)) if at != column]
    yield Row(header.where, [*map(header.cell, others), "label", "start_s", "end_s"])
    for row in rows:
        for timed in row.cell(column).split(";"):
            yield Row(row.where, [*map(row.cell, others), *timed.strip().rsplit(maxsplit=2)])
