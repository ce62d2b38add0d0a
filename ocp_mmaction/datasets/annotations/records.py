"""What the readers return, and the entries it is built from."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from ocp_mmaction.wording import counted

Side = Literal["train", "val", "test"]
Unit = Literal["seconds", "steps"]


class Span(NamedTuple):
    """A stretch of a recording, from `start` up to `end`, in its set's unit."""

    start: float
    end: float


@dataclass(frozen=True)
class Clip:
    """A video, folder of frames or feature file, or a segment of one.

    Attributes:
        path: Its absolute path.
        labels: Its classes, in ascending order. Only in a multi-label set can there be several, or none,
            except that a segment without any marks a stretch in which nothing happens.
        group: What clips of one source share. A clip that is its own source has its path here.
        span: Which part of the file it is, if it is a segment.
        where: The list and line that state a segment, for messages.
    """

    path: Path
    labels: tuple[int, ...]
    group: str
    span: Span | None = None
    where: str = field(default="", compare=False)

    @property
    def label(self) -> int:
        """Its class, or the first of them. -1 if it has none."""
        return self.labels[0] if self.labels else -1

    @property
    def is_blank(self) -> bool:
        """Whether it is a stretch of a recording in which nothing happens."""
        return self.span is not None and not self.labels


@dataclass(frozen=True)
class LabelledSet:
    """Clips whose labels count from 0 into `classes`.

    Attributes:
        understood: From `read_set`, lines that tell the user how the input was read.
        unit: That of the spans, if the clips are segments: "steps" for feature files without a rate.
    """

    clips: tuple[Clip, ...]
    classes: tuple[str, ...]
    multi_label: bool = False
    understood: tuple[str, ...] = field(default=(), compare=False)
    unit: Unit | None = None

    @property
    def noun(self) -> str:
        """What to call one of its clips."""
        return "segment" if self.unit else "clip"

    def counted(self, side: str = "") -> str:
        """Such as "8 test clips", or "16 segments of 4 recordings"."""
        count = counted(sum(not clip.is_blank for clip in self.clips), f"{side} {self.noun}".strip())
        files = len({clip.path for clip in self.clips})
        return f"{count} of {counted(files, 'recording')}" if self.unit else count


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


class Label(NamedTuple):
    """A class as a list or folder states it: by its number as written, by its name, or by both."""

    number: int | None = None
    name: str | None = None


@dataclass(frozen=True)
class Entry:
    """A clip as a list or folder states it, before classes and sources are settled.

    Attributes:
        where: The file and line, for messages.
        path: The clip, or None for a row that only names classes.
        side: Its side, where the list or folder has sides.
        sources: Its cell in each column that could name its source, by that column's header.
        span: Which part of the file it is, if it is a segment.
    """

    where: str
    path: Path | None
    labels: tuple[Label, ...]
    side: Side | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    span: Span | None = None


@dataclass(frozen=True)
class Listing:
    """All that one list or folder states.

    Attributes:
        root: The folder that its paths start from.
        notes: How it was read, and what was left out.
        plural: Whether its label column's header is a plural, such as "tags".
        multi_label: Whether it is one of several labels to a clip, even if no clip has two.
        one_side: Whether it was made as one side, whichever folders its clips lie in.
        unit: That of its spans, if it lists segments.
    """

    source: Path
    root: Path
    entries: list[Entry]
    notes: list[str]
    plural: bool = False
    multi_label: bool = False
    one_side: bool = False
    unit: Unit | None = None


class Exact(str):
    """Text that is one name, as it stands. It is neither split, nor merged with other spellings."""


def folded(name: str) -> str:
    """One spelling for names that differ only in case, or in how macOS and Windows store accents."""
    return unicodedata.normalize("NFC", name).casefold()


def loose(name: str) -> str:
    """What slips of typing leave unchanged. Single letters keep their case: A and a may be two signs."""
    if name.isdecimal():
        return name.lstrip("0")
    if len(name) == 1:
        return name
    spaced = re.sub(r"(?<=\w)_|(?<=[^\W\d])-(?=[^\W\d])", " ", folded(unicodedata.normalize("NFKC", name)))
    return " ".join(spaced.split()).rstrip(".\0")
