"""Which training videos the motion encoder is fitted on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from ocp_mmaction.digests import digest_values

# The supervised reduction sees labels, so its videos look more separable than new ones will. One source
# in this many stays out of the fit, and scales and calibration are judged on those.
HOLD_OUT_ONE_IN = 4


class LabelledVideo(Protocol):
    """A training video, or the `span` of one in seconds. Clips cut from one source share a group."""

    @property
    def path(self) -> Path: ...
    @property
    def label(self) -> int: ...
    @property
    def group(self) -> str: ...
    @property
    def span(self) -> tuple[float, float] | None: ...


Video = TypeVar("Video", bound=LabelledVideo)
Member = TypeVar("Member")


def in_turn(groups: Iterable[Sequence[Member]]) -> list[Member]:
    """The first of each group, then the second of each, and so on. Any start of it is a balanced pick."""
    places = [(turn, member) for group in groups for turn, member in enumerate(group)]
    return [member for _, member in sorted(places, key=lambda place: place[0])]


def choose_fit_videos(
    videos: Sequence[Video], digests: Mapping[Path, str], most: int, seed: int
) -> list[Video]:
    """A class-balanced, seeded subset of at most `most` videos, or one a class, spread over their sources.

    The order comes from the videos' bytes, so it survives renaming and reordering, and the subsets of
    overlapping splits overlap.
    """
    classes: dict[int, dict[str, list[Video]]] = defaultdict(lambda: defaultdict(list))
    for video in sorted(videos, key=lambda video: digest_values(seed, digests[video.path])):
        classes[video.label][video.group].append(video)
    chosen = []
    for label in sorted(classes):
        sources = list(classes[label].values())
        # Not in the order above, where a source with many clips tends to come early.
        sources.sort(key=lambda clips: digest_values(seed, "source", digests[clips[0].path]))
        chosen += in_turn(sources[len(sources) // HOLD_OUT_ONE_IN :])[: max(1, most // len(classes))]
    return chosen
