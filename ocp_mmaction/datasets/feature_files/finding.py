"""Telling clips of features from what else lies in a folder."""

import re
from functools import cache
from pathlib import Path

from ocp_mmaction.video import find_videos

from .formats import FEATURE_SUFFIXES, READERS, TABLE_SUFFIXES
from .matrices import frame_arrays
from .tables import holds_features

# Beside videos, any other format is more likely to hold their annotations, or a model.
_FEATURES_ANYWHERE = {".npy", ".npz", ".pkl"}
_LIST_NAME = re.compile(
    r"((train|val|test|all)[-_ ]?)?(labels?|annotations?|meta(data)?|classes|splits?|list)"
)


def is_feature_file(path: Path | str) -> bool:
    """Whether `path` is one clip's features: a file, or a folder of one array a frame.

    A table is judged by its content, since lists of clips have its suffixes. Other files go by name.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if path.is_dir():
        return bool(frame_arrays(path))
    if suffix in TABLE_SUFFIXES and path.is_file():
        return not _LIST_NAME.fullmatch(path.stem.lower()) and holds_features(path)
    if suffix not in FEATURE_SUFFIXES or path.stem.endswith("_timestamps_ms"):  # video_features adds these
        return False
    stem = path.stem.removesuffix("_fps")
    return stem == path.stem or not path.with_stem(f"{stem}_timestamps_ms").exists()


def find_clips(folder: Path | str, depth: int = 0) -> list[Path]:
    """Every video, folder of frames and clip of features in `folder`, at any depth, sorted.

    What only accompanies clips is not among them: tables and MATLAB, HDF5 or PyTorch files beside videos,
    tables beside arrays, and a clip's copy in a second format. `video.left_out` names those.

    Args:
        folder: Where to look.
        depth: How far down clips are expected: 2 in a folder per class. Above that, no folder is one clip,
            and only videos and NumPy's files are returned, for the caller to refuse as misplaced.
    """
    folder = Path(folder)

    def is_deep_enough(path: Path) -> bool:
        return len(path.parts) - len(folder.parts) >= depth

    @cache
    def is_features(path: Path) -> bool:
        return (is_deep_enough(path) or path.suffix.lower() in _FEATURES_ANYWHERE) and is_feature_file(path)

    found = [path for path in find_videos(folder, also=is_features) if is_deep_enough(path) or path.is_file()]
    features = [path for path in found if is_features(path)]
    videos = [path for path in found if not is_features(path)]
    return sorted(videos + without_companions(features, beside_videos=bool(videos)))


def without_companions(paths: list[Path], beside_videos: bool) -> list[Path]:
    """Those of these feature files that are clips, and do not merely accompany one."""
    if beside_videos:
        return [path for path in paths if path.suffix.lower() in _FEATURES_ANYWHERE]
    with_arrays = {path.parent for path in paths if path.suffix.lower() not in TABLE_SUFFIXES}
    order = {suffix: place for place, suffix in enumerate(READERS)}
    clips: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: order.get(path.suffix.lower(), len(order))):
        if path.suffix.lower() not in TABLE_SUFFIXES or path.parent not in with_arrays:
            clips.setdefault(path.with_suffix("") if path.suffix.lower() in order else path, path)
    return list(clips.values())
