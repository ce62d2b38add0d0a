"""What is known of each clip before anything is extracted, and which clips cannot be used."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ocp_mmaction.digests import digest_file, digest_values
from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.cores import map_on_cores
from ocp_mmaction.parallel.ranks import from_all_ranks, own_share

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Item:
    """A clip that opens.

    Attributes:
        path: The video, folder of frames or feature file.
        digest: That of its bytes.
        frames: About how many it has.
        boxes: Its file of boxes around people, if tracking uses one.
        boxes_digest: That of the file's bytes.
        retimed_to: The working rate, if that drops or repeats any of its frames.
    """

    path: Path
    digest: str
    frames: int
    boxes: Path | None = None
    boxes_digest: str | None = None
    retimed_to: float | None = None

    @property
    def name(self) -> str:
        """The name of its entries in a store."""
        return digest_values(self.digest, self.retimed_to) if self.retimed_to else self.digest

    @property
    def motion_name(self) -> str:
        """The name of its entries that come from tracking, which depend on its boxes too."""
        return digest_values(self.name, self.boxes_digest) if self.boxes else self.name

    def is_unchanged(self) -> bool:
        """Whether its files still hold the bytes that they did."""
        return digest_file(self.path) == self.digest and (
            self.boxes is None or digest_file(self.boxes) == self.boxes_digest
        )


@dataclass(frozen=True)
class Inventory:
    """Clips by path. A step that finds more bad ones returns a new inventory.

    Attributes:
        items: The clips that can be used, as far as is known.
        bad: What is wrong with each of the others.
    """

    items: Mapping[Path, Item]
    bad: Mapping[Path, InputError] = field(default_factory=dict)

    @property
    def digests(self) -> dict[Path, str]:
        """The digest of each usable clip."""
        return {path: item.digest for path, item in self.items.items()}

    def without(self, bad: Mapping[Path, InputError]) -> "Inventory":
        """The inventory once these clips have turned out to be bad."""
        items = {path: item for path, item in self.items.items() if path not in bad}
        return Inventory(items, {**self.bad, **bad})

    def usable(self, paths: Iterable[Path]) -> list[Item]:
        """The usable ones among these clips, each once."""
        return [self.items[path] for path in dict.fromkeys(paths) if path in self.items]


def ask_each(
    question: Callable[[Path], Answer], paths: Sequence[Path]
) -> tuple[dict[Path, Answer], dict[Path, InputError]]:
    """Each file's answer, in order, from all cores and ranks; and why the others have none."""

    def attempt(path: Path) -> tuple[Path, Answer | InputError]:
        try:
            return path, question(path)
        except InputError as error:
            return path, error.bare()

    found = dict(from_all_ranks(list(map_on_cores(attempt, own_share(paths)))))
    answers: dict[Path, Answer] = {}
    errors: dict[Path, InputError] = {}
    for path in paths:
        if isinstance(answer := found[path], InputError):
            errors[path] = answer
        else:
            answers[path] = answer
    return answers, errors
