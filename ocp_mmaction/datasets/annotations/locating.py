"""From what a list calls a clip to the file or folder that holds it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ocp_mmaction.datasets.feature_files import FEATURE_SUFFIXES, is_feature_file
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import VIDEO_SUFFIXES, is_frame_folder, visible_entries

from .records import folded

_CLIP_SUFFIXES = tuple(VIDEO_SUFFIXES | FEATURE_SUFFIXES)
_MODEL_KEY = re.compile(r"_(rgb|flow|i3d|r21d|s3d|resnet|clip|timm|vggish)$")  # video_features adds these
_MAX_REPORTED = 10


def has_clip_suffix(text: str) -> bool:
    """Whether `text` ends as the name of a video or feature file does."""
    return text.lower().endswith(_CLIP_SUFFIXES)


class Locator:
    """Finds clips under one root, listing each folder at most once."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.matches = cache(self._matches)
        self._index = cache(_index_folder)

    def find_all(self, wanted: Iterable[tuple[str, str]]) -> list[Path]:
        """The clip for each (where, text), or one error for all those that are missing."""
        paths, missing = [], []
        for where, text in wanted:
            matches = self.matches(text)
            if len(matches) > 1:
                options = " or ".join(match.name for match in matches)
                raise InputError(f"{where}: {text!r} could be {options}. Write the file's full name.")
            paths += matches
            if not matches:
                missing.append(f"\n  {where}: {text}")
        if missing:
            more = f"\n  and {len(missing) - _MAX_REPORTED} more" if len(missing) > _MAX_REPORTED else ""
            raise InputError(
                f"{len(missing)} of {len(missing) + len(paths)} listed clips are missing from {self.root}. "
                "Check that the paths start from that folder, restore the files, or remove the lines:"
                + "".join(missing[:_MAX_REPORTED])
                + more
            )
        return paths

    def _matches(self, text: str) -> list[Path]:
        if not text or "\0" in text:
            return []
        for spelling in dict.fromkeys([text, text.replace("\\", "/")]):
            path = self.root / spelling
            # os.path answers False where Path raises, as on a title too long to be a name.
            if os.path.isfile(path) or (os.path.isdir(path) and _is_clip_folder(path)):  # noqa: PTH112, PTH113
                return [path]

        name = folded(path.name)
        stem = name.rpartition(".")[0] if name.endswith(tuple(VIDEO_SUFFIXES)) else name
        beside, flat = self._index(self._folder(path.parent)), self._index(self.root)
        return (
            [match for match in beside.get(("name", name), []) if match.is_file() or _is_clip_folder(match)]
            or beside.get(("features", name))
            or beside.get(("features", stem))
            or beside.get(("video", name))
            or flat.get(("features", stem), [])  # video_features writes all into one folder
        )

    def _folder(self, path: Path) -> Path:
        """`path` as the disk spells it, for lists made where case does not matter."""
        if os.path.isdir(path) or path.parent == path:  # noqa: PTH112
            return path
        matches = self._index(self._folder(path.parent)).get(("name", folded(path.name)), [])
        return matches[0] if len(matches) == 1 else path


def _is_clip_folder(path: Path) -> bool:
    return is_frame_folder(path) or is_feature_file(path)


def _index_folder(folder: Path) -> dict[tuple[str, str], list[Path]]:
    """The folder's contents by ("name", name), ("video", stem) and ("features", the name of their video)."""
    index, by_model = defaultdict(list), defaultdict(list)
    for path in visible_entries(folder) if os.access(folder, os.R_OK) and folder.is_dir() else []:
        stem = folded(path.stem)
        index["name", folded(path.name)].append(path)
        if path.suffix.lower() in VIDEO_SUFFIXES:
            index["video", stem].append(path)
        elif is_feature_file(path):
            index["features", stem].append(path)
            by_model["features", _MODEL_KEY.sub("", stem)].append(path)
            if has_clip_suffix(stem):  # mmaction2's extractor writes clip.mp4.pkl
                by_model["features", stem.rpartition(".")[0]].append(path)
    return {**by_model, **index}
