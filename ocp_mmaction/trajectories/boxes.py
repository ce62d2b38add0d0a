"""Boxes around people, in DenseTrackStab's files (.bb): finding a video's file, reading and scaling it."""

import os
import re
import zlib
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories.text import split_lines
from ocp_mmaction.wording import counted

_LAYOUT = "Each line is a frame number, then `x1 y1 x2 y2 score` for each person, with blanks between."
_STARTS_WITH_NUMBER = re.compile(r"'?[-+.]?\d")


def find_box_file(video: Path, place: str | Path | None) -> Path | None:
    """A video's box file, given the file itself, a folder of such files, or None for no boxes.

    In a folder, the file that repeats most of the video's path wins: `data/wave/a.avi` takes
    `data/wave/a.bb`, else `wave/a.bb`, else `a.bb`. If none exists, reading the last will say so.
    """
    if not place:
        return None
    if not Path(place).is_dir():
        return Path(place)
    video = Path(os.path.abspath(video))  # noqa: PTH100  # a link counts under its own name
    folders = video.parent.parts[1:]
    names = [video.name, video.stem] if video.is_dir() else [video.stem]
    candidates = [
        Path(place, *folders[first:], f"{name}.bb") for first in range(len(folders) + 1) for name in names
    ]
    return next((path for path in candidates if path.is_file()), Path(place, f"{names[0]}.bb"))


def refuse_shared_boxes(
    box_files: Mapping[Path, Path | None], identity: Callable[[Path], Hashable] = Path.resolve
) -> None:
    """Check, given each video's box file, that none serves two videos whose `identity` differs."""
    owners: dict[Path, Path] = {}
    for video, boxes in box_files.items():
        if (
            boxes
            and boxes.is_file()
            and identity(owner := owners.setdefault(boxes, video)) != identity(video)
        ):
            raise InputError(
                f"{boxes} would serve both {owner} and {video}. Give each video a box file of its own name, "
                "or put the boxes in subfolders named as the videos' folders are."
            )


class BoxFile:
    """A video's boxes, which count in the frames and the pixels of the source."""

    def __init__(self, path: Path) -> None:
        self._path, self._frames = path, read_boxes(path)

    def scaled(self, index: int, scale: tuple[float, float]) -> np.ndarray:
        """The boxes of the `Frame` that has this `index` and `scale`, in the pixels of its image."""
        if index >= len(self._frames):
            raise InputError(
                f"{self._path} ends before frame {index}: it lists {counted(len(self._frames), 'frame')}. "
                "Give every frame of the video a line, even if it has no boxes."
            )
        return self._frames[index] * np.tile(scale, 2)


def read_boxes(path: str | Path) -> list[np.ndarray]:
    """Return each frame's (n, 4) boxes x1, y1, x2, y2.

    The first line that starts with a number is frame 0, whichever number that is. Other lines are skipped.
    """
    try:
        lines = list(split_lines(Path(path)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    frames: list[np.ndarray] = []
    expected = None
    for number, values in lines:
        if not _STARTS_WITH_NUMBER.match(values[0]):
            continue
        try:
            frame, boxes = _parse(values)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}. {_LAYOUT}") from error
        # Lines count by position, so one that is missing or repeated would shift all the later boxes.
        if expected not in (None, frame):
            raise InputError(
                f"{path}, line {number}: found frame {frame} where {expected} belongs. "
                "Give every frame exactly one line, in order, even if it has no boxes."
            )
        expected = frame + 1
        frames.append(boxes)
    if not frames:
        raise InputError(f"{path} lists no frames. {_LAYOUT}")
    return frames


def _parse(texts: list[str]) -> tuple[int, np.ndarray]:
    values = np.array(texts, np.float64)
    if not np.isfinite(values).all() or values[0] % 1:
        raise ValueError("the frame number must be whole and every value finite")
    if len(values) % 5 != 1:
        raise ValueError(f"{len(values) - 1} values follow the frame number")
    boxes = values[1:].reshape(-1, 5)[:, :4]
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("a box ends before it starts, as if it gave a width and a height")
    return int(values[0]), boxes
