"""How alike two clips are: roughly by their summaries, and closely by laying one over the other."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from ocp_mmaction.datasets.sources.kernels import UNLIKE, best_match, pair_distances
from ocp_mmaction.datasets.sources.sketches import SIDE, are_thumbnails

_MOST_CHANGE = 0.6  # between the changes of copies, as unit vectors. Unrelated ones are 1.41 apart
_MOST_WARP = 0.2  # of the frame's side
_CODEC_ERROR = 4.0  # grey levels, at the worst pixel of a thumbnail
_CHUNK = 1024  # clips summarised at once


class Distances(NamedTuple):
    """Between pairs of clips that are laid over each other.

    Attributes:
        whole: The distance between all that they show.
        changes: That between their changes over time, which a shared background does not lessen.
        close: Whether they are near enough to be copies.
    """

    whole: np.ndarray
    changes: np.ndarray
    close: np.ndarray


class Likeness(Protocol):
    """Compares the clips of one set.

    Attributes:
        summaries: (clips, values) that tell a clip's scene, and that a trim changes little.
        marks: (clips, values), each of which stays the same in a lossless trim that keeps one certain step.
    """

    summaries: np.ndarray
    marks: np.ndarray

    def distances(self, pairs: np.ndarray) -> Distances: ...


def likeness_of(sketches: Sequence[np.ndarray]) -> Likeness:
    """The comparison that suits these sketches."""
    return _Videos(sketches) if are_thumbnails(sketches) else _Features(sketches)


class _Features:
    def __init__(self, sketches: Sequence[np.ndarray]) -> None:
        self.steps = np.concatenate(sketches)
        self.starts = np.cumsum([0, *map(len, sketches)])
        chunks = (self.starts[first : first + _CHUNK + 1] for first in range(0, len(sketches), _CHUNK))
        self.summaries = np.concatenate([self._mean_and_deviation(starts) for starts in chunks])
        self.marks = np.maximum.reduceat(self.steps[:, :4], self.starts[:-1])

    def _mean_and_deviation(self, starts: np.ndarray) -> np.ndarray:
        steps = self.steps[starts[0] : starts[-1]].astype(float)
        firsts, lengths = starts[:-1] - starts[0], np.diff(starts)[:, None]
        mean = np.add.reduceat(steps, firsts) / lengths
        variance = np.add.reduceat(steps * steps, firsts) / lengths - mean * mean
        return np.hstack([mean, np.sqrt(variance.clip(0))])

    def distances(self, pairs: np.ndarray) -> Distances:
        whole, changes = pair_distances(self.steps, self.starts, np.ascontiguousarray(pairs)).T
        return Distances(whole, changes, changes < _MOST_CHANGE)


class _Videos:
    def __init__(self, sketches: Sequence[np.ndarray]) -> None:
        self.sketches = sketches
        self.summaries = np.stack([_video_summary(frames) for frames in sketches])
        self.marks = np.empty((len(sketches), 0))  # no codec keeps a value

    def distances(self, pairs: np.ndarray) -> Distances:
        rows = [_compare_videos(self.sketches[first], self.sketches[second]) for first, second in pairs]
        whole, changes, close = np.reshape(rows, (-1, 3)).T
        return Distances(whole, changes, close.astype(bool))


def _video_summary(frames: np.ndarray) -> np.ndarray:
    """Coarse pictures of the scene and of where it changes, the same for a mirrored or brighter copy."""
    values = frames.astype(np.float32)
    parts = []
    for picture in (values.mean(0) - values.mean(), values.std(0)):
        left, right = np.hsplit(cv2.resize(picture, (8, 8), interpolation=cv2.INTER_AREA), 2)
        parts += [left + right[:, ::-1], np.abs(left - right[:, ::-1])]
    return np.ravel(parts)


def _compare_videos(first: np.ndarray, second: np.ndarray) -> tuple[float, float, bool]:
    short, long = (frames.astype(np.float32) for frames in sorted((first, second), key=len))
    attempts = [_overlaid(short, long), _overlaid(np.ascontiguousarray(short[..., ::-1]), long)]
    best = min(attempts, key=lambda attempt: attempt.whole)
    if best.changes < 1.2 and (warped := _warped(best)):
        best = min(best, warped, key=lambda attempt: attempt.whole)
    return best.whole, best.changes, best.changes < _MOST_CHANGE and best.worst < _CODEC_ERROR


class _Overlay(NamedTuple):
    short: np.ndarray
    long: np.ndarray
    match: np.ndarray
    whole: float
    changes: float
    worst: float


def _overlaid(short: np.ndarray, long: np.ndarray, slack: float = 0.0) -> _Overlay:
    a, b = (frames.reshape(len(frames), -1) for frames in (short, long))
    match = best_match(a - a.mean(), b - b.mean())
    if not (match >= 0).any():
        return _Overlay(short, long, match, UNLIKE, UNLIKE, np.inf)
    a, b = a[match >= 0], b[match[match >= 0]]
    whole = _unit_distance(a - a.mean(), b - b.mean())
    a, b = a - a.mean(0), b - b.mean(0)
    gain = np.linalg.norm(b) / (np.linalg.norm(a) + 1e-6)
    worst = float(np.median(np.abs(gain * a - b).max(1)))
    return _Overlay(short, long, match, whole, _unit_distance(a, b), worst - slack * float(np.abs(b).max()))


def _unit_distance(a: np.ndarray, b: np.ndarray) -> float:
    size = np.linalg.norm(a) * np.linalg.norm(b)
    return float(np.sqrt(max(0, 2 - 2 * np.vdot(a, b) / size))) if size > 1e-3 else UNLIKE


def _warped(overlay: _Overlay) -> _Overlay | None:
    short, long, match = overlay[:3]
    scenes = np.median(short[match >= 0], 0), np.median(long[match[match >= 0]], 0)
    with suppress(cv2.error):
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
        _, warp = cv2.findTransformECC(*scenes, np.eye(2, 3, dtype="f4"), cv2.MOTION_AFFINE, stop, None, 1)
        corners = np.array([[0, 0, 1], [0, SIDE, 1], [SIDE, 0, 1], [SIDE, SIDE, 1]]).T
        moved = np.abs(warp @ corners - corners[:2]).max() / SIDE
        if moved < _MOST_WARP:
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            frames = np.stack(
                [
                    cv2.warpAffine(f, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
                    for f in long
                ]
            )
            return _overlaid(short[:, 2:-2, 2:-2], frames[:, 2:-2, 2:-2], min(0.15, 3 * moved))
    return None
