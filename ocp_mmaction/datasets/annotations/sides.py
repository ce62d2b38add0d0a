"""Telling training, validation and test clips apart, by a column or by their folders."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import get_args

from ocp_mmaction.datasets.headers import Role, role_of, squeezed
from ocp_mmaction.errors import InputError

from .labels import flag_of
from .records import Exact, Listing, Side
from .rows import Column, Row

SIDES: tuple[Side, ...] = get_args(Side)
SIDE_NAMES: dict[Side, str] = {"train": "training", "val": "validation", "test": "test"}

_FILLER = (
    r"(\d|is|in|used?|for|set|split|subset|data|daten|list|videos?|clips?|feat(ure)?s?|(raw)?frames|files"
    r"|集)*"
)
_WORDS = {
    "train": "train|trainings?|trn|trainval|learn|learning|entrainement|apprentissage|entrenamiento|treino"
    "|treinamento|addestramento|训练",
    "val": "val|valid|validate|validation|dev|devel|development|validierungs?|validacion|validacao"
    "|validazione|验证",
    "test": "(public|private)?test|testing|tst|holdout|heldout|prueba|teste|测试",
    "eval": "eval|evaluate|evaluation",
}
_SHORT = {"tr": "train", "va": "val", "te": "test", "ts": "test"}
_PATTERNS = {kind: re.compile(f"{_FILLER}({words}){_FILLER}") for kind, words in _WORDS.items()}
_UNUSED = re.compile("unused|excluded?|ignored?|skip(ped)?|discard(ed)?|none")
_MAX_CODED_SIDES = 3


@lru_cache(maxsize=4096)
def _kind(name: str) -> str | None:
    return next((kind for kind, words in _PATTERNS.items() if words.fullmatch(squeezed(name))), None)


def names_a_side(name: str) -> bool:
    """Whether this is a usual name of a side, such as "Training set", "dev" or "test_videos"."""
    return not isinstance(name, Exact) and _kind(name) is not None


def _kind_within(name: str) -> str | None:
    """The one side that a name has among its words, as asl_train and testUnseen do."""
    kinds = set(map(_kind, re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name))) - {None}
    return kinds.pop() if len(kinds) == 1 else _kind(name) or _SHORT.get(name.lower())


def side_in_name(name: str) -> Side | None:
    """The side that a list is named after, as train.csv and kinetics400_val_list.txt are."""
    kind = _kind_within(name)
    return sides_of([kind])[kind] if kind else None


def sides_of(names: Iterable[str]) -> dict[str, Side]:
    """The side of each name that has one. "eval" is the test side, unless another name is.

    A class may be "training dog". So other words count only if every name has a side, and they differ.
    """
    names = [name for name in names if not _UNUSED.fullmatch(squeezed(name))]
    kinds = {name: _kind_within(name) for name in names}
    if not (all(kinds.values()) and {"train"} < set(kinds.values())):
        kinds = {name: _kind(name) for name in names}
    meanings: dict[str | None, Side] = {side: side for side in SIDES}
    meanings["eval"] = "val" if "test" in kinds.values() else "test"
    return {name: meanings[kind] for name, kind in kinds.items() if kind}


def with_folder_sides(listing: Listing) -> Listing:
    """Give a list without sides those of its clips' folders, if these are for training and another side."""
    folders = [entry.path.parent for entry in listing.entries if entry.path and entry.side is None]
    if listing.one_side or len(folders) < len(listing.entries):
        return listing
    paths = {folder.parts for folder in folders}
    top = len(Path(os.path.commonpath(set(folders))).parts)
    # The sides may lie at one depth, under names that only show it together.
    levels = [{parts[at] for parts in paths} for at in range(top, min(map(len, paths)))]
    sided = {name for level in levels for name in sides_of(level)}
    names = [
        next((name for name in reversed(folder.parts[top:]) if name in sided or names_a_side(name)), "")
        for folder in folders
    ]
    meanings = sides_of(set(names))
    if not all(name in meanings for name in names) or not {"train"} < set(meanings.values()):
        return listing
    entries = [
        replace(entry, side=meanings[name]) for entry, name in zip(listing.entries, names, strict=True)
    ]
    return replace(listing, entries=entries, notes=[*listing.notes, folder_note(meanings)])


def folder_note(meanings: dict[str, Side]) -> str:
    """The line that names the folders of the sides."""
    return (
        f"Sides from the folders {', '.join(sorted(meanings, key=lambda n: (SIDES.index(meanings[n]), n)))}"
    )


def side_columns(columns: Sequence[Column], where: str) -> list[Column]:
    """The column that names each row's side, or else those that flag it, such as is_train."""
    named = [column for column in columns if _names_sides(column, where)]
    named = [column for column in named if role_of(column.header) is Role.SPLIT] or named
    if len({tuple(map(_kind, column.cells)) for column in named}) > 1:
        raise InputError(
            f"{where}: the side could be {' or '.join(map(str, named))}. Head the right one 'split', and "
            "no other."
        )
    return named[:1] or [column for column in columns if _flags_a_side(column)]


def read_side_columns(columns: Sequence[Column], rows: Sequence[Row]) -> list[Side | None]:
    """Each row's side, or None for one that is marked as on no side."""
    if _flags_a_side(columns[0]):
        return _flagged_sides(columns, rows)
    meanings = sides_of(columns[0].values())
    for row, cell in zip(rows, columns[0].cells, strict=True):
        if cell not in meanings and not _UNUSED.fullmatch(squeezed(cell)):
            raise InputError(
                f"{row.where}: {cell!r} under {columns[0]} is not a side. Write train, val, test or unused."
            )
    return [meanings.get(cell) for cell in columns[0].cells]


def _names_sides(column: Column, where: str) -> bool:
    values, role = column.values(), role_of(column.header)
    if role is Role.SPLIT and values and all(map(str.isdecimal, values)):
        if 1 < len(values) <= _MAX_CODED_SIDES:
            raise InputError(
                f"{where}: the numbers under {column} could be sides or folds. Write train, val and test "
                "in their place, or head the column 'fold' to leave it out."
            )
        return False
    if role is Role.SPLIT:
        return bool(values)
    sides = sides_of(value for value in values if not isinstance(value, Exact))
    count = sum(cell in sides for cell in column.cells)
    if len(set(sides.values())) > 1:
        return count > len(column.cells) / 2
    return role is None and count == len(column.cells)


def _flags_a_side(column: Column) -> bool:
    return names_a_side(column.header) and all(flag_of(value) is not None for value in column.values())


def _flagged_sides(columns: Sequence[Column], rows: Sequence[Row]) -> list[Side | None]:
    meanings = sides_of(column.header for column in columns)
    unflagged: list[Side] = [side for side in SIDES if side != "val" and side not in meanings.values()]
    sides: list[Side | None] = []
    for row in rows:
        flagged = {meanings[column.header] for column in columns if flag_of(row.cell(column.position))}
        if len(flagged) > 1:
            raise InputError(f"{row.where}: the clip is marked as {' and '.join(sorted(flagged))}. Keep one.")
        sides.append(next(iter([*flagged, *unflagged]), None))
    return sides
