"""What the readers return, and the entries it is built from."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Clip:
    """A video, folder of frames or feature file, by absolute path. Clips of one source share a group."""

    path: Path
    label: int
    group: str


@dataclass(frozen=True)
class LabelledSet:
    """Clips whose labels count from 0 into `classes`."""

    clips: tuple[Clip, ...]
    classes: tuple[str, ...]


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
