"""Reading DenseTrackStab's files of boxes around people (.bb)."""

import re
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError

_LAYOUT = "Each line is a frame number, then `x1 y1 x2 y2 score` for each person, with blanks between."
_STARTS_WITH_NUMBER = re.compile(r"[\s\"',;]*[-+.]?\d")


def read_boxes(path: str | Path) -> list[np.ndarray]:
    """Return each frame's (n, 4) boxes x1, y1, x2, y2.

    The first line that starts with a number is frame 0, whichever number that is. Other lines are skipped.
    """
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    frames: list[np.ndarray] = []
    expected = None
    for number, line in enumerate(lines, start=1):
        if not _STARTS_WITH_NUMBER.match(line):
            continue
        try:
            frame, boxes = _parse(line)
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


def _parse(line: str) -> tuple[int, np.ndarray]:
    values = np.array(line.split(), np.float64)
    if not np.isfinite(values).all() or values[0] % 1:
        raise ValueError("the frame number must be whole and every value finite")
    if len(values) % 5 != 1:
        raise ValueError(f"{len(values) - 1} values follow the frame number")
    boxes = values[1:].reshape(-1, 5)[:, :4]
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("a box ends before it starts, as if it gave a width and a height")
    return int(values[0]), boxes
