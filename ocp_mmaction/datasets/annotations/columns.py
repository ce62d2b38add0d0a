"""Choosing which of a table's columns hold the label, the side and the source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ocp_mmaction.datasets.headers import (
    LABELS,
    SOURCES,
    Role,
    could_name_a_class,
    names_an_identity,
    role_of,
    squeezed,
)
from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import some

from .labels import flag_of, is_numbered, no_label
from .notes import GROUP_OPTION, LABEL_OPTION
from .records import loose
from .rows import Column, pair_off
from .segments import Rates
from .sides import side_columns
from .table import Table

FOLDER, NO_COLUMN = "folder", "none"
_FEWEST_IDENTITIES = 4  # fewer are more likely to be places or devices


@dataclass(frozen=True)
class Choices:
    """What the user has said about a list.

    Attributes:
        label_column: A header, a column's number from 1, several with commas between, or "folder".
        group_column: A header, a column's number, or "none".
        multi_label: Whether clips are known to have several labels.
        rates: For a list of segments.
    """

    label_column: str | None = None
    group_column: str | None = None
    multi_label: bool = False
    rates: Rates = field(default_factory=Rates)

    def named(self) -> list[str]:
        """The columns that are named."""
        return [name for name in (self.label_column, self.group_column) if name]


@dataclass(frozen=True)
class LabelColumns:
    """Where the labels are. With none of these, each clip's folder is its class.

    Attributes:
        label: Numbers or names.
        name: Names, even those made of digits.
        flags: One column of 0 and 1 for each class.
    """

    label: Column | None = None
    name: Column | None = None
    flags: list[Column] = field(default_factory=list)

    def used(self) -> list[Column]:
        """All of them."""
        return [column for column in (self.label, self.name, *self.flags) if column]


def choose_columns(
    table: Table, free: list[Column], folders: Sequence[str], choices: Choices
) -> tuple[LabelColumns, list[Column], list[Column]]:
    """The columns of labels, of sides, and that could name the source.

    Args:
        table: The table.
        free: Its columns that have no other use.
        folders: The name of each clip's folder.
        choices: What the user has said.
    """
    labels = _named_labels(table, choices.label_column) if choices.label_column else None
    sources = _named_source(table, choices.group_column) if choices.group_column else None
    free = _without(free, [*(labels.used() if labels else []), *(sources or [])])
    sides = side_columns([c for c in free if role_of(c.header) not in (Role.LABEL, Role.NAME)], table.where)
    headed = [column for column in free if role_of(column.header) in (Role.LABEL, Role.NAME)]
    if labels is None and headed and not any(column.values() for column in headed):
        raise no_label(table.rows[0].where)
    free = [column for column in _without(free, sides) if column.values()]
    labels = labels or _headed_labels(free, table.where) or _unheaded_labels(table, free, folders)
    if sources is None:
        free = _without(free, labels.used())
        sources = [column for column in (*free, table.path) if role_of(column.header) in SOURCES]
        if not any(_could_be_labels(column) for column in _without(sources, [table.path])):
            classes = list(zip(*(column.cells for column in labels.used()), strict=True))
            sources += _identity(free, classes or folders)
    return labels, sides, sources


def _identity(free: list[Column], classes: Sequence[object]) -> list[Column]:
    """The column of names or ids, if there is one, that several clips share and a class has several of."""
    found = [
        column
        for column in free
        if names_an_identity(column.header)
        and _FEWEST_IDENTITIES <= len(column.values()) <= len(column.cells) / 2
        and len(set(zip(classes, column.cells, strict=True))) >= 2 * len(set(classes))
    ]
    return sorted(found, key=lambda column: len(column.values()))[-1:]


def _without(columns: Sequence[Column], used: Sequence[Column]) -> list[Column]:
    positions = {column.position for column in used}
    return [column for column in columns if column.position not in positions]


def _find(table: Table, name: str) -> Column | None:
    columns = [*table.others, table.path]
    for spelling in (str, squeezed):
        for column in columns:
            if column.header and spelling(column.header) == spelling(name):
                return column
    return next((column for column in columns if str(column.position + 1) == name.strip()), None)


def _no_such_column(table: Table, name: str, option: str, word: str) -> InputError:
    return InputError(
        f"{table.where}: there is no column {name!r}. Set {option} to one of "
        f"{some(table.others, 20)}, or to {word!r}."
    )


def _named_labels(table: Table, name: str) -> LabelColumns:
    if column := _find(table, name):
        return LabelColumns(name=column) if role_of(column.header) is Role.NAME else LabelColumns(column)
    if squeezed(name) == FOLDER:
        return LabelColumns()
    flags = [_find(table, part) for part in name.split(",")]
    if not all(flags):
        raise _no_such_column(table, name, LABEL_OPTION, FOLDER)
    return LabelColumns(flags=list(filter(None, flags)))


def _named_source(table: Table, name: str) -> list[Column]:
    if column := _find(table, name):
        return [column]
    if squeezed(name) != NO_COLUMN:
        raise _no_such_column(table, name, GROUP_OPTION, NO_COLUMN)
    return []


def _ambiguous(where: str, options: Sequence[object]) -> InputError:
    return InputError(
        f"{where}: the label could be {' or '.join(map(str, options))}. Choose with {LABEL_OPTION}."
    )


def _headed_labels(free: list[Column], where: str) -> LabelColumns | None:
    """The columns that a usual word heads. Several must agree, as class_id and class do."""
    found = [column for column in free if role_of(column.header) in LABELS]
    if any(squeezed(column.header).startswith(("label", "class", "target")) for column in found):
        found = [column for column in found if role_of(column.header) is not Role.TOPIC]
    elif len(_flag_columns(free)) > 1:  # classes may be called "move" or "sign"
        found = _without(found, _flag_columns(free))
    if not found:
        return None
    names = [column for column in found if role_of(column.header) is Role.NAME]
    numbers = [column for column in _without(found, names) if is_numbered(column.cells)]
    words = _without(found, [*names, *numbers])
    if len(found) == 1 or (len(found) == 2 and len(names) == 1):
        return LabelColumns(next(iter(numbers + words), None), next(iter(names), None))
    spelt = [[loose(cell) for cell in column.cells] for column in found]
    alike = all(pair_off(spelt[0], other) for other in spelt[1:])
    if not alike or (len(words) > 1 and not _could_be_labels(words[0])):
        raise _ambiguous(where, found)
    if numbers or names:
        return LabelColumns(next(iter(numbers), None), next(iter(names + words), None))
    return LabelColumns(words[0])


def _flag_columns(free: list[Column]) -> list[Column]:
    """The headed columns that say yes or no in nearly every row, and yes in some."""
    return [
        column
        for column in free
        if column.header
        and could_name_a_class(column.header)
        and any(map(flag_of, column.values()))
        and sum(flag_of(cell) is not None for cell in column.cells) >= 0.9 * len(column.cells)
    ]


def _unheaded_labels(table: Table, free: list[Column], folders: Sequence[str]) -> LabelColumns:
    """Where no usual word heads the labels: columns of flags, the one column that is left, or the folders."""
    unknown = [column for column in free if role_of(column.header) is None]
    flags = _flag_columns(free)
    if len(flags) > 1:
        if rivals := [column for column in _without(unknown, flags) if _could_be_labels(column)]:
            raise _ambiguous(table.where, [*rivals, f"one class in each of {some(flags)} (list them all)"])
        return LabelColumns(flags=flags)
    if len(table.others) == 1 and unknown:
        return LabelColumns(unknown[0])
    options = [column for column in unknown if _could_be_labels(column) or not table.path.header]
    has_folders = all(folders) and len(set(folders)) > 1
    if len(options) == 1 and (
        not has_folders or not options[0].header or pair_off(options[0].cells, folders)
    ):
        return LabelColumns(options[0])
    if options:
        raise _ambiguous(table.where, [*options, *([f"each clip's {FOLDER!r}"] if has_folders else [])])
    if free and not all(folders):
        raise InputError(
            f"{table.where}: no column is headed 'label', and the clips are not in a folder for each class. "
            f"Add the labels, or choose among {some(free, 20)} with {LABEL_OPTION}."
        )
    return LabelColumns()


def _could_be_labels(column: Column) -> bool:
    """Whether clips share its values, and not all the same one."""
    return 1 < len(set(column.cells)) < len(column.cells)
