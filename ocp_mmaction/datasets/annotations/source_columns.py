"""Telling each clip's source as the user states it: in a list's columns, or by a pattern in its name."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import scipy

from ocp_mmaction.datasets.headers import SOURCES, Role, role_of, squeezed
from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import counted

from .labels import whole_number
from .notes import GROUP_OPTION
from .records import Entry, Exact, loose

_NUMBERED = re.compile(r"([^\W\d]+)[-# ]*0*(\d+)")
_UNKNOWN = re.compile(r"unknown|unk|#?n/?a|nan|none|null|no focal subject|[-?]")
_UCF101 = re.compile(r"(v_.+_g\d\d)_c\d\d")
# <source>_<action>_<body parts>_<camera motion>_<people>_<view>_<quality>_<clip>
_HMDB51 = re.compile(
    r"(.+?)_(?:brush_hair|climb_stairs|draw_sword|fall_floor|flic_flac|kick_ball|ride_bike|ride_horse"
    r"|shake_hands|shoot_ball|shoot_bow|shoot_gun|swing_baseball|sword_exercise|[a-z]+)"
    r"_[fuhl]_[cn]m_np\d+_[a-z]{2}_[a-z]{3}_\d+"
)


def read_sources(entries: Sequence[Entry]) -> tuple[list[str], list[str]]:
    """Each entry's source, which is empty if no column states one, and lines that say how it was chosen.

    The widest kind of column counts, so that nobody is on two sides: a person before a session. Another
    column ties sources together, as a session with two people does, unless that would halve their number.
    Sessions numbered 1 and 2 for everybody would.
    """
    headers = list(dict.fromkeys(header for entry in entries for header in entry.sources))
    values = {
        header: {source_spelling(e.sources.get(header, "")) for e in entries} - {""} for header in headers
    }
    # One value for all, on every side, leaves nothing to keep apart.
    alike = [header for header in headers if len(values[header]) == 1 and _holds_for_all(header, entries)]
    apart = [header for header in headers if not values[header] or _numbers_clips(header, entries)]
    useful = [header for header in headers if header not in alike + apart]
    useful.sort(key=lambda header: (_width(header), len(values[header])))
    left_out = [f"Column left out: {header!r}, which ties no clips together" for header in apart]
    left_out += [f"All clips have one {header!r}, so an accuracy says nothing of others" for header in alike]
    if not useful:
        return [""] * len(entries), left_out

    # Lists that are read together may head the column differently.
    chosen = [next((header for header in useful if header in entry.sources), "") for entry in entries]
    cells = [entry.sources.get(header, "") for entry, header in zip(entries, chosen, strict=True)]
    _refuse_ditto(entries, cells)
    first = {"": ""}
    sources = [first.setdefault(source_spelling(cell), str(cell)) for cell in cells]
    taken = list(dict.fromkeys(filter(None, chosen)))
    notes = [f"Sources from {' and '.join(map(repr, taken))}: {counted(len(set(sources) - {''}), 'source')}"]
    if blank := sum(1 for entry, source in zip(entries, sources, strict=True) if entry.path and not source):
        notes.append(f"No column states the source of {counted(blank, 'clip')}")
    for header in useful:
        if header in taken:
            continue
        tied = _tied(sources, [source_spelling(entry.sources.get(header, "")) for entry in entries])
        before, after = len(set(sources) - {""}), len(set(tied) - {""})
        if tied == sources or 2 * after <= before:
            notes.append(f"Column left out: {header!r}, since each {taken[0]!r} stays on one side")
        else:
            sources = tied
            notes.append(f"Clips that share a {header!r} stay together too: {counted(after, 'source')}")
    if any(entry.span for entry in entries):
        sources, tied_note = _whole_recordings(entries, sources)
        notes += tied_note
    return sources, notes + left_out


def _whole_recordings(entries: Sequence[Entry], sources: list[str]) -> tuple[list[str], list[str]]:
    """The sources once each recording has only one, and a line if that joins any."""
    stated = set(sources) - {""}
    tied = _tied(sources, [str(entry.path or "") for entry in entries])
    tied = [source if source in stated else "" for source in tied]
    if (left := len(set(tied) - {""})) == len(stated):
        return tied, []
    note = f"Those who share a recording stay together: {counted(left, 'source')}"
    return tied, [note if left > 1 else f"{note}. To keep only recordings apart, set {GROUP_OPTION} to none"]


def _refuse_ditto(entries: Sequence[Entry], cells: list[str]) -> None:
    """Refuse a column that names each source only once, as merged cells are saved in a CSV file."""
    stated = [
        (entry, cell) for entry, cell in zip(entries, cells, strict=True) if entry.path and entry.sources
    ]
    filled = [cell for _, cell in stated if cell]
    if 1 < len(set(filled)) == len(filled) <= len(stated) / 2 and stated[0][1]:
        raise InputError(
            f"{next(entry for entry, cell in stated if not cell).where}: the empty cell could mean the "
            "source above, or none. Write the source on every row."
        )


def source_spelling(cell: str) -> str:
    """One text for Anna and anna, or for P01 and p-1. It is empty if the cell names no source."""
    if isinstance(cell, Exact) or not cell:
        return cell and f"'{cell}"
    if (number := whole_number(cell)) is not None:
        return str(number)
    text = loose(cell) or cell
    if numbered := _NUMBERED.fullmatch(text):
        return numbered[1] + numbered[2]
    return "" if _UNKNOWN.fullmatch(text) else text


def _width(header: str) -> int:
    role = role_of(header)
    return SOURCES.index(role) if role in SOURCES else 0


def _holds_for_all(header: str, entries: Sequence[Entry]) -> bool:
    """Whether every clip has this person or session. Test clips read alone keep theirs."""
    trains = any(entry.side == "train" for entry in entries)
    kinds = (Role.PERSON, Role.OCCASION)
    return trains and role_of(header) in kinds and all(entry.sources.get(header) for entry in entries)


def _numbers_clips(header: str, entries: Sequence[Entry]) -> bool:
    """Whether a "video id" is only each clip's own name or number, which the next list may use again."""
    if role_of(header) is not Role.RECORDING or not squeezed(header).startswith("vid"):
        return False
    clips = {(entry.side, entry.sources.get(header), entry.path) for entry in entries}
    return max(Counter((side, cell) for side, cell, _ in clips if cell).values()) == 1


def _tied(sources: list[str], others: list[str]) -> list[str]:
    """The sources, with those that share a cell in the other column under one name."""
    pairs = zip(sources, others, strict=True)
    keys = [[key for key in (("source", source), ("other", other)) if key[1]] for source, other in pairs]
    ties = scipy.cluster.hierarchy.DisjointSet(key for row in keys for key in row)
    for row in filter(None, keys):
        ties.merge(row[0], row[-1])
    names: dict[tuple[str, str], str] = {}
    for key in sorted(ties, key=lambda key: key[0] != "source"):
        names.setdefault(ties[key], key[1] if key[0] == "source" else f"({key[1]})")
    return [names[ties[row[0]]] if row else "" for row in keys]


def group_of(path: Path, root: Path, pattern: str | None) -> str:
    """The clip's source: by the user's pattern, else by a benchmark's naming, else the clip itself.

    `pattern` is sought in the clip's name, then in its path from `root`. Its first bracket, or else the
    whole match, is the group.
    """
    if pattern is None:
        match = _UCF101.match(path.name) or _HMDB51.match(path.name)
        return match[1] if match else str(path)
    relative = path.relative_to(root) if path.is_relative_to(root) else path
    try:
        match = re.search(pattern, path.name) or re.search(pattern, relative.as_posix())
    except re.error as error:
        raise InputError(f"The group pattern {pattern!r} is not a regular expression: {error}.") from error
    group = match and next(filter(None, match.groups()), match[0])
    if not group:
        raise InputError(
            f"{path} does not match the group pattern {pattern!r}. Widen it, or rename the clip."
        )
    return group
