"""Reading a folder that holds one folder per class, with or without folders for the sides."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from ocp_mmaction.datasets.feature_files import FEATURE_SUFFIXES, find_clips, is_feature_file
from ocp_mmaction.datasets.headers import SOURCES, role_of, squeezed
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import left_out, visible_entries
from ocp_mmaction.wording import some

from .notes import LABEL_OPTION, files_left_out
from .records import Entry, Exact, Label, Listing, Side
from .sides import folder_note, sides_of

_NOT_CLASSES = {"videos", "rawframes"}
_LAYOUT = "Put each clip (a video, a folder of frames or a feature file) in a folder named after its class."
_MAX_SIDE_DEPTH = 2
_COUNTED = re.compile("[sp]|fold|cam|camera|view|day|take|trial")
_LIST_SUFFIXES = {".csv", ".tsv", ".xlsx", ".json", ".jsonl"}

_Parts = tuple[str, ...]  # the folders that lead to a clip
_Folders = dict[Path, _Parts]


def read_folder(source: Path, level: int | None = None) -> Listing:
    """An entry for every clip, at any depth, in each of the folders in `source`.

    Args:
        source: The folder.
        level: How far down the classes' folders lie, from 1, if the user has said.
    """
    root = source.absolute()
    folders = {clip: clip.parent.parts[len(root.parts) :] for clip in find_clips(root, depth=2)}
    if not folders:
        lines = [
            f"{source} holds no clips. {_LAYOUT}",
            *files_left_out(left_out(root, []), root, "as no clips"),
        ]
        raise InputError("\n".join([*lines, f"Feature files end in {', '.join(sorted(FEATURE_SUFFIXES))}."]))
    if loose := [clip for clip, parts in folders.items() if not parts]:
        raise _in_no_class(loose[0])
    _refuse_two_streams(list(folders))
    depth = _side_depth(root, folders)
    sides = {} if depth is None else _sides_at(folders.values(), depth)
    sided = {
        c: parts for c, parts in folders.items() if depth is None or sides.keys() & parts[depth : depth + 1]
    }
    unlabelled = _unlabelled_tests(sided.values(), sides) if depth == 0 else set()
    kept = {clip: parts for clip, parts in sided.items() if parts[0] not in unlabelled}
    paths = set(kept.values())
    at = _class_depth(root, paths, depth) if level is None else level - 1
    if loose := [clip for clip, parts in kept.items() if not parts[at:]]:
        raise _in_no_class(loose[0])
    if {parts[at].lower() for parts in paths} <= _NOT_CLASSES:
        raise InputError(
            f"{source} holds {', '.join(sorted({parts[at] for parts in paths}))}, not classes. "
            "Give the folder that has a folder per class."
        )
    entries = [
        Entry(
            str(clip.parent),
            clip,
            (Label(name=Exact(parts[at])),),
            sides[parts[depth or 0]] if sides else None,
        )
        for clip, parts in kept.items()
    ]

    notes = [f"{source}: clips from its folders", "Labels from the folders' names"]
    if at:
        notes[-1] += f", such as {min(paths)[at]!r} in {Path(*min(paths))}"
    if level is None and at + 1 != depth and (inner := _in_every_class(paths, at)):
        notes.append(
            f"Each class has folders {some(inner)}. If those are the classes, give --label-column {at + 2}"
        )
    if sides:
        notes.append(folder_note(sides))
    notes += files_left_out([clip for clip in folders if clip not in sided], root, "as in no side's folder")
    notes += files_left_out([clip for clip in sided if clip not in kept], root, "as test clips in no class")
    tops = {parts[0] for parts in folders.values()}
    empty = [path for path in visible_entries(root) if path.is_dir() and path.name not in tops]
    others = [*empty, *left_out(root, [*folders, *empty])]
    notes += files_left_out(others, root, "as no clips")
    if lists := [path for path in others if path.parent == root and path.suffix.lower() in _LIST_SUFFIXES]:
        notes.append(f"If {lists[0].name} has the clips' sources or sides, give it in place of the folder")
    return Listing(source, root, entries, notes, one_side=True)


def _in_no_class(clip: Path) -> InputError:
    return InputError(f"{clip} is in no class's folder. {_LAYOUT} Or give an annotation list.")


def _sides_at(paths: Collection[_Parts], depth: int) -> dict[str, Side]:
    return sides_of({parts[depth] for parts in paths if parts[depth:]})


def _unlabelled_tests(paths: Collection[_Parts], sides: dict[str, Side]) -> set[str]:
    """The test folders that have no classes where the training folder has, as in a competition."""
    with_classes = {parts[0] for parts in paths if parts[1:]}
    others = sides.keys() - with_classes if "train" in map(sides.get, with_classes) else ()
    return {name for name in others if sides[name] == "test"}


def _side_depth(root: Path, folders: _Folders) -> int | None:
    """How many folders lie above those of the sides, if there are any. One class may be called "train"."""
    paths = set(folders.values())
    for depth in range(_MAX_SIDE_DEPTH + 1):
        named = _sides_at(paths, depth)
        sided = {parts for parts in paths if named.keys() & parts[depth : depth + 1]}
        sides = set(named.values())
        if sided == paths:
            return depth
        has_classes = all(parts[1:] for parts in sided) and len({parts[1:2] for parts in sided}) > 1
        if depth == 0 and has_classes and len(sides) > 1:
            return depth
        # Such as train/hop beside extra/, or hop/train and hop/test beside wave/.
        shallow = depth == 0 and has_classes and any(len(parts) == 1 for parts in paths)
        if shallow or (len(sides) > 1 and "train" in sides):
            other = next(clip for clip, parts in folders.items() if parts not in sided)
            raise InputError(
                f"{root.joinpath(*min(sided)[: depth + 1])} could be a side's folder or belong to a class, "
                f"since {other} is on no side. Put every clip in train, val or test, or rename the folder."
            )
    return None


def _class_depth(root: Path, paths: set[_Parts], side_depth: int | None) -> int:
    """How many folders lie above those of the classes. Those of sides, and of numbered people, are passed."""
    levels = [{parts[at] for parts in paths} for at in range(min(map(len, paths)))]
    possible = [at for at in range(len(levels)) if at != side_depth]
    if side_depth is not None:
        # Such as videos/train/hop, and train/train/hop from an archive.
        sides = levels[side_depth]
        varying = [at for at in possible if len(levels[at]) > 1 and levels[at] != sides]
        possible = varying or [side_depth + 1]
    worded = [at for at in possible if levels[at:] and not all(map(_is_counted, levels[at]))]
    first = possible[0]
    if worded and all(map(_is_counted, levels[first])) and not any(map(str.isdecimal, levels[first])):
        first = worded[0]
    if side_depth is not None and first < side_depth and (later := [at for at in worded if at > side_depth]):
        holders = Counter(inner for _, inner in {(parts[first], parts[later[0]]) for parts in paths})
        if min(holders.values()) > 1:
            example = min(paths)
            raise InputError(
                f"In {root.joinpath(*example)}, the class could be {example[first]!r} or "
                f"{example[later[0]]!r}. Set {LABEL_OPTION} to {first + 1} or {later[0] + 1}."
            )
    return first


def _is_counted(name: str) -> bool:
    """Whether a folder is named by a number, alone or as that of a person, a session or the like."""
    word = re.sub(r"\d", "", squeezed(name))
    return word != squeezed(name) and (not word or role_of(word) in SOURCES or bool(_COUNTED.fullmatch(word)))


def _in_every_class(paths: set[_Parts], at: int) -> list[str]:
    """The folders just below the classes, if all have the same few, and these could be classes themselves."""
    pairs = {parts[at : at + 2] for parts in paths}
    inner = sorted({pair[-1] for pair in pairs})
    crossed = all(pair[1:] for pair in pairs) and len(pairs) == len(inner) * len({pair[0] for pair in pairs})
    return inner if crossed and len(inner) > 1 and not all(map(_is_counted, inner)) else []


def _refuse_two_streams(clips: list[Path]) -> None:
    """video_features' I3D writes two files a video, which would pass for two clips of one width."""
    known = set(clips)
    for clip in filter(is_feature_file, (clip for clip in clips if clip.stem.endswith("_rgb"))):
        if (flow := clip.with_stem(f"{clip.stem[:-4]}_flow")) in known:
            raise InputError(
                f"{clip} and {flow.name} are two streams of one video. "
                "Keep one kind in the folder, or join each pair along the channels."
            )
