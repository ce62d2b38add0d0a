"""The one way from folders and lists to labelled sets."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from ocp_mmaction.datasets.feature_files import is_feature_file
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries
from ocp_mmaction.wording import counted

from .classes import Classes
from .columns import FOLDER, NO_COLUMN, Choices
from .folders import read_folder
from .formats import is_list
from .labels import no_label, split_names
from .lists import read_list
from .notes import GROUP_OPTION, LABEL_OPTION, files_left_out
from .placing import join_sides, pick_side
from .records import Clip, Entry, LabelledSet, Listing, Side, Sides
from .segments import Rates, overlap_notes
from .sides import SIDE_NAMES, SIDES, with_folder_sides
from .source_columns import group_of, read_sources


def read_sides(
    train: Path | str,
    test: Path | str | None = None,
    val: Path | str | None = None,
    *,
    root: Path | str | None = None,
    classes: Sequence[str] | None = None,
    num_classes: int | None = None,
    group_pattern: str | None = None,
    label_column: str | int | None = None,
    group_column: str | int | None = None,
    fps: float | None = None,
    label_fps: float | None = None,
) -> Sides:
    """Read the clips to train, validate and test on, with the same classes. The options are `read_set`'s.

    `train` may hold all the sides, by a split column or in train, val and test folders. Without `classes` or
    `num_classes`, the classes are those of the training clips, and the others have no more. With
    `num_classes`, numbers count from 0, as in mmaction2, unless the lists show otherwise.
    """
    choices = _choices(label_column, group_column, Rates(fps, label_fps))
    given: dict[Side, Path | str | None] = {"train": train, "val": val, "test": test}
    paths = {side: Path(source) for side, source in given.items() if source is not None}
    read = _read(list(dict.fromkeys(paths.values())), root, choices)
    if len(read) == 1:
        read = {path: with_folder_sides(listing) for path, listing in read.items()}
    read = dict(zip(read, split_names(list(read.values()), classes), strict=True))
    listings = join_sides({side: read[path] for side, path in paths.items()})
    notes = [note for listing in read.values() for note in listing.notes]
    notes += _unlisted(list(read.values()))
    others = [entry for side in listings if side != "train" for entry in listings[side].entries]
    multi_label = _is_multi_label(list(listings.values()))
    settled = Classes(listings["train"].entries, others, classes, num_classes, complete=True)
    sets, more = _build_sets(listings, settled, multi_label, group_pattern)
    return Sides(sets["train"], sets.get("val"), sets.get("test"), (*notes, *more))


def read_set(
    source: Path | str,
    *,
    side: Side | None = None,
    root: Path | str | None = None,
    classes: Sequence[str] | None = None,
    num_classes: int | None = None,
    group_pattern: str | None = None,
    label_column: str | int | None = None,
    group_column: str | int | None = None,
    multi_label: bool = False,
    fps: float | None = None,
    label_fps: float | None = None,
) -> LabelledSet:
    """Read a folder with one folder per class, or an annotation list.

    Sets that must agree are read together by `read_sides`, or with `classes` or `num_classes`: alone, a list
    cannot show that it lacks a class.

    Args:
        source: The folder or list.
        side: Which clips to take, if it has several sides. Without this, it must have only one.
        root: Where a list's paths start. Defaults to the list's folder.
        classes: Class names to map the labels onto, such as a trained model's.
        num_classes: How many classes the model has.
        group_pattern: A regular expression that picks the source video out of a clip's name.
        label_column: The header or number, from 1, of the column of labels, or "folder". In a folder, how
            far down the classes lie.
        group_column: That of the column of sources, or "none".
        multi_label: Read it as several labels to a clip, even if it shows no sign of that.
        fps: For a list of segments, the rate of its frame folders or feature files.
        label_fps: The rate at which its frame numbers count, if that is not the files' own.

    Raises:
        InputError: A clip is missing, a label is wrong, or the list can be read in more than one way.
    """
    if side not in (None, *SIDES):
        raise InputError(f"The side is {side!r}. Choose 'train', 'val' or 'test'.")
    choices = replace(_choices(label_column, group_column, Rates(fps, label_fps)), multi_label=multi_label)
    [listing] = _read([Path(source)], root, choices).values()
    [listing] = split_names([with_folder_sides(listing)], classes)
    picked = pick_side(listing, side)
    multi_label = _is_multi_label([replace(listing, multi_label=listing.multi_label or multi_label)])
    # Every side of one list gets the same classes.
    settled = Classes(listing.entries, [], classes, num_classes, complete=False)
    side = side or "test"  # the name of a set on its own is not shown
    sets, notes = _build_sets({side: picked}, settled, multi_label, group_pattern)
    return replace(sets[side], understood=(*picked.notes, *notes))


def _choices(label_column: str | int | None, group_column: str | int | None, rates: Rates) -> Choices:
    label, group = (None if name is None else str(name) for name in (label_column, group_column))
    return Choices(label, group, rates=rates)


def _read(sources: list[Path], root: Path | str | None, choices: Choices) -> dict[Path, Listing]:
    level = _folder_level(sources[0], choices) if not any(map(is_list, sources)) else None
    start = None if root is None else Path(root)
    read = {
        source: read_list(source, start, choices) if is_list(source) else read_folder(source, level)
        for source in sources
    }
    kinds = {listing.unit is not None: source for source, listing in read.items()}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} lists segments of recordings, but {kinds[False]} has whole clips. Give every "
            "side in one way, or score the trained model on the other with `ocp test`."
        )
    if choices.rates.label_fps and True not in kinds:
        raise InputError(f"{sources[0]} lists no segments. Drop --label-fps (data.label_fps in a config).")
    return read


def _folder_level(folder: Path, choices: Choices) -> int | None:
    """Where there are only folders, a column of labels can only be a level of them."""
    label, group = choices.label_column or FOLDER, choices.group_column or NO_COLUMN
    level = int(label) if label.isdecimal() else None
    for name, harmless, option in [
        (label, str(level or FOLDER), LABEL_OPTION),
        (group, NO_COLUMN, GROUP_OPTION),
    ]:
        if name.lower() != harmless:
            raise InputError(
                f"{folder} is a folder, so it has no column {name!r}. Give a list, or drop {option}."
            )
    return level


def _is_multi_label(listings: list[Listing]) -> bool:
    """Whether clips have several labels. Only then may some have none. Segments overlap instead."""
    if listings[0].unit:
        return False
    several = any(
        listing.multi_label or any(len(entry.labels) > 1 for entry in listing.entries) for listing in listings
    )
    for listing in listings:
        unlabelled = [entry for entry in listing.entries if not entry.labels]
        if unlabelled and (not several or len(unlabelled) == len(listing.entries)):
            raise no_label(unlabelled[0].where)
    return several


def _unlisted(listings: list[Listing]) -> list[str]:
    """Lines on the files that lie among the listed clips, and are of their kind."""
    listed = {entry.path for listing in listings for entry in listing.entries if entry.path}
    lists = [listing for listing in listings if is_list(listing.source)]
    folders = {entry.path.parent for listing in lists for entry in listing.entries if entry.path}
    suffixes = {path.suffix.lower() for path in listed}
    listed |= folders | {listing.source.absolute() for listing in lists}
    found = [
        path for folder in sorted(folders) if os.access(folder, os.R_OK) for path in visible_entries(folder)
    ]
    unlisted = [path for path in found if path not in listed and path.suffix.lower() in suffixes]
    return files_left_out(unlisted, listings[0].root, "as not listed")


def _build_sets(
    listings: Mapping[Side, Listing], classes: Classes, multi_label: bool, group_pattern: str | None
) -> tuple[dict[Side, LabelledSet], list[str]]:
    """Each side's set, and lines on the sources and the counts."""
    sources, notes = read_sources([entry for listing in listings.values() for entry in listing.entries])
    groups = iter(sources)
    sets, counts = {}, []
    for side, listing in listings.items():
        own = [next(groups) for _ in listing.entries]
        built = build_set(listing.entries, classes, listing.root, own, group_pattern, multi_label)
        sets[side] = found = replace(built, unit=listing.unit)
        counts.append(found.counted(SIDE_NAMES[side] if len(listings) > 1 else ""))
        listed = sum(len(_labellings(entry, classes)) for entry in listing.entries if entry.path)
        name, noun = listing.source.name, found.noun
        if repeats := listed - len(found.clips):
            notes.append(f"{name}: {counted(repeats, 'line')} with a {noun} that is listed already")
        if unlabelled := sum(not clip.labels for clip in found.clips):
            notes.append(f"{name}: {counted(unlabelled, noun)} taken as in no class")
    notes += overlap_notes(clip for found in sets.values() for clip in found.clips)
    kind = ", several to a clip" if multi_label else ""
    named = f"{counted(len(classes.names), 'class', 'classes')}{kind}: {classes.preview()}"
    return sets, [*notes, f"{', '.join(counts)}; {named}"]


def _labellings(entry: Entry, classes: Classes) -> list[tuple[int, ...]]:
    """The labels of each clip that an entry stands for. A segment with several is as many segments."""
    labels = tuple(sorted(classes.labels(entry)))
    return [(label,) for label in labels] if entry.span and labels else [labels]


def build_set(
    entries: list[Entry],
    classes: Classes,
    root: Path,
    sources: Sequence[str] = (),
    group_pattern: str | None = None,
    multi_label: bool = False,
) -> LabelledSet:
    """Label and group the entries. One that is listed twice counts once. `sources` are a column's."""
    clips: dict[object, tuple[Clip, Entry]] = {}
    stated = [
        (
            Clip(
                entry.path,
                labels,
                source or group_of(entry.path, root, group_pattern),
                entry.span,
                entry.where,
            ),
            entry,
        )
        for entry, source in zip_longest(entries, sources)
        if entry.path
        for labels in _labellings(entry, classes)
    ]
    for clip, entry in stated:
        key = os.path.normpath(clip.path), clip.span and (clip.span, clip.labels)
        earlier, other = clips.setdefault(key, (clip, entry))
        if earlier.labels == clip.labels:
            continue
        if not multi_label:
            raise InputError(
                f"{entry.where}: {clip.path} is labelled {classes.names[clip.label]!r}, but "
                f"{classes.names[earlier.label]!r} at {other.where}. Keep one of the two lines or, for "
                "several labels to a clip, write them in one cell, as hop|sit."
            )
        clips[key] = replace(earlier, labels=tuple(sorted({*clip.labels, *earlier.labels}))), other
    files = {clip.path: entry for clip, entry in clips.values()}
    kinds = {is_feature_file(path): entry for path, entry in files.items()}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True].where}: {kinds[True].path} holds features, but {kinds[False].path} is a video. "
            "Make a set of one kind. To use both, move the features to a folder of their own and give it "
            "as --files NAME=FOLDER."
        )
    return LabelledSet(tuple(clip for clip, _ in clips.values()), classes.names, multi_label)
