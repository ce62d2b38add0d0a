"""Comparing the sketches of videos.

The recordings of a fixed camera share all but what moves. So where the background is still, it alone says how
one video is to be laid over the other, and what moves must then be in the same place.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ocp_mmaction.datasets.sources.kernels import UNLIKE, best_match
from ocp_mmaction.datasets.sources.likeness import MOST_CHANGE, Distances
from ocp_mmaction.datasets.sources.neighbours import near_neighbours
from ocp_mmaction.datasets.sources.sketches import MAX_STEPS, SCENE_SIDE, SIDE, scene_and_thumbnails

_HINTS = 2
_PADDING = 2  # frames that an encoder may repeat at either end
_MARGIN = 1 / 8  # of each side is left out, since a crop may lack it
_MOST_WARP = 0.2  # of the side, that a crop moves a corner
_WORTH_WARPING = 1.15  # a distance between changes
_STILL, _DETAIL = 2.5, 3.0  # grey levels: what a still pixel varies by, and where detail is clipped
_LEAST_BACKGROUND = 0.25  # of the picture
_FLAT = 0.7  # grey levels of detail
_IN_PLACE, _OTHER_SCENE = 0.25, 1.15  # distances between details: correlations of 0.97 and a third
_MOST_DRIFT, _MOST_EXPLAINED = 0.04, 0.3  # thumbnail pixels, and a share of the difference
_IDENTITY = np.eye(2, 3, dtype=np.float32)


class VideoLikeness:
    """A `Likeness`. A copy may be encoded anew, scaled, trimmed, cropped, mirrored, brighter or noisy."""

    gap = 0.65

    def __init__(self, sketches: Sequence[np.ndarray]) -> None:
        self._sketches = sketches
        self._compared: dict[tuple[int, int], tuple[float, float, bool]] = {}
        self.summaries = np.stack([_summary(_Video.of(each).frames) for each in sketches])

    def hints(self) -> np.ndarray:
        """The clips with the most alike background, whatever moves in front of it."""
        videos = (_Video.of(each) for each in self._sketches)
        textures = zip(*(_textures(video) for video in videos), strict=True)
        rows = np.arange(len(self._sketches))
        return np.hstack([near_neighbours(np.stack(each), _HINTS, rows) for each in textures])

    def distances(self, pairs: np.ndarray) -> Distances:
        wanted = [(first, second) for first, second in pairs.tolist()]
        for pair in set(wanted) - self._compared.keys():
            self._compared[pair] = _compare(*(_Video.of(self._sketches[row]) for row in pair))
        rows = [self._compared[pair] for pair in wanted]
        whole, changes, close = np.reshape(rows, (-1, 3)).T
        return Distances(whole, changes, close.astype(bool))


class _Video(NamedTuple):
    scene: np.ndarray
    frames: np.ndarray

    @classmethod
    def of(cls, sketch: np.ndarray) -> "_Video":
        return cls(*scene_and_thumbnails(sketch))

    def mirrored(self) -> "_Video":
        return _Video(*(np.ascontiguousarray(part[..., ::-1]) for part in self))

    def warped(self, warp: np.ndarray) -> "_Video":
        """By an affine map of the scene's pixels."""
        small = _rescaled(warp, SIDE / SCENE_SIDE)
        return _Video(_warped(self.scene, warp), np.stack([_warped(frame, small) for frame in self.frames]))


class _Overlay(NamedTuple):
    """The frames that two videos share in time, and how far apart those are."""

    first: np.ndarray
    second: np.ndarray
    whole: float
    changes: float

    @classmethod
    def of(cls, short: _Video, long: _Video) -> "_Overlay":
        a, b = (_inner(video.frames).reshape(len(video.frames), -1) for video in (short, long))
        match = best_match(a - a.mean(), b - b.mean())
        first, second = short.frames[match >= 0], long.frames[match[match >= 0]]
        if not len(first):
            return cls(first, second, UNLIKE, UNLIKE)
        a, b = a[match >= 0], b[match[match >= 0]]
        return cls(first, second, _apart(a - a.mean(), b - b.mean()), _apart(a - a.mean(0), b - b.mean(0)))


def _compare(first: _Video, second: _Video) -> tuple[float, float, bool]:
    short, long = sorted((first, second), key=lambda video: len(video.frames))
    ways = [(_Overlay.of(way, long), way) for way in (short, short.mirrored())]
    overlay, short = min(ways, key=lambda way: way[0].whole + way[0].changes)
    if overlay.changes > _WORTH_WARPING:
        return overlay.whole, overlay.changes, False
    background = _background(short, long)
    if (warp := _crop(short, long, overlay, background)) is not None:
        moved = long.warped(warp)
        if (better := _Overlay.of(short, moved)).whole < overlay.whole:
            long, overlay = moved, better
    close = overlay.changes < MOST_CHANGE
    if background is not None:
        details = [_detail(video.scene)[background] for video in (short, long)]
        if min(detail.std() for detail in details) > _FLAT and _apart(*details) > _OTHER_SCENE:
            return UNLIKE, UNLIKE, False
        # Two takes of one movement, begun at different points, overlap too. A trim lies within its original.
        spare = min(_PADDING, len(long.frames) - len(short.frames))
        within = len(overlay.first) + spare >= len(short.frames) or len(long.frames) == MAX_STEPS
        close = close and within and not _drifts(overlay)
    return overlay.whole, overlay.changes, close


def _background(first: _Video, second: _Video) -> np.ndarray | None:
    """The pixels of the scene that are still in both videos, or None if the camera moves."""
    still = np.zeros((SIDE, SIDE), np.uint8)
    _inner(still)[:] = _inner(np.maximum(first.frames.std(0), second.frames.std(0))) < _STILL
    if _inner(still).mean() < _LEAST_BACKGROUND:
        return None
    return cv2.resize(still, (SCENE_SIDE, SCENE_SIDE), interpolation=cv2.INTER_NEAREST).astype(bool)


def _crop(short: _Video, long: _Video, overlay: _Overlay, background: np.ndarray | None) -> np.ndarray | None:
    """The slight affine map that lays `long` over `short`, if there is one."""
    warp = _fitted(overlay.first.mean(0), overlay.second.mean(0), _IDENTITY)
    warp = None if warp is None else _rescaled(warp, SCENE_SIDE / SIDE)
    if background is not None:
        details = [_detail(video.scene) for video in (short, long)]
        if min(detail[background].std() for detail in details) < _FLAT:
            return None
        if _apart(*(detail[background] for detail in details)) < _IN_PLACE:
            return None
        warp = _fitted(details[0], details[1], _IDENTITY if warp is None else warp)
    if warp is None:
        return None
    corners = SCENE_SIDE * np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    moved = warp[:, :2] @ corners + warp[:, 2:] - corners
    return warp if np.abs(moved).max() < _MOST_WARP * SCENE_SIDE else None


def _drifts(overlay: _Overlay) -> bool:
    """Whether what moves is displaced: a shift of each frame explains much of the difference between them."""
    a, b = (frames - frames.mean(0) for frames in overlay[:2])
    a *= np.linalg.norm(b) / np.linalg.norm(a)
    slopes = _inner(np.stack(np.gradient((a + b) / 2, axis=(1, 2)), 1)).reshape(len(a), 2, -1)
    gaps = _inner(a - b).reshape(len(a), -1, 1)
    pull = slopes @ gaps
    shifts = np.linalg.solve(slopes @ slopes.transpose(0, 2, 1) + np.eye(2), pull)
    explained = np.vdot(shifts, pull) / (np.vdot(gaps, gaps) + 1e-6)
    return bool(explained > _MOST_EXPLAINED and np.median(np.linalg.norm(shifts, axis=1)) > _MOST_DRIFT)


def _fitted(target: np.ndarray, picture: np.ndarray, start: np.ndarray) -> np.ndarray | None:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4)
    blur, everywhere = 1 if len(target) == SIDE else 5, np.ones(picture.shape, np.uint8)
    try:
        _, warp = cv2.findTransformECC(
            target, picture, start.copy(), cv2.MOTION_AFFINE, stop, everywhere, blur
        )
    except cv2.error:  # it did not converge
        return None
    return warp


def _rescaled(warp: np.ndarray, factor: float) -> np.ndarray:
    """The same map for pictures `factor` times as large. Coordinates count from the middle of a pixel."""
    linear, origin = warp[:, :2], np.full(2, (factor - 1) / 2)
    return np.column_stack([linear, factor * warp[:, 2] + origin - linear @ origin]).astype(np.float32)


def _warped(picture: np.ndarray, warp: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, warp, picture.shape[:2], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _summary(frames: np.ndarray) -> np.ndarray:
    """Coarse pictures of the scene and of where it changes, the same for a mirrored or brighter copy."""
    pictures = frames.mean(0) - frames.mean(), frames.std(0)
    return np.ravel([_either_way_round(_shrunk(picture, SIDE // 2)) for picture in pictures])


def _textures(video: _Video) -> list[np.ndarray]:
    """Unit vectors, the same for a mirrored copy: a coarse one that outlasts a crop, and what is still."""
    still = (video.frames.std(0) < _STILL).repeat(2, 0).repeat(2, 1)
    pictures = _detail(_shrunk(video.scene, SIDE)), still * _shrunk(_detail(video.scene), 2 * SIDE)
    textures = [_either_way_round(picture)[0].ravel() for picture in pictures]
    return [texture / (np.linalg.norm(texture) + 1e-6) for texture in textures]


def _either_way_round(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, right = np.hsplit(picture, 2)
    return left + right[:, ::-1], np.abs(left - right[:, ::-1])


def _detail(picture: np.ndarray) -> np.ndarray:
    """Its texture, clipped so that a few strong edges do not outweigh the rest."""
    bands = cv2.GaussianBlur(picture, (0, 0), 0.7) - cv2.GaussianBlur(picture, (0, 0), 2)
    return bands.clip(-_DETAIL, _DETAIL)


def _shrunk(picture: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)


def _inner(frames: np.ndarray) -> np.ndarray:
    margin = round(_MARGIN * SIDE)
    return frames[..., margin:-margin, margin:-margin]


def _apart(a: np.ndarray, b: np.ndarray) -> float:
    """The distance between the two as unit vectors."""
    size = np.linalg.norm(a) * np.linalg.norm(b)
    return float(np.sqrt(max(0, 2 - 2 * np.vdot(a, b) / size))) if size > 1e-3 else UNLIKE
