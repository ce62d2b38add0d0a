"""The official splits of UCF101, HMDB51 and J-HMDB."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries

from .classes import Classes
from .lists import read_list
from .locating import Locator, Wanted
from .records import Entry, Label, LabelledSet
from .sets import build_set
from .text import read_text

_Split = tuple[list[Entry], list[Entry], list[str]]  # training entries, test entries, class names


def read_split(
    layout: Literal["ucf101", "hmdb51"], root_videos: Path | str, annotations: Path | str, split: int
) -> tuple[LabelledSet, LabelledSet]:
    """Read the (training, test) sets of an official split.

    Args:
        layout: "ucf101" for classInd.txt, trainlist01.txt and testlist01.txt; "hmdb51", which J-HMDB shares,
            for one <class>_test_split1.txt a class.
        root_videos: The folder with one folder of clips per class.
        annotations: The folder of those lists.
        split: Which split, from 1.
    """
    readers = {"ucf101": _read_ucf101, "hmdb51": _read_hmdb51}
    if layout not in readers:
        raise InputError(f"The layout is {layout!r}. Choose 'ucf101' or 'hmdb51' (which J-HMDB shares).")
    if not isinstance(split, int) or split < 1:
        raise InputError(f"The split is {split!r}. The official ones are 1, 2 and 3.")
    root = Path(root_videos).absolute()
    train, test, names = readers[layout](root, Path(annotations), split)
    classes = Classes(train, test, names, None, complete=True)
    return build_set(train, classes, root), build_set(test, classes, root)


def _read_ucf101(root: Path, annotations: Path, split: int) -> _Split:
    names: dict[int, str] = {}
    for where, line in _lines(annotations / "classInd.txt"):
        number, *name = line.split(maxsplit=1)
        if not name or not number.isdecimal() or int(number) in names:
            raise InputError(f"{where}: {line!r} is not a new number and a name. Restore the official file.")
        names[int(number)] = name[0]

    def named(entry: Entry) -> Entry:
        if len(entry.labels) != 1:
            raise InputError(f"{entry.where}: a clip needs exactly one label. Restore the official lists.")
        number = entry.labels[0].number
        if number is None:
            return entry
        if number not in names:
            raise InputError(
                f"{entry.where}: the label {number} is out of range: classInd.txt has no such class. "
                "Correct it, or restore the official lists."
            )
        return replace(entry, labels=(Label(number, names[number]),))

    train, test = (
        [named(entry) for entry in read_list(annotations / f"{side}list{split:02}.txt", root).entries]
        for side in ("train", "test")
    )
    return train, test, [names[number] for number in sorted(names)]


def _read_hmdb51(root: Path, annotations: Path, split: int) -> _Split:
    ending = f"_test_split{split}.txt"
    # A class with a file for any split must have one for this split, or the later classes would shift.
    matches = (re.fullmatch(r"(.+)_test_split\d+\.txt", path.name) for path in visible_entries(annotations))
    names = sorted({match[1] for match in matches if match})
    listed = []
    for name in names:
        for where, line in _lines(annotations / f"{name}{ending}"):
            *video, side = line.rsplit(maxsplit=1)
            if not video or side not in ("0", "1", "2"):
                raise InputError(
                    f"{where}: {line!r} is not a video and 1 (training), 2 (test) or 0 (unused). "
                    "Restore the official file."
                )
            if side != "0":
                listed.append((where, name, video[0], side))
    paths = Locator(root).find_all([Wanted(where, f"{name}/{video}") for where, name, video, _ in listed])
    sides: dict[str, list[Entry]] = {"1": [], "2": []}
    for (where, name, _, side), path in zip(listed, paths, strict=True):
        sides[side].append(Entry(where, path, (Label(name=name),)))
    if not all(sides.values()):
        raise InputError(
            f"{annotations} has no <class>{ending} files that list training and test clips. "
            "Put the official split files there, and choose split 1, 2 or 3."
        )
    return sides["1"], sides["2"], names


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()
