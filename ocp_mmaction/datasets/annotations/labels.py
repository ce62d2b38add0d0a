"""From the cells of a list to each clip's labels, be they one or several."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import zip_longest

from ocp_mmaction.datasets.headers import is_plural
from ocp_mmaction.errors import InputError

from .records import Exact, Label, Listing, loose
from .rows import Column, Row

_INTEGER = re.compile(r"\+?\d{1,18}([.,]0+)?|\d(\.\d+)?[eE]\+0\d")  # 3, or as tools write it: 3.0, 3.0e+00
_NUMERIC = re.compile(r"[-+\u2212]?[\d.,]*\d([eE][-+]?\d+)?")
_NUMBERS = re.compile(r"\d+(\s*[;|,\s]\s*\d+)*[;|]?")
_NO_LABEL = re.compile(r"-|\?|#?n/?a|nan|null|<na>|#[\w/]+[!?]", re.IGNORECASE)  # last: #REF! and its kin
_ARRAY = re.compile(r"\[[^\[\]]*\]|\[\".*\"\]|\{[^{}]*\}")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_FLAGS = {
    **dict.fromkeys((1, "true", "yes", "y", "x", "wahr", "vrai"), True),
    **dict.fromkeys((0, "false", "no", "n", "", "falsch", "faux"), False),
}


def whole_number(text: str) -> int | None:
    """The whole number that the text is, if it is one."""
    if _INTEGER.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return int(number)
    return None


@lru_cache(maxsize=256)
def flag_of(cell: str) -> bool | None:
    """Whether the cell says yes or no, or None if it says something else."""
    number = whole_number(cell)
    return _FLAGS.get(cell.lower() if number is None else number)


def is_numbered(cells: Sequence[str]) -> bool:
    """Whether the cells hold class numbers rather than names."""
    kinds = Counter(bool(_NUMERIC.fullmatch(item)) for items in _items(cells) for item in items)
    return kinds[True] >= kinds[False]


def read_labels(rows: Sequence[Row], label: Column | None, name: Column | None) -> list[tuple[Label, ...]]:
    """Each row's labels, from a column of numbers or names, a column of names only, or both.

    Names that one cell joins, as in "hop;sit", stay joined until `split_names` has seen every list.
    """
    names = [[cell] if cell else [] for cell in name.cells] if name else [[] for _ in rows]
    if name and is_plural(name.header):
        names = _arrays(name.cells) or names
    else:
        names = [[Exact(each) for each in row] for row in names]
    if label and not name and label.values() == {"-1", "1"}:  # as support vector machines label two classes
        return [(Label(name=Exact(cell)),) if cell else () for cell in label.cells]
    if label is None or (name and not is_numbered(label.cells)):
        return [tuple(Label(name=each) for each in row) for row in names]
    numbered, items = is_numbered(label.cells), _items(label.cells)
    if numbered and name is None:
        items = _without_one_hot(items)
    stated = zip(rows, items, names, strict=True)
    return [_labels(row.where, own_items, own_names, numbered) for row, own_items, own_names in stated]


def read_flags(rows: Sequence[Row], columns: Sequence[Column]) -> list[tuple[Label, ...]]:
    """Each row's labels, from one column of 0 and 1 for each class."""
    for column in columns:
        for row, cell in zip(rows, column.cells, strict=True):
            if flag_of(cell) is None:
                raise InputError(f"{row.where}: {cell!r} under the class {column} is not 0 or 1. Correct it.")
    classes = {column.position: Label(name=Exact(column.header)) for column in columns}
    return [tuple(label for at, label in classes.items() if flag_of(row.cell(at))) for row in rows]


def _items(cells: Sequence[str]) -> list[list[str]]:
    """The items of each cell: those of an array, each of several numbers, or else the cell itself."""
    if arrays := _arrays(cells):
        return arrays
    filled = set(cells) - {""}
    if all(map(_NUMBERS.fullmatch, filled)) and not all(map(_INTEGER.fullmatch, filled)):
        return [re.findall(r"\d+", cell) for cell in cells]
    return [[cell] if cell else [] for cell in cells]


def _arrays(cells: Sequence[str]) -> list[list[str]] | None:
    """The cells' items, if they are arrays as JSON, Python or NumPy write them, or some are."""
    arrays = {cell: _array(cell) for cell in set(cells) if _ARRAY.fullmatch(cell)}
    # "[unclear]" among other names is a name.
    if not any(re.search(r"[\"',]|^.[\d\s.]*.$", cell) for cell in arrays) and set(cells) - {"", *arrays}:
        return None
    return [arrays.get(cell, [cell] if cell else []) for cell in cells]


def _array(cell: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        return [Exact(item) for item in json.loads(cell)]
    inside = cell[1:-1]
    items = [single or double for single, double in _QUOTED.findall(inside)]
    items = items or re.split(r"[,;]|(?<=\d)\.?(?:\s+(?=\d)|\s*$)", inside)  # NumPy writes [0. 1.]
    return [Exact(item.strip()) for item in items if item.strip()]


def _without_one_hot(items: list[list[str]]) -> list[list[str]]:
    """Rows of 0 and 1, all of one length, as the positions of their ones."""
    if not is_one_hot(items):
        return items
    return [[str(position) for position, item in enumerate(row) if flag_of(item)] for row in items]


def is_one_hot(items: Sequence[Sequence[str]]) -> bool:
    """Whether every row has a 0 or 1 for each class."""
    same_length = len(set(map(len, items))) == 1 and len(items[0]) > 1
    return same_length and all(flag_of(item) is not None for row in items for item in row)


def _labels(where: str, items: list[str], names: list[str], numbered: bool) -> tuple[Label, ...]:
    if len(items) > 1 and len(names) == 1:
        names = [Exact(part.strip()) for part in re.split("[;|,]", names[0])]
    if names and len(names) != len(items):
        raise InputError(f"{where}: the class numbers {items} do not fit the names {names}. Correct them.")
    return tuple(_label(where, item, name, numbered) for item, name in zip_longest(items, names))


def _label(where: str, text: str, name: str | None, numbered: bool) -> Label:
    if _NO_LABEL.fullmatch(text):
        raise no_label(where)
    if not numbered and not _NUMERIC.fullmatch(text):
        return Label(name=text)
    if numbered and (number := whole_number(text)) is not None:
        return Label(number, name and Exact(name))
    raise InputError(
        f"{where}: the label {text!r} does not fit. Labels are all whole numbers from 0 or 1, or all "
        "names. Correct it or, if it is a name, head its column class_name."
    )


def no_label(where: str) -> InputError:
    """The error for a clip that lacks its label."""
    return InputError(f"{where}: the clip has no label. Add one, or remove the line.")


def split_names(listings: list[Listing], known: Sequence[str] | None) -> list[Listing]:
    """The listings with each joined name, such as "hop;sit", as its parts. Known classes stay whole."""
    labels = {label for listing in listings for entry in listing.entries for label in entry.labels}
    whole = {loose(str(name)) for name in known or ()}
    whole |= {loose(name) for listing in listings for name in _exact_names(listing)}
    joined = {name for _, name in labels if name is not None and loose(name) not in whole}
    plural = any(listing.plural for listing in listings)
    parts = {name: [name] for name in joined}
    for separator in ";|,+ ":
        pieces = {piece for each in parts.values() for piece in each}
        if _separates(separator, {loose(piece) for piece in pieces}, whole, plural):
            parts = {name: _split(each, separator) for name, each in parts.items()}
    several = {Label(name=name): each for name, each in parts.items() if each != [name]}
    if not several:
        return listings

    def split(labels: tuple[Label, ...]) -> tuple[Label, ...]:
        return tuple(
            part
            for label in labels
            for part in ([Label(name=name) for name in several[label]] if label in several else [label])
        )

    return [
        replace(listing, entries=[replace(entry, labels=split(entry.labels)) for entry in listing.entries])
        for listing in listings
    ]


def _exact_names(listing: Listing) -> set[str]:
    return {name for entry in listing.entries for _, name in entry.labels if isinstance(name, Exact)}


def _split(texts: Sequence[str], separator: str) -> list[str]:
    return [part.strip() for text in texts for part in text.split(separator) if part.strip()]


def _separates(separator: str, texts: set[str], whole: set[str], plural: bool) -> bool:
    """Whether the character joins labels in these texts, rather than being part of a class name.

    The likelier it is within a name, the more it takes. "sit, then stand" is one class even beside "sit",
    since "then stand" is none.
    """
    parts = [{loose(part) for part in _split([text], separator)} for text in texts]
    joined = [each for text, each in zip(texts, parts, strict=True) if separator in text]
    alone = whole | {text for text in texts if separator not in text}
    uses = Counter(part for each in [*parts, whole] for part in each)
    recurring = {part for part, count in uses.items() if count > 1}
    if separator in ";|":
        return any(len([part for part in each if re.search(r"\w", part)]) > 1 for each in joined)
    if separator == " ":
        return plural and all(each <= recurring for each in joined) and any(each <= alone for each in joined)
    like_prose = not plural and (separator == "+" or any(", " in text for text in texts))
    return any(len(each) > 1 and each <= (alone if like_prose else recurring) for each in joined)
