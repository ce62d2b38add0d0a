"""Settling each clip's source, from all that ties clips together."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocp_mmaction.datasets.annotations import Clip
from ocp_mmaction.datasets.annotations.source_columns import source_spelling
from ocp_mmaction.datasets.sources.content import copy_ties, kindred, without_class_means
from ocp_mmaction.datasets.sources.feature_likeness import FeatureLikeness
from ocp_mmaction.datasets.sources.names import Key, Keys, Names
from ocp_mmaction.datasets.sources.sketches import is_of_video
from ocp_mmaction.datasets.sources.ties import numbered, source_numbers, ties_by_key
from ocp_mmaction.datasets.sources.video_likeness import VideoLikeness
from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import counted

_FEWEST_FAMILIES = 4  # fewer names are more likely to be places or devices than recordings


@dataclass(frozen=True)
class Sources:
    """Clips with their sources settled.

    Attributes:
        clips: In the order given. Those of one source, and only those, have the same `group`.
        understood: Lines that tell the user what tied clips together.
    """

    clips: tuple[Clip, ...]
    understood: tuple[str, ...]


class _Evidence(NamedTuple):
    reason: str
    ties: np.ndarray
    keys: Sequence[Key | None] = ()


def find_sources(
    clips: Sequence[Clip],
    digests: Mapping[Path, str],
    sketches: Mapping[Path, np.ndarray] | None,
    noun: str = "clip",
) -> Sources:
    """Join the clips that a stated group, their names, their bytes or their content tie, directly or not.

    The order of the clips makes no difference, and neither does a second run on the result.

    Args:
        clips: Those of all sides.
        digests: Of each clip's bytes.
        sketches: What `sketch` gives for each clip, or an empty mapping to leave the content unread.
            None takes the stated groups as complete, and joins only identical files.
        noun: What to call a clip.
    """
    if not clips:
        return Sources((), ())
    paths = [str(clip.path) for clip in clips]
    order = sorted(range(len(clips)), key=lambda row: (paths[row], clips[row].labels, clips[row].group))
    ordered = [clips[row] for row in order]
    stated = [None if clips[row].group == paths[row] else clips[row].group for row in order]
    contents = [digests[clip.path] for clip in ordered]
    evidence = [
        _Evidence("their stated source", ties_by_key(clip.group for clip in ordered)),
        _Evidence("identical bytes", ties_by_key(contents)),
    ]
    names = Names(ordered)
    certain, guesses, notes = ([], [], []) if sketches is None else _from_names(names, ordered)
    if sketches:
        own = [sketches[clip.path] for clip in ordered]
        likeness = VideoLikeness(own) if is_of_video(own[0]) else FeatureLikeness(own)
        classes = numbered(clip.labels for clip in ordered)
        known = [each.ties for each in (evidence[1], *certain, *guesses)]
        guesses += _siblings(names, likeness.summaries, classes, known)
        certain.append(_Evidence("near-identical content", copy_ties(likeness, classes)))
    # A stated source outweighs a guess.
    unstated = np.array([group is None for group in stated])
    evidence += [*certain, *(each._replace(ties=_among(each.keys, unstated)) for each in guesses)]

    sources = source_numbers(len(clips), *(each.ties for each in evidence))
    titles = _titles(sources, ordered, stated, evidence)
    settled = list(clips)
    for row, source in zip(order, sources.tolist(), strict=True):
        if clips[row].group != titles[source]:
            settled[row] = replace(clips[row], group=titles[source])
    return Sources(tuple(settled), (*_account(ordered, evidence, noun), *notes))


def check_copies_agree(clips: Sequence[Clip], digests: Mapping[Path, str]) -> None:
    """Refuse two files with the same bytes and different labels."""
    first: dict[str, Clip] = {}
    for clip in clips:
        other = first.setdefault(digests[clip.path], clip)
        if other.labels != clip.labels and other.path != clip.path:
            raise InputError(
                f"{other.path} and {clip.path} are copies of one file, but their classes differ. "
                "Remove the one whose class is wrong."
            )


def _by_keys(reason: str, keys: Keys) -> _Evidence:
    return _Evidence(reason, ties_by_key(keys), keys)


def _from_names(names: Names, clips: Sequence[Clip]) -> tuple[list[_Evidence], list[_Evidence], list[str]]:
    """What names make certain, what they suggest, and a warning if they show a single subject."""
    recordings = [_by_keys("their names", keys) for keys in names.recordings()]
    people = names.people()
    notes = []
    if _leaves_a_test(people, clips):
        recordings.append(_by_keys("their names", people))
        if people.count(None) < len(people) / 2:
            return recordings, [], []
    elif people[0] and all(people):
        notes.append(
            f"By their names, the clips of a class are all of one subject, such as {people[0].title}. "
            "The accuracy says nothing about new subjects."
        )
    for rule in (names.initials, names.sessions):
        if _leaves_a_test(keys := rule(), clips):
            return recordings, [_by_keys("their names", keys)], notes
    return recordings, [], notes


def _among(keys: Sequence[Key | None], allowed: np.ndarray) -> np.ndarray:
    return ties_by_key(key if ok else None for key, ok in zip(keys, allowed.tolist(), strict=True))


def _leaves_a_test(people: Keys, clips: Sequence[Clip]) -> bool:
    """Whether most classes have several of these people. Else there is only one, or they are the classes."""
    if not any(people):
        return False
    pairs = {(clip.label, key or row) for row, (key, clip) in enumerate(zip(people, clips, strict=True))}
    counts = Counter(label for label, _ in pairs)
    return 2 * sum(count > 1 for count in counts.values()) > len(counts)


def _siblings(
    names: Names, summaries: np.ndarray, classes: np.ndarray, known: list[np.ndarray]
) -> Iterator[_Evidence]:
    sources = source_numbers(len(classes), *known)
    summaries = without_class_means(summaries, classes)
    for keys in names.siblings():
        families = Counter(filter(None, keys))
        if len({key.title for key in families}) >= _FEWEST_FAMILIES and max(families.values()) > 1:
            joined = kindred(summaries, classes, numbered(keys), sources)
            if not joined.any():
                continue
            kept = [key if ok else None for key, ok in zip(keys, joined.tolist(), strict=True)]
            evidence = _by_keys("like names and content", kept)
            # People who each visit every room would all become one source.
            fewer = source_numbers(len(keys), *known, evidence.ties)
            if len(np.unique(fewer)) >= _FEWEST_FAMILIES:
                known, sources = [*known, evidence.ties], fewer
                yield evidence


def _titles(
    sources: np.ndarray, clips: Sequence[Clip], stated: Sequence[str | None], evidence: Sequence[_Evidence]
) -> dict[int, str]:
    """Each source's first stated group, else what its names share, else the path of its first clip."""
    numbers = sources.tolist()
    titles: dict[int, str] = {}
    for source, group in zip(numbers, stated, strict=True):
        if group is not None:
            titles[source] = min(group, titles.get(source, group))
    shared = defaultdict(set)
    for each in evidence:
        for row in np.unique(each.ties[:, 0]).tolist():
            if each.keys and (key := each.keys[row]):
                shared[numbers[row]].add(key.title)
    wishes = {
        source: min(found, key=lambda title: (len(title), title))
        for source, found in shared.items()
        if source not in titles
    }
    # A list that is read back takes spellings of a group for one.
    uses = Counter(map(source_spelling, [*titles.values(), *wishes.values()])) if wishes else Counter()
    titles |= {source: title for source, title in wishes.items() if uses[source_spelling(title)] == 1}
    for source, clip in zip(numbers, clips, strict=True):
        titles.setdefault(source, clip.group)
    return titles


def _account(clips: Sequence[Clip], evidence: Sequence[_Evidence], noun: str) -> list[str]:
    """The count of sources, and an example of each kind of tie that joined what those before it had not."""
    sources = np.arange(len(clips))
    examples: dict[str, str] = {}
    for reason, ties, _ in evidence:
        new = ties[sources[ties[:, 0]] != sources[ties[:, 1]]]
        if len(new):
            examples.setdefault(reason, " and ".join(_shown(*(clips[row].path for row in new[0]))))
            sources = source_numbers(len(clips), sources[new])[sources]
    if len(clips) == 1:
        return []
    if not examples:
        return [f"Each of the {len(clips):,} {noun}s is its own source: nothing ties any two together."]
    reasons = "; ".join(f"by {reason}, such as {example}" for reason, example in examples.items())
    count = counted(len(np.unique(sources)), "source")
    return [f"{len(clips):,} {noun}s come from {count}. They are tied {reasons}."]


def _shown(first: Path, second: Path) -> tuple[str, str]:
    if first.name == second.name:
        return f"{first.parent.name}/{first.name}", f"{second.parent.name}/{second.name}"
    return first.name, second.name
