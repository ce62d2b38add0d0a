"""What the readers return, and the entries it is built from."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Clip:
    """A video, folder of frames or feature file.

    Attributes:
        path: Its absolute path.
        labels: Its classes, in ascending order. Only in a multi-label set can there be several, or none.
        group: What clips of one source share. A clip that is its own source has its path here.
    """

    path: Path
    labels: tuple[int, ...]
    group: str

    @property
    def label(self) -> int:
        """Its class, or the first of them. -1 if it has none."""
        return self.labels[0] if self.labels else -1


@dataclass(frozen=True)
class LabelledSet:
    """Clips whose labels count from 0 into `classes`."""

    clips: tuple[Clip, ...]
    classes: tuple[str, ...]
    multi_label: bool = False


@dataclass(frozen=True)
class Sides:
    """The clips to train, validate and test on. All have the same classes.

    Attributes:
        understood: Lines that tell the user how the input was read, and what was left out.
    """

    train: LabelledSet
    val: LabelledSet | None = None
    test: LabelledSet | None = None
    understood: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    """A clip as a list or folder states it, before its class has a label.

    Attributes:
        where: The file and line, for messages.
        path: The clip, or None for a row that only names a class.
        number: The class number as written, if there is one.
        name: The class name, if there is one.
        group: The group column's value, if there is one.
    """

    where: str
    path: Path | None
    number: int | None = None
    name: str | None = None
    group: str = ""


def folded(name: str) -> str:
    """One spelling for names that differ only in case, or in how macOS and Windows store accents."""
    return unicodedata.normalize("NFC", name).casefold()


def loose(name: str) -> str:
    """What slips of typing leave unchanged. Single letters keep their case: A and a may be two signs."""
    if name.isdecimal():
        return name.lstrip("0")
    return (
        name
        if len(name) == 1
        else " ".join(folded(unicodedata.normalize("NFKC", name)).split()).rstrip(".\0")
    )
