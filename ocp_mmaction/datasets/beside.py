"""A user's own features beside each clip, such as pose beside video, as further streams of a model."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ocp_mmaction.checkpoints.description import Description, FileStream
from ocp_mmaction.datasets.annotations import Unit
from ocp_mmaction.datasets.annotations.records import folded
from ocp_mmaction.datasets.feature_files import (
    columns_of,
    common_width,
    is_feature_file,
    read_features,
    without_companions,
)
from ocp_mmaction.datasets.resampling import resampled
from ocp_mmaction.errors import InputError, checked_rate
from ocp_mmaction.features.settings import build_settings
from ocp_mmaction.video import VIDEO_SUFFIXES, find_videos, frame_edges
from ocp_mmaction.wording import counted

_DEEPLABCUT = re.compile(r"(dlc|deepcut)_.*")  # follows the video's stem in the names that it gives
# Trackers lose a few frames at the end, and networks the last window.
_SLACK_ROWS, _SLACK_SECONDS = 2, 0.1
_SLACK_RATE = 0.25  # between a rate that is given and that of a video's faster frames


@dataclass(frozen=True)
class FileSettings:
    """Where one stream's files are.

    Attributes:
        folder: Holds a feature file for each clip, under the clip's relative path or its stem. For one clip
            it may be the file itself.
        fps: Rows a second. With None, a file's rows are spread evenly over its clip.
        time_axis: 1 for files of (channels, time), or 0 to confirm (time, channels).
    """

    folder: str = ""
    fps: float | None = None
    time_axis: int | None = None

    def __post_init__(self) -> None:
        if not self.folder:
            raise InputError("A stream of data.files needs its folder, as in dict(folder='poses', fps=25).")
        object.__setattr__(self, "folder", str(self.folder))
        if self.fps is not None:
            checked_rate(f"The fps of {self.folder}", self.fps)


def file_settings(files: Mapping[str, Any] | None, where: str = "files") -> dict[str, FileSettings]:
    """Each stream's settings, from its folder alone or from a dict of them."""
    if not isinstance(files or {}, Mapping):
        raise InputError(f"{where} is {files!r}. Write it as dict(pose=dict(folder='poses', fps=25)).")
    return {
        name: build_settings(
            FileSettings,
            dict(folder=place) if isinstance(place, str | PathLike) else place,
            f"{where}.{name}",
        )
        for name, place in (files or {}).items()
    }


@dataclass(frozen=True)
class FilesBeside:
    """One stream's files.

    Attributes:
        width: Its channels.
        stream: How its files are read.
        files: Each clip's, or why it has none.
    """

    width: int
    stream: FileStream
    files: Mapping[Path, Path | InputError]

    def file_of(self, clip: Path) -> Path:
        """The clip's file."""
        if isinstance(found := self.files[clip], InputError):
            raise found
        return found

    def read(self, clip: Path, edges: np.ndarray, unit: Unit = "seconds") -> np.ndarray:
        """`(steps, width)`: a clip's file, brought to the steps between `edges`."""
        file, fps, length = self.file_of(clip), self.stream.fps, float(edges[-1])
        features = read_features(file, self.width, self.stream.time_axis, self.stream.columns, fps)
        if fps and unit == "steps":
            raise InputError(f"{file} has a rate, but {clip} has none to meet it. Give that with --fps.")
        if frames := _frames_of(clip, len(features), fps):
            return resampled(features, 1, _as_rows(edges, frames))
        if fps and abs(len(features) / fps - length) > _SLACK_ROWS / fps + _SLACK_SECONDS:
            raise InputError(
                f"{file} has {counted(len(features), 'row')}, or {len(features) / fps:.2f} s at {fps:g} a "
                f"second, but {clip.name} lasts {length:.2f} s. Correct the file or the rate: "
                f"{len(features) / length:.4g} would fit. With no rate, each file is spread over its clip."
            )
        return resampled(features, fps or len(features) / length, edges)


def _frames_of(clip: Path, rows: int, fps: float | None) -> list[float]:
    """The edges of a video's frames, if a file has a row for each and states no other rate. Else none."""
    if clip.is_dir() or is_feature_file(clip):
        return []
    frames = frame_edges(clip)
    is_own_rate = not fps or abs(fps * np.quantile(np.diff(frames), 0.25) - 1) < _SLACK_RATE
    return frames if len(frames) == rows + 1 and is_own_rate else []


def _as_rows(times: np.ndarray, frames: Sequence[float]) -> np.ndarray:
    """Times as counts of frames. One frame more lets the last step run past the end."""
    return np.interp(times, [*frames, max(frames[-1], times[-1]) + 1], np.arange(len(frames) + 1))


def find_beside(
    places: Mapping[str, FileSettings], clips: Sequence[Path], trained: Description | None = None
) -> dict[str, FilesBeside]:
    """Each stream's files for these clips. A trained model says which streams, and how they are read."""
    if trained and (missing := [name for name in trained.files if name not in places]):
        raise InputError(
            f"The model also reads each clip's {missing[0]!r} file. Give --files {missing[0]}=FOLDER for "
            f"`ocp`, data.files.{missing[0]}.folder in a config, or files=dict({missing[0]}=...) in Python."
        )
    if trained and (unknown := [name for name in places if name not in trained.files]):
        raise InputError(f"The model reads no {unknown[0]!r} files. Leave out {places[unknown[0]].folder}.")
    found = {}
    for name, place in places.items():
        files = _match(name, Path(place.folder), clips)
        if trained:
            fps, axis, columns = trained.files[name]
            stream = FileStream(
                place.fps or fps, axis if place.time_axis is None else place.time_axis, columns
            )
            found[name] = FilesBeside(trained.streams[name], stream, files)
        else:
            found[name] = _described(place, files)
    return found


def _described(place: FileSettings, files: Mapping[Path, Path | InputError]) -> FilesBeside:
    present = [file for file in files.values() if isinstance(file, Path)]
    if not present:
        raise InputError(f"{next(iter(files.values()))} No other clip has one either.")
    width = common_width(present, place.time_axis)
    return FilesBeside(width, FileStream(place.fps, place.time_axis, _first_columns(present)), files)


def _first_columns(files: Sequence[Path]) -> tuple[str, ...]:
    for file in files:
        try:
            return columns_of(file)
        except InputError:  # it is named when its clip is looked at
            continue
    return ()


def _match(name: str, folder: Path, clips: Sequence[Path]) -> dict[Path, Path | InputError]:
    """Each clip's file: of those with its stem, the one whose folders end most as the clip's do."""
    if not folder.exists():
        raise InputError(f"{folder}, given for the {name!r} files, does not exist. Check the path.")
    if is_feature_file(folder):
        if len(set(clips)) > 1:
            raise InputError(f"{folder} is one clip's file. For several clips, give a folder of them.")
        return dict.fromkeys(clips, folder)
    by_ending = _by_ending(name, folder)
    found: dict[Path, Path | InputError] = {}
    claims: dict[Path, list[tuple[int, Path]]] = defaultdict(list)
    for clip in dict.fromkeys(clips):
        endings = _endings(clip.absolute().parent, _stem(clip))
        shared = list(takewhile(by_ending.__contains__, endings))
        files = by_ending[shared[-1]] if shared else []
        if len(files) == 1:
            found[clip] = files[0]
            claims[files[0]].append((len(shared), clip))
        else:
            problem = f"could be {' or '.join(map(str, files[:4]))}" if files else f"is missing from {folder}"
            found[clip] = InputError(
                f"The {name!r} file of {clip} {problem}. Save it as {clip.parent.name}/{clip.stem}.npy."
            )
    for file, rivals in claims.items():
        *others, (likeness, best) = sorted(rivals)
        losers = rivals if others and others[-1][0] == likeness else others
        for _, clip in losers:
            other = others[-1][1] if clip == best else best
            found[clip] = InputError(
                f"{file} could be the {name!r} file of {clip} or of {other}. Give each its own, in folders "
                "like the clips'."
            )
    return found


def _by_ending(name: str, folder: Path) -> dict[tuple[str, ...], list[Path]]:
    """The feature files in a folder by their clips' stems, alone and with ever more of the folders above."""
    files = [path for path in find_videos(folder, also=is_feature_file) if is_feature_file(path)]
    by_ending = defaultdict(list)
    for file in without_companions(files, beside_videos=False):
        stem = _DEEPLABCUT.sub("", _stem(file))
        for each in {stem, re.sub(rf"[-_. ]{re.escape(folded(name))}$", "", stem)}:
            for ending in _endings(file.relative_to(folder).parent, each):
                by_ending[ending].append(file)
    return dict(by_ending)


def _endings(folder: Path, stem: str) -> list[tuple[str, ...]]:
    parts = (*map(folded, folder.parts), stem)
    return [parts[-count:] for count in range(1, len(parts) + 1)]


def _stem(path: Path) -> str:
    """The name without its suffix, and without the video's in clip.mp4.npy."""
    name = Path(folded(path.name if path.is_dir() else path.stem))
    return name.stem if name.suffix in VIDEO_SUFFIXES else name.name
