"""The one way from a folder or a list to a labelled set."""

import os
from collections.abc import Sequence
from pathlib import Path

from ocp_mmaction.datasets.feature_files import is_feature_file
from ocp_mmaction.errors import InputError

from .classes import Classes
from .folders import read_folder
from .groups import group_of
from .lists import read_list
from .records import Clip, Entry, LabelledSet


def read_set(
    source: Path | str,
    *,
    root: Path | str | None = None,
    classes: Sequence[str] | None = None,
    num_classes: int | None = None,
    group_pattern: str | None = None,
) -> LabelledSet:
    """Read a folder with one folder per class, or an annotation list.

    Sets that must agree are read together by `read_train_test`, or with `classes` or `num_classes`: alone,
    a list cannot show that it lacks a class.

    Args:
        source: The folder or list.
        root: Where a list's paths start. Defaults to the list's folder.
        classes: Class names to map the labels onto, such as a trained model's.
        num_classes: How many classes the model has.
        group_pattern: A regular expression that picks the source video out of a clip's name.

    Raises:
        InputError: A clip is missing, a label is wrong, or the list can be read in more than one way.
    """
    entries, start = _read_entries(Path(source), root)
    return build_set(
        entries, Classes(entries, [], classes, num_classes, complete=False), start, group_pattern
    )


def read_train_test(
    train: Path | str,
    test: Path | str | None,
    *,
    root: Path | str | None = None,
    classes: Sequence[str] | None = None,
    num_classes: int | None = None,
    group_pattern: str | None = None,
) -> tuple[LabelledSet, LabelledSet | None]:
    """Read a training set and, if given, a test set, with the same classes. The options are `read_set`'s.

    Without `classes` or `num_classes`, the classes are those of the training set, and the test set has no
    other. With `num_classes`, numbers count from 0, as in mmaction2, unless the lists show otherwise.
    """
    train_entries, train_start = _read_entries(Path(train), root)
    test_entries, test_start = ([], None) if test is None else _read_entries(Path(test), root)
    settled = Classes(train_entries, test_entries, classes, num_classes, complete=True)
    return (
        build_set(train_entries, settled, train_start, group_pattern),
        None if test_start is None else build_set(test_entries, settled, test_start, group_pattern),
    )


def _read_entries(source: Path, root: Path | str | None) -> tuple[list[Entry], Path]:
    """The entries, and the folder that their paths start from."""
    if source.is_dir():
        return read_folder(source), source.absolute()
    start = (source.parent if root is None else Path(root)).absolute()
    return read_list(source, start), start


def build_set(entries: list[Entry], classes: Classes, root: Path, group_pattern: str | None) -> LabelledSet:
    """Label and group the entries. One that is listed twice counts once."""
    clips: dict[str, tuple[Clip, Entry]] = {}
    for entry in entries:
        if entry.path is None:
            continue
        clip = Clip(
            entry.path, (classes.label(entry),), entry.group or group_of(entry.path, root, group_pattern)
        )
        earlier, other = clips.setdefault(os.path.normpath(clip.path), (clip, entry))
        if earlier.label != clip.label:
            raise InputError(
                f"{entry.where}: {clip.path} is labelled {classes.names[clip.label]!r}, but "
                f"{classes.names[earlier.label]!r} at {other.where}. Keep one of the two lines."
            )
    kinds = {is_feature_file(clip.path): entry for clip, entry in clips.values()}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True].where}: {kinds[True].path} holds features, but {kinds[False].path} is a video. "
            "Make a set of one kind."
        )
    return LabelledSet(tuple(clip for clip, _ in clips.values()), classes.names)
