"""Reading a folder that holds one folder per class, with or without folders for the sides."""

from collections import Counter
from pathlib import Path

from ocp_mmaction.datasets.feature_files import find_clips, is_feature_file
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import left_out, visible_entries

from .notes import files_left_out
from .records import Entry, Exact, Label, Listing
from .sides import folder_note, names_a_side, sides_of

_NOT_CLASSES = {"videos", "rawframes"}
_LAYOUT = "Put each clip (a video, a folder of frames or a feature file) in a folder named after its class."
_MAX_SIDE_DEPTH = 2

_Folders = dict[Path, tuple[str, ...]]  # the folders that lead to each clip


def read_folder(source: Path) -> Listing:
    """An entry for every clip, at any depth, in each of the folders in `source`."""
    root = source.absolute()
    folders = {clip: clip.parent.parts[len(root.parts) :] for clip in find_clips(root, depth=2)}
    if not folders:
        raise InputError(f"{source} holds no clips. {_LAYOUT}")
    if loose := [clip for clip, parts in folders.items() if not parts]:
        raise _in_no_class(loose[0])
    _refuse_two_streams(list(folders))
    depth = _side_depth(root, folders)
    sides = {} if depth is None else sides_of({parts[depth] for parts in folders.values() if parts[depth:]})
    places: dict[Path, tuple[str, str | None]]
    if depth is None:
        places = {clip: (parts[0], None) for clip, parts in folders.items()}
        if (names := {name for name, _ in places.values()}) and {n.lower() for n in names} <= _NOT_CLASSES:
            raise InputError(
                f"{source} holds {', '.join(sorted(names))}, not classes. "
                "Give the folder that has a folder per class."
            )
    else:
        sided = {clip: parts for clip, parts in folders.items() if sides.keys() & parts[depth : depth + 1]}
        places = _classes_beside_sides(root, sided, depth)
    entries = [
        Entry(str(clip.parent), clip, (Label(name=Exact(name)),), sides.get(side or ""))
        for clip, (name, side) in places.items()
    ]
    notes = [f"{source}: clips from its folders", "Labels from the folders' names"]
    if sides:
        notes.append(folder_note(sides))
    notes += files_left_out([clip for clip in folders if clip not in places], root, "as in no side's folder")
    tops = {parts[0] for parts in folders.values()}
    empty = [path for path in visible_entries(root) if path.is_dir() and path.name not in tops]
    others = [*empty, *left_out(root, [*folders, *empty])]
    notes += files_left_out(others, root, "as no clips")
    return Listing(source, root, entries, notes, one_side=True)


def _in_no_class(clip: Path) -> InputError:
    return InputError(f"{clip} is in no class's folder. {_LAYOUT} Or give an annotation list.")


def _side_depth(root: Path, folders: _Folders) -> int | None:
    """How many folders lie above those of the sides, if there are any. One class may be called "train"."""
    paths = set(folders.values())
    for depth in range(_MAX_SIDE_DEPTH + 1):
        sided = {parts for parts in paths if parts[depth:] and names_a_side(parts[depth])}
        sides = set(sides_of(parts[depth] for parts in sided).values())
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


def _classes_beside_sides(root: Path, folders: _Folders, depth: int) -> dict[Path, tuple[str, str | None]]:
    """The folders of each clip's class and side. The class is below the side, or above it if that varies."""
    paths = set(folders.values())
    above = next((at for at in range(depth) if len({parts[at] for parts in paths}) > 1), None)
    below = all(parts[depth + 1 :] for parts in paths)
    if above is not None and below:
        holders = Counter(inner for _, inner in {(parts[above], parts[depth + 1]) for parts in paths})
        if len(holders) > 1 and min(holders.values()) > 1:
            example = min(paths)
            raise InputError(
                f"In {root.joinpath(*example)}, the class could be {example[above]!r} or "
                f"{example[depth + 1]!r}. Give the one folder that holds the sides, or an annotation list."
            )
    if above is None and not below:
        raise _in_no_class(next(clip for clip, parts in folders.items() if not parts[depth + 1 :]))
    at = depth + 1 if above is None else above
    return {clip: (parts[at], parts[depth]) for clip, parts in folders.items()}


def _refuse_two_streams(clips: list[Path]) -> None:
    """video_features' I3D writes two files a video, which would pass for two clips of one width."""
    known = set(clips)
    for clip in filter(is_feature_file, clips):
        if clip.stem.endswith("_rgb") and (flow := clip.with_stem(f"{clip.stem[:-4]}_flow")) in known:
            raise InputError(
                f"{clip} and {flow.name} are two streams of one video. "
                "Keep one kind in the folder, or join each pair along the channels."
            )
