"""From what a list calls a clip to the file or folder that holds it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ocp_mmaction.datasets.feature_files import FEATURE_SUFFIXES, is_feature_file, without_companions
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import VIDEO_SUFFIXES, is_frame_folder, is_video, visible_entries
from ocp_mmaction.wording import counted

from .notes import ROOT_OPTION
from .records import folded

_VIDEO_SUFFIXES = tuple(VIDEO_SUFFIXES)
_CLIP_SUFFIXES = tuple(VIDEO_SUFFIXES | FEATURE_SUFFIXES)
_MODEL_KEY = re.compile(r"_(rgb|flow|i3d|r21d|s3d|resnet|clip|timm|vggish)$")  # video_features adds these
_CUT = re.compile(r"(.+)_(\d+(?:\.\d+)?)_(\d+(?:\.\d+)?)")  # <recording>_<start>_<end>
_MAX_DEPTH = 3  # as in videos/train/hop
_MAX_SKIPPED = 16
_MAX_REPORTED = 10


def has_clip_suffix(text: str) -> bool:
    """Whether `text` ends as the name of a video or feature file does."""
    return text.lower().endswith(_CLIP_SUFFIXES)


def folders_of(text: str) -> tuple[str, ...]:
    """The folders in a path, with either kind of slash. A drive or a leading slash is one."""
    return PureWindowsPath(text).parent.parts


class Wanted(NamedTuple):
    """A clip that a list names.

    Attributes:
        hints: Its side, label and source, which tell apart files of one name in several folders.
    """

    where: str
    text: str
    hints: tuple[str, ...] = ()


class Locator:
    """Finds clips by their paths from one root, listing each folder at most once.

    Args:
        root: Where the paths start.
        homes: Further folders, in which paths start that lead nowhere from the root.
        skipped: How many folders to take off the start of each path, which another machine had.
    """

    def __init__(self, root: Path, homes: Sequence[Path] = (), skipped: int = 0) -> None:
        self.root, self.skipped = root.absolute(), skipped
        self.matches = cache(self._matches)
        self._index = cache(_index_folder)
        self._homes: dict[str, list[Path]] = defaultdict(list)  # by the names of what they hold
        for home in homes:
            for name in {name for _, name in self._index(home)}:
                self._homes[name].append(home)

    def knows(self, text: str) -> bool:
        """Whether `text` names a clip, or a recording that clips were cut from."""
        if self.matches(text):
            return True
        homes = [self.root, *self._homes.get(folded(text), [])]
        return any(("cuts", folded(text)) in self._index(home) for home in homes)

    def cut_name(self, text: str, start: str, end: str) -> str | None:
        """The name of the clip that is cut from `text` at these times, as Kinetics' id_000020_000030 is."""
        try:
            times = float(start), float(end)
        except ValueError:
            return None
        own = _CUT.fullmatch(_video_stem(text))
        if own and (float(own[2]), float(own[3])) == times:
            return text
        forms = ("{}_{:06.0f}_{:06.0f}", "{}_{:g}_{:g}", "{}_{}_{}")
        names = [form.format(_video_stem(text), *times) for form in forms]
        return next(filter(self.matches, names), names[0])

    def find_all(self, wanted: Sequence[Wanted], read_hint: Callable[[str], str] = folded) -> list[Path]:
        """Each wanted clip, or one error for all those that are missing.

        Args:
            wanted: The clips.
            read_hint: Turns a folder's name into the hint that it answers to.
        """
        paths, missing = [], []
        for (where, text, _), matches in zip(wanted, self._narrowed(wanted, read_hint), strict=True):
            if len(matches) > 1:
                options = " or ".join(os.path.relpath(match, self.root) for match in matches[:4])
                raise InputError(
                    f"{where}: {text!r} could be {options}. Write the file's full path, or name the clips' "
                    f"folder with {ROOT_OPTION}."
                )
            paths += matches
            if not matches:
                missing.append(f"\n  {where}: {text}")
        if missing:
            more = f"\n  and {len(missing) - _MAX_REPORTED} more" if len(missing) > _MAX_REPORTED else ""
            verb = "is" if len(missing) == 1 else "are"
            raise InputError(
                f"{len(missing)} of {counted(len(wanted), 'listed clip')} {verb} missing from {self.root}. "
                f"Name the folder that the paths start from with {ROOT_OPTION}, restore the files, or remove "
                "the lines:" + "".join(missing[:_MAX_REPORTED]) + more
            )
        return paths

    def _narrowed(self, wanted: Sequence[Wanted], read_hint: Callable[[str], str]) -> list[list[Path]]:
        """Each clip's matches. A hint that tells some apart binds all, so that no namesake fills a gap."""

        @cache
        def answers(folder: Path) -> set[str]:
            return {read_hint(part) for part in Path(os.path.relpath(folder, self.root)).parts}

        @cache
        def by_hint(text: str) -> dict[str, set[Path]]:
            paths = defaultdict(set)
            for path in self.matches(text):
                for hint in answers(path.parent):
                    paths[hint].add(path)
            return paths

        found = [self.matches(clip.text) for clip in wanted]
        for kind in range(len(wanted[0].hints) if wanted else 0):
            if all(len(matches) < 2 for matches in found):
                break
            fitting = [by_hint(clip.text).get(clip.hints[kind], set()) for clip in wanted]
            narrowed = [sorted(fit.intersection(old)) for fit, old in zip(fitting, found, strict=True)]
            if any(0 < len(new) < len(old) for new, old in zip(narrowed, found, strict=True)):
                found = narrowed
        return found

    def _matches(self, text: str) -> list[Path]:
        if self.skipped:
            text = "/".join(PureWindowsPath(text).parts[self.skipped :])
        if not text or "\0" in text:
            return []
        if matches := self._matches_in(self.root, text):
            return matches
        first = folded(text.replace("\\", "/").removeprefix("./").partition("/")[0])
        homes = dict.fromkeys(self._homes.get(first, []) or self._homes.get(_video_stem(first), []))
        return [match for home in homes for match in self._matches_in(home, text)]

    def _matches_in(self, home: Path, text: str) -> list[Path]:
        for spelling in dict.fromkeys([text, text.replace("\\", "/")]):
            path = home / spelling
            # os.path answers False where Path raises, as on a title too long to be a name.
            if os.path.isfile(path) or (os.path.isdir(path) and _is_clip_folder(path)):  # noqa: PTH112, PTH113
                return [path]

        name = folded(path.name)
        stem = _video_stem(name)
        beside, flat = self._index(self._folder(path.parent)), self._index(home)
        return (
            [match for match in beside.get(("name", name), []) if match.is_file() or _is_clip_folder(match)]
            or beside.get(("features", name))
            or beside.get(("features", stem))
            or beside.get(("video", name))
            or flat.get(("features", stem))  # video_features writes all into one folder
            or beside.get(("number", name), [])
        )

    def _folder(self, path: Path) -> Path:
        """`path` as the disk spells it, for lists made where case does not matter."""
        if os.path.isdir(path) or path.parent == path:  # noqa: PTH112
            return path
        matches = self._index(self._folder(path.parent)).get(("name", folded(path.name)), [])
        return matches[0] if len(matches) == 1 else path


def widening_search(root: Path, also_beside: bool, most_folders: int) -> Iterator[Locator]:
    """Locators that look ever deeper into the folders in `root`, and then into those beside it.

    The last ones take ever more folders off the paths: as many off each, so that no namesake fills a gap.
    """
    yield Locator(root)
    for top in [root.absolute(), *([root.resolve().parent] if also_beside else [])]:
        level = [top]
        if top != root.absolute():
            yield Locator(root, level)
        for _ in range(_MAX_DEPTH):
            if level := [path for folder in level for path in _entries(folder) if path.is_dir()]:
                yield Locator(root, level)
    for homes in ([], [path for path in _entries(root.absolute()) if path.is_dir()]):
        for skipped in range(1, min(most_folders, _MAX_SKIPPED) + 1):
            yield Locator(root, homes, skipped)


def _is_clip_folder(path: Path) -> bool:
    return is_frame_folder(path) or is_feature_file(path)


def _video_stem(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(_VIDEO_SUFFIXES) else name


def _entries(folder: Path) -> list[Path]:
    return visible_entries(folder) if os.access(folder, os.R_OK | os.X_OK) and folder.is_dir() else []


def _index_folder(folder: Path) -> dict[tuple[str, str], list[Path]]:
    """The folder's contents by "name", "number", stem of a "video", and video of "features" or "cuts"."""
    index, by_model = defaultdict(list), defaultdict(list)
    entries = _entries(folder)
    features = dict.fromkeys(filter(is_feature_file, entries))
    videos = {path for path in entries if path not in features and is_video(path)}
    beside_videos = bool(videos) or (bool(features) and any(map(is_frame_folder, entries)))
    clips = set(without_companions(list(features), beside_videos))
    for path in entries:
        stem = folded(path.stem)
        index["name", folded(path.name)].append(path)
        if cut := _CUT.fullmatch(_video_stem(stem)):
            index["cuts", cut[1]].append(path)
        if stem.isdecimal() and (path in videos or path in clips):  # a spreadsheet saves 00042 as 42
            index["number", stem.lstrip("0") or "0"].append(path)
        if path in videos:
            index["video", stem].append(path)
        elif path in clips:
            index["features", stem].append(path)
            by_model["features", _MODEL_KEY.sub("", stem)].append(path)
            if has_clip_suffix(stem):  # mmaction2's extractor writes clip.mp4.pkl
                by_model["features", stem.rpartition(".")[0]].append(path)
    return {**by_model, **index}
