"""Drawing videos whose classes hold the same three movements in different orders."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np

from ocp_mmaction.video import write_video

_WIDTH, _HEIGHT = 160, 120
_MARGIN = 40  # pixels of scene around the view, for the camera to drift over
_SIDE = 32  # of a tile
_FRAMES_A_MOVEMENT = 18
_IDLE_FRAMES = 15  # at either end, so that no movement's trajectories are cut off
# A pause that outlasts a trajectory keeps a frame's features from holding two movements. Its length varies,
# or the moment at which tracks are renewed would tell a movement's place. Average pooling could read either.
_PAUSE = 16
_DRIFT = 15  # most pixels that the camera strays from the middle
_COLOURS = {"slide": (60, 60, 230), "drop": (70, 200, 70), "spin": (230, 120, 50)}  # BGR
_TRAVEL = {"slide": (0, (40, 0)), "drop": (0, (0, 40)), "spin": (170, (0, 0))}  # degrees, and pixels (x, y)


def _texture(rng: np.random.Generator, width: int, height: int, grain: int) -> np.ndarray:
    """Blotches between 0 and 1, which give the tracker something to hold."""
    coarse = rng.random((height // grain + 1, width // grain + 1, 1), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]


def _placement(movement: str, centre: np.ndarray, progress: float) -> np.ndarray:
    """The affine map from a tile to the scene, as its movement goes from 0 to 1."""
    degrees, pixels = _TRAVEL[movement]
    matrix = cv2.getRotationMatrix2D((_SIDE / 2, _SIDE / 2), degrees * progress, 1)
    matrix[:, 2] += centre - _SIDE / 2 + (progress - 0.5) * np.array(pixels)
    return matrix


def _scenes(order: Sequence[str], rng: np.random.Generator, pause: int) -> Iterator[tuple[str, np.ndarray]]:
    """One tile after another appears somewhere and moves. Each scene comes with its movement, or ""."""
    size = (_WIDTH + 2 * _MARGIN, _HEIGHT + 2 * _MARGIN)
    ground = (rng.uniform(70, 110, 3) + 70 * _texture(rng, *size, grain=7)).astype(np.uint8)
    for place, movement in enumerate(order):
        yield from [("", ground)] * ((pause if place else _IDLE_FRAMES) + rng.integers(pause + 1))
        tile = (np.array(_COLOURS[movement]) * (0.3 + 0.7 * _texture(rng, _SIDE, _SIDE, grain=4))).astype(
            np.uint8
        )
        centre = _MARGIN + rng.uniform(40, (_WIDTH - 40, _HEIGHT - 40))
        for progress in np.linspace(0, 1, _FRAMES_A_MOVEMENT + rng.integers(4)):
            placement = _placement(movement, centre, progress)
            scene = cv2.warpAffine(tile, placement, size, ground.copy(), borderMode=cv2.BORDER_TRANSPARENT)
            yield movement, scene
    yield from [("", ground)] * (_IDLE_FRAMES + pause // 2)


def draw_labelled(
    order: Sequence[str], rng: np.random.Generator, pause: int
) -> Iterator[tuple[str, np.ndarray]]:
    """The movements, one to two times `pause` frames apart, seen by a drifting camera, frame by frame."""
    drift = rng.uniform(-_DRIFT, _DRIFT, 2)
    scenes = list(_scenes(order, rng, pause))
    for (movement, scene), shift in zip(scenes, np.linspace(-drift, drift, len(scenes)), strict=True):
        view = np.column_stack([np.eye(2), -_MARGIN - shift])
        yield movement, cv2.warpAffine(scene, view, (_WIDTH, _HEIGHT))


def draw_frames(order: Sequence[str], rng: np.random.Generator, pause: int = 0) -> Iterator[np.ndarray]:
    """The same without their movements' names."""
    return (image for _, image in draw_labelled(order, rng, pause))


def set_paths(folder: Path, clips_a_class: int, seed: int) -> dict[Path, Sequence[str]]:
    """The files of a set, in a folder for each of the six orders, each with its order."""
    return {
        folder / "-".join(order) / f"{'-'.join(order)}_{seed}_{number}.mp4": order
        for order in permutations(_COLOURS)
        for number in range(clips_a_class)
    }


def draw_set(folder: Path, clips_a_class: int, seed: int) -> None:
    """Write those files."""
    rng = np.random.default_rng(seed)
    for path, order in set_paths(folder, clips_a_class, seed).items():
        write_video(path, draw_frames(order, rng, _PAUSE), fps=25)
