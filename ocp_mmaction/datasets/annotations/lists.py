"""Reading an annotation list: from its sheets to entries, and to notes on how it was read."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ocp_mmaction.datasets.headers import is_plural, role_of, squeezed
from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import counted, some

from .columns import Choices, LabelColumns, choose_columns
from .cuts import cut_names
from .formats import read_sheets
from .labels import read_flags, read_labels
from .locating import Locator, Wanted, folders_of, has_clip_suffix, widening_search
from .records import Entry, Exact, Label, Listing, Side
from .rows import Column, Sheet
from .segments import Segments
from .sides import names_a_side, read_side_columns, side_in_name, sides_of
from .table import Table, find_table
from .text import SAMPLE_ROWS
from .times import find_times
from .writing import MULTI_LABEL_HEADER, OWN_HEADERS

# A folder that holds lists only, so that the clips lie beside it.
_LISTS_FOLDER = re.compile(r".*(annotations?|annos?|labels?|splits?|lists?|meta|metadata|csvs?)")
_NO_CHOICES = Choices()


def read_list(source: Path, root: Path | None, choices: Choices = _NO_CHOICES) -> Listing:
    """The entries of a list whose paths start from `root`, or by default from its own folder."""
    if re.search(r"_test_split\d$", source.stem) and source.suffix == ".txt":
        raise InputError(
            f"{source} is one class's HMDB51 or J-HMDB split file, whose numbers are not labels. "
            "Use that benchmark's config, or give the folder of videos."
        )
    sheets = read_sheets(source)
    start = root or (source if source.is_dir() else source.parent)
    beside = root is None and bool(_LISTS_FOLDER.fullmatch(squeezed(start.resolve().name)))
    locator = _best_locator(sheets, start, beside)
    used = [sheet for sheet in sheets if _clips_named(sheet, locator)[0]] or sheets[:1]
    sides = sides_of(sheet.name for sheet in used)
    if len(used) > 1 and len(sides) < len(used):
        raise InputError(
            f"{source}: the list could be {' or '.join(repr(sheet.name) for sheet in used)}. Keep one of "
            "them in the file, or name them train, val and test."
        )
    parts = [_read_sheet(source, sheet, sides.get(sheet.name), locator, choices) for sheet in used]
    notes = [note for part in parts for note in part.notes]
    if unused := [repr(sheet.name) for sheet in sheets if sheet not in used]:
        notes.append(f"Left out, as naming no clips: {some(unused, 10)} in {source.name}")
    return replace(parts[0], entries=[entry for part in parts for entry in part.entries], notes=notes)


def _clips_named(sheet: Sheet, locator: Locator) -> tuple[int, int]:
    """How many clips the first rows name, and how many they would if all were found."""
    rows = list(islice(sheet.rows(locator), SAMPLE_ROWS))
    cells = {cell for row in rows for cell in row.cells}
    # Beside a column of files, a row number that happens to name a clip does not count.
    files = {cell for cell in cells if has_clip_suffix(cell) and "://" not in cell}
    has_files = sum(not files.isdisjoint(row.cells) for row in rows) > len(rows) / 2
    clips = [
        cell for cell in (files if has_files else cells) if locator.knows(cell) and not names_a_side(cell)
    ]
    return len(clips), min(len(rows), len(files) + 1) if has_files else len(rows)


def _best_locator(sheets: list[Sheet], root: Path, also_beside: bool) -> Locator:
    """The first locator to find most of the clips, or else the one that finds more than the others."""
    best, most = Locator(root), 0
    for locator in widening_search(root, also_beside, _most_folders(sheets, best)):
        counts = [_clips_named(sheet, locator) for sheet in sheets]
        if any(clips and clips >= rows // 2 for clips, rows in counts):
            return locator
        if (found := sum(clips for clips, _ in counts)) > most:
            best, most = locator, found
    return best


def _most_folders(sheets: list[Sheet], locator: Locator) -> int:
    """How many folders the longest path in the first rows has."""
    rows = [row for sheet in sheets for row in islice(sheet.rows(locator), SAMPLE_ROWS)]
    return max((len(folders_of(cell)) for row in rows for cell in row.cells), default=0)


def _read_sheet(source: Path, sheet: Sheet, side: Side | None, locator: Locator, choices: Choices) -> Listing:
    rows = list(sheet.rows(locator))
    if not rows:
        raise InputError(f"{source} is empty. List one clip a line, as its path and its label.")
    table = find_table(rows, locator, choices.named(), choices.multi_label)
    times = find_times(table.where, table.path, table.others)
    cuts = cut_names(table.path, table.others, times, locator) if times else table.path.cells
    names, timed = cuts or table.path.cells, times.columns if times else []
    folders = [_class_folder(name, locator) for name in names]
    free = [column for column in table.others if column not in timed]
    columns, side_columns, sources = choose_columns(table, free, folders, choices)
    if names == table.path.cells:  # a column of clips names their source only if they are cut from it
        sources = [column for column in sources if column is not table.path or choices.group_column]
    labels = _read_labels(table, columns, folders)
    sides = read_side_columns(side_columns, table.rows) if side_columns else [side] * len(names)

    own_side = side_in_name(source.stem)
    entries = {
        at: Entry(row.where, None, labels[at], sides[at], {c.header or str(c): c.cells[at] for c in sources})
        for at, row in enumerate(table.rows)
        if sides[at] or not side_columns
    }
    left_out = []
    if len(entries) < len(names):
        left_out.append(f"Left out, as on no side: {counted(len(names) - len(entries), 'row')}")
    segments = Segments(table, times, choices.rates) if times and not cuts else None
    if segments:
        entries, untimed = segments.only_timed(entries)
        left_out += untimed
    wanted = {
        at: Wanted(entry.where, names[at], _hints(entry, own_side))
        for at, entry in entries.items()
        if names[at]
    }
    paths = dict(zip(wanted, locator.find_all(list(wanted.values()), _read_hint), strict=True))
    entries = {at: replace(entry, path=paths.get(at)) for at, entry in entries.items()}
    _require_paths(list(entries.values()), table)

    name = f"{source.name}, {sheet.name!r}" if sheet.name else source.name
    folder = _common_folder(list(paths.values()))
    notes = [f"{name}: {'recordings' if segments else 'clips'} from {table.path}, in {folder}"]
    notes.append(f"Labels from {some(columns.used(), 8) or 'the folder of each clip'}")
    if side_columns:
        notes.append(f"Sides from {some(side_columns)}")
    header, unit = [column.header for column in (table.path, *table.others)], None
    if segments:
        entries, unit, how = segments.placed(entries)
        if header not in OWN_HEADERS:
            segments.require_one_origin(entries.values())
        notes.append(how)
        timed = segments.columns
    elif times:
        notes.append(f"The files are taken whole, as already cut at {times}")
    notes += _unused_columns(table, [*columns.used(), *side_columns, *sources, *timed], bool(sources))
    notes += left_out
    if locator.skipped:
        notes.append(f"The paths lead nowhere here, and are read from part {locator.skipped + 1} on")
    if table.titles:
        notes.append(f"Left out, as titles: {some([repr(' '.join(row.filled())) for row in table.titles])}")
    return Listing(
        source,
        locator.root,
        list(entries.values()),
        notes,
        plural=any(is_plural(column.header) for column in (columns.label, columns.name) if column),
        multi_label=header == MULTI_LABEL_HEADER,
        one_side=own_side is not None or header in OWN_HEADERS,
        unit=unit,
    )


def _unused_columns(table: Table, used: Sequence[Column], has_sources: bool) -> list[str]:
    unused = [column for column in table.others if column not in used]
    notes = [f"Columns left out: {some(unused, 20)}"] if unused else []
    if not has_sources and any(map(_could_name_sources, unused)):
        notes.append("If one of them names the person or recording, give it as --group-column")
    return notes


def _could_name_sources(column: Column) -> bool:
    return role_of(column.header) is None and 2 < len(column.values()) <= len(column.cells) / 2


def _class_folder(name: str, locator: Locator) -> str:
    """The name of the clip's folder, or of the one above if that is a side's."""
    parts = folders_of(name)
    if not parts and len(matches := locator.matches(name)) == 1:
        parts = matches[0].parent.parts[len(locator.root.parts) :]
    return next((part for part in reversed(parts) if not names_a_side(part)), parts[-1] if parts else "")


def _read_labels(table: Table, columns: LabelColumns, folders: Sequence[str]) -> list[tuple[Label, ...]]:
    if columns.flags:
        return read_flags(table.rows, columns.flags)
    if columns.used():
        return read_labels(table.rows, columns.label, columns.name)
    return [(Label(name=Exact(folder)),) if folder else () for folder in folders]


def _hints(entry: Entry, own_side: Side | None) -> tuple[str, ...]:
    label = (entry.labels[0].name or str(entry.labels[0].number)) if entry.labels else ""
    return tuple(map(_read_hint, [entry.side or own_side or "", label, *entry.sources.values()]))


@lru_cache(maxsize=4096)
def _read_hint(folder: str) -> str:
    return sides_of([folder]).get(folder) or squeezed(folder)


def _require_paths(entries: list[Entry], table: Table) -> None:
    """Only a row that gives a class its number and name, and says nothing else, may lack its clip."""
    for entry in entries:
        names_class = entry.labels and all(None not in label for label in entry.labels)
        if entry.path is None and (not names_class or any(entry.sources.values())):
            raise InputError(f"{entry.where}: there is no path. Fill it in, or remove the line.")
    if not any(entry.path for entry in entries):
        raise InputError(f"{table.where}: every clip is marked as unused. Write train, val or test.")


def _common_folder(paths: list[Path]) -> Path:
    return Path(os.path.commonpath({path.parent for path in paths}))
