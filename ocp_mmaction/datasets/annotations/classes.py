"""Settling the classes and their order, so that no class is ever shifted.

A numbered class without a name is named by its number as written. A model trained on labels 1, 2, 3 thus has
the classes "1", "2", "3", and a later list finds them by name, whichever of them it lacks.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ocp_mmaction.errors import InputError

from .records import Entry, loose

MAX_CLASSES = 100_000


class _Use(NamedTuple):
    """One label of one entry, with the name of the clip's folder."""

    where: str
    folder: str | None
    number: int | None
    name: str | None


def _uses(entries: list[Entry]) -> list[_Use]:
    return [
        _Use(entry.where, entry.path.parent.name if entry.path else None, *label)
        for entry in entries
        for label in entry.labels
    ]


class Classes:
    """The class names of one or two lists, and the label of each of their entries.

    Args:
        training: The entries that define the classes, unless `known` does.
        others: Further entries on the same numbering.
        known: Class names to map onto.
        count: The number of classes that the model has.
        complete: No other list is going to be read separately and expected to agree with these.
    """

    def __init__(
        self,
        training: list[Entry],
        others: list[Entry],
        known: Sequence[str] | None,
        count: int | None,
        complete: bool,
    ) -> None:
        train, test = _uses(training), _uses(others)
        numbered = [entry for entry in train + test if entry.number is not None]
        if known is not None:
            self._set_names([str(name) for name in known])
            self._by_number = self._match_numbers(numbered, by_position=True)
        elif train[0].number is not None:
            numbers = _class_numbers(train if count is None else numbered, count, complete)
            folders = _folder_names(numbered) or _folder_names(train)
            names = _stated_names(numbered) or (folders if len(folders) > 1 else {})
            self._set_names([names.get(number, str(number)) for number in numbers])
            self._by_number = {number: label for label, number in enumerate(numbers)}
        else:
            self._set_names(_sorted_names(train if count is None else train + test))
            self._by_number = self._match_numbers(numbered, by_position=False)
        if count is not None and count != len(self.names):
            raise InputError(
                f"{train[0].where}: there are {len(self.names)} classes ({self.preview()}), but num_classes "
                f"is {count}. Correct num_classes, or set `classes` to all the names in order."
            )

    def labels(self, entry: Entry) -> set[int]:
        """The positions of the entry's classes in `names`."""
        labels = set()
        for number, name in entry.labels:
            label = self._by_number.get(number or 0) if name is None else self._find(name)
            if label is None:
                raise InputError(
                    f"{entry.where}: the label {name or number!r} is not among the classes of the model or "
                    f"training set ({self.preview()}). Correct it, or leave the clip out."
                )
            labels.add(label)
        return labels

    def preview(self) -> str:
        """The names, or the first few and the last."""
        return ", ".join(self.names if len(self.names) <= 8 else [*self.names[:6], "...", self.names[-1]])

    def _set_names(self, names: list[str]) -> None:
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise InputError(f"Two classes are named {repeated[0]!r}. Give each its own name.")
        self.names = tuple(map(str, names))
        self._exact = {name: label for label, name in enumerate(names)}
        self._loose = {loose(name): label for label, name in enumerate(names)}

    def _find(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._loose.get(loose(name))

    def _match_numbers(self, numbered: list[_Use], by_position: bool) -> dict[int, int]:
        """Map numbers onto names from elsewhere: by the clips' folders, as names, or else by position."""
        unnamed = [entry for entry in numbered if entry.name is None]
        written = {entry.number: str(entry.number) for entry in unnamed if entry.number is not None}
        for names in (_folder_names(unnamed), written):
            found = {
                number: label for number, name in names.items() if (label := self._find(name)) is not None
            }
            if len(found) == len(written):
                return found
        if not by_position or all(name.isdecimal() for name in self.names):
            return found
        return {number: label for label, number in enumerate(_numbering(unnamed, len(self.names), False))}


def _sorted_names(entries: list[_Use]) -> list[str]:
    """Each class once, in its commonest spelling."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(entry.name for entry in entries if entry.name is not None).most_common():
        spellings.setdefault(loose(name), name)
    names = list(spellings.values())
    return sorted(names, key=int) if all(name.isdecimal() for name in names) else sorted(names)


def _class_numbers(entries: list[_Use], count: int | None, complete: bool) -> Sequence[int]:
    """The written number of each class, in order."""
    if count is not None:
        return _numbering(entries, count, complete)
    used = sorted({entry.number for entry in entries if entry.number is not None})
    if complete or used[0] > 0:
        return used
    return _numbering(entries, min(used[-1] + 1, MAX_CLASSES), complete)  # another list may fill the gaps


def _numbering(entries: list[_Use], count: int, complete: bool) -> range:
    """0 to count - 1, or 1 to count, as the labels show."""
    used = {entry.number for entry in entries}
    first = 1 if count in used and 0 not in used else 0
    numbers = range(first, first + count)
    for entry in entries:
        if entry.number not in numbers:
            raise InputError(
                f"{entry.where}: the label {entry.number} is out of range: {count} classes run from 0 to "
                f"{count - 1}, or from 1 to {count}. Correct the label or the number of classes."
            )
    if first not in used and count not in used and not complete:
        raise InputError(
            f"{entries[0].where}: the list has neither label 0 nor label {count}, so it could count from 0 "
            "or from 1. Label it with class names, or set `classes` to all the numbers in order, as in a "
            f"dataset's metainfo=dict(classes=list(range({count})))."
        )
    return numbers


def _stated_names(entries: list[_Use]) -> dict[int, str]:
    """The names that a list gives beside its numbers."""
    first: dict[int | str, _Use] = {}
    names: dict[int, str] = {}
    for entry in entries:
        if entry.number is None or entry.name is None:
            continue
        for other in (first.setdefault(entry.number, entry), first.setdefault(entry.name, entry)):
            if other.number != entry.number or loose(other.name or "") != loose(entry.name):
                raise InputError(
                    f"{entry.where}: class {entry.number} is {entry.name!r}, but at {other.where} class "
                    f"{other.number} is {other.name!r}. Make them agree, or remove one of the two columns."
                )
        names.setdefault(entry.number, entry.name)
    return names


def _folder_names(entries: list[_Use]) -> dict[int, str]:
    """The name of each number's folder, if numbers and folders pair off exactly, as in Archery/a.avi 3."""
    pairs = {(e.number, e.folder) for e in entries if e.folder is not None and e.number is not None}
    names = dict(pairs)
    paired = len(pairs) == len(names) == len(set(names.values()))
    # A folder called 1 must not pass for the class that a list calls 1.
    return names if paired and not any(name.isdecimal() for name in names.values()) else {}
