"""BORIS's exports: aggregated events, one a row, and tabular events, with a row for each start and stop."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from ocp_mmaction.datasets.annotations.locating import has_clip_suffix
from ocp_mmaction.datasets.annotations.rows import Row, split_at
from ocp_mmaction.datasets.annotations.times import parse_time
from ocp_mmaction.datasets.headers import squeezed
from ocp_mmaction.errors import InputError

_MEDIA = ("mediafilename", "mediafilepath", "mediafile")
# What it says of the observation or in another unit, and would pass for a label, a source or a time.
_OWN_COLUMNS = re.compile(
    r"source|time(offsets)?|starts|stops|status|behaviortype|image.*|.*durations?|fps.*"
)
_OFFSET = "timeoffsets"
_Event = tuple[Row, dict[str, str]]  # a row, and its cells by their headers


def boris_rows(head: list[Row], rest: Iterator[Row]) -> Iterator[Row] | None:
    """A row for each state and point event, or None if this is no export of BORIS."""
    titles, table = split_at(head, _is_header)
    if not table:
        return None
    stated = {squeezed(title.cell(0)): title.cell(1) for title in titles}
    return _segments(table[0], chain(table[1:], rest), stated.get(_OFFSET, ""))


def _is_header(row: Row) -> bool:
    keys = set(map(squeezed, row.cells))
    if "starts" in keys:
        return {"behavior", "stops"} <= keys and bool(keys & {"observationid", "behaviortype"})
    return {"behavior", "time"} <= keys and bool(keys & {"status", "behaviortype"})


def _segments(header: Row, rows: Iterable[Row], usual_offset: str) -> Iterator[Row]:
    keys = [squeezed(cell) for cell in header.cells]
    kept = [at for at, key in enumerate(keys) if not _OWN_COLUMNS.fullmatch(key)]
    yield Row(header.where, [*map(header.cell, kept), "Start (s)", "Stop (s)"])
    events = ((row, dict(zip(keys, row.cells, strict=False))) for row in rows if row.cells != header.cells)
    media: dict[str, str] = {}
    for row, event in events if "starts" in keys else _paired(events):
        _require_one_file(row, event, media)
        offset = parse_time(event.get(_OFFSET, usual_offset))[0]
        times = [_less(event.get(key, ""), offset) for key in ("starts", "stops")]
        yield Row(row.where, [*map(row.cell, kept), *times])


def _paired(events: Iterable[_Event]) -> Iterator[_Event]:
    """Tabular events as aggregated ones: each START with the time of its STOP."""
    running: dict[object, list[_Event]] = defaultdict(list)
    for row, event in events:
        status, time = (event.get("status") or event.get("behaviortype", "")).upper(), event.get("time", "")
        started = running[tuple(event.get(key) for key in ("observationid", "subject", "behavior", *_MEDIA))]
        if status == "POINT":
            yield row, event | dict(starts=time, stops=time)
        elif status == "START":
            started.append((row, event | dict(starts=time)))
        elif status == "STOP" and started:
            first_row, first = started.pop(0)
            yield first_row, first | dict(stops=time)
        else:
            raise InputError(f"{row.where}: this is no START, no POINT, and no STOP of a START. Correct it.")
    if unfinished := next(chain.from_iterable(running.values()), None):
        row, event = unfinished
        raise InputError(f"{row.where}: {event['behavior']!r} starts, but never stops. Add its STOP.")


def _require_one_file(row: Row, event: dict[str, str], media: dict[str, str]) -> None:
    """BORIS times an observation's files as one, from the start of the first."""
    name, file = event.get("observationid"), next((event[key] for key in _MEDIA if key in event), "")
    first_player = re.split(r"(?i)player #2", event.get("source", ""))[0]
    listed = [part for part in re.split(r"[;|,]", first_player) if has_clip_suffix(part.strip())]
    if len(listed) > 1 or (name and media.setdefault(name, file) != file):
        raise InputError(
            f"{row.where}: the observation has several media files, and its times run on through them. Join "
            "them into one video, or list each file's own times as video,start,end,label."
        )


def _less(time: str, offset: float | None) -> str:
    """The time in the media file. BORIS adds the observation's offset to each."""
    number, _ = parse_time(time)
    return f"{number - offset:.6f}" if offset and number is not None else time
