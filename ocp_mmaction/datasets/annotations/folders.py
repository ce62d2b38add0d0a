"""Reading a folder that holds one folder per class."""

import logging
from pathlib import Path

from ocp_mmaction.datasets.feature_files import find_clips, is_feature_file
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries

from .records import Entry

_NOT_CLASSES = {"train", "training", "val", "valid", "validation", "test", "testing", "videos", "rawframes"}
_LAYOUT = "Put each clip (a video, a folder of frames or a feature file) in a folder named after its class."

logger = logging.getLogger(__name__)


def read_folder(source: Path) -> list[Entry]:
    """An entry for every clip, at any depth, in each of the folders in `source`."""
    source = source.absolute()
    found: dict[Path, list[Path]] = {path: [] for path in visible_entries(source) if path.is_dir()}
    for clip in find_clips(source, depth=2):
        if clip.parent == source:
            raise InputError(f"{clip} is in no class's folder. {_LAYOUT} Or give an annotation list.")
        found[source / clip.relative_to(source).parts[0]].append(clip)
    classes = {folder: clips for folder, clips in found.items() if clips}
    if not classes:
        raise InputError(f"{source} holds no clips. {_LAYOUT}")
    if all(folder.name.lower() in _NOT_CLASSES for folder in classes):
        names = ", ".join(folder.name for folder in classes)
        raise InputError(f"{source} holds {names}, not classes. Give the folder that has a folder per class.")
    for folder, clips in found.items():
        if not clips:
            logger.warning("%s holds no clips, so it is not a class.", folder)
        _refuse_two_streams(clips)
    return [Entry(str(folder), clip, name=folder.name) for folder, clips in classes.items() for clip in clips]


def _refuse_two_streams(clips: list[Path]) -> None:
    """video_features' I3D writes two files a video, which would pass for two clips of one width."""
    known = set(clips)
    for clip in filter(is_feature_file, clips):
        if clip.stem.endswith("_rgb") and (flow := clip.with_stem(f"{clip.stem[:-4]}_flow")) in known:
            raise InputError(
                f"{clip} and {flow.name} are two streams of one video. "
                "Keep one kind in the folder, or join each pair along the channels."
            )
