"""The pyramid's levels, the arrays that hold them, and resampling between them.

All levels of a quantity share one array, stacked from the finest down. Each row ends in a margin, so
that a kernel may run a vector past the level's width, and may use columns -16 to -1, which are the end
of the row before.
"""

import math
from typing import NamedTuple

import numpy as np

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.kernels.simd import (
    LANES,
    LINE,
    Memory,
    Value,
    deinterleave,
    join,
    minimum,
    vectorised,
    where,
)
from ocp_mmaction.trajectories.settings import TrackSettings

_GROUP = 4  # taps applied in one pass


class Resampling(NamedTuple):
    """A separable linear map for each level. Axis 0 is x, axis 1 is y."""

    starts: np.ndarray  # (level, axis, output): the first input that an output reads
    weights: np.ndarray  # (level, axis, tap, output)
    taps: np.ndarray  # (level, axis)


class Pyramid:
    """The geometry for one frame size.

    Attributes:
        scales: How many times smaller than the frame each level is.
        levels: (level, 3): first row in the stack, width, height.
        smoothing: From the finest level to each level, blurred, for optical flow.
        shrinking: To each level from the next finer one.
        growing: To each level from the next coarser one, for flow, whose values grow too.
    """

    def __init__(self, width: int, height: int, settings: TrackSettings) -> None:
        reduction = max(1, min(width, height) / (settings.short_side or math.inf))
        width, height = round(width / reduction), round(height / reduction)
        count = sum(min(width, height) ** 2 >= settings.patch**2 * 2**k for k in range(settings.levels))
        steps = np.cumprod([1] + [math.sqrt(2)] * (count - 1), dtype=np.float32)
        sizes = np.rint(np.array([width, height], np.float32) / steps[:, None]).astype(np.int64)
        self.scales = steps * np.float32(reduction)
        self.levels = np.column_stack([np.cumsum(sizes[:, 1]) - sizes[:, 1], sizes])
        self.rows = int(sizes[:, 1].sum())
        self.pitch = (math.ceil(width / LINE) + 2) * LINE
        sharp = [np.ones(1)] * count
        self.smoothing = _resampling(sizes[[0] * count], sizes, [_blur_taps(s) for s in steps])
        self.shrinking = _resampling(sizes[[0, *range(count - 1)]], sizes, sharp)
        self.growing = _resampling(sizes[[*range(1, count), -1]], sizes, sharp)
        self.growing.weights[:, 1] *= math.sqrt(2)


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros of a four-byte type that start on a cache line, with two vectors to spare on each side."""
    size = math.prod(shape)
    memory: np.ndarray = np.zeros(size + 5 * LINE, dtype)
    start = 2 * LINE + -memory.ctypes.data % (4 * LINE) // 4
    return memory[start : start + size].reshape(shape)


def gaussian(radius: int, sigma: float) -> np.ndarray:
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return taps / taps.sum()


def mirror(position: Value, size: Value) -> Value:
    """Reflect a position just outside 0..size-1, without repeating the edge."""
    return where(position < 0, 0 - position, minimum(position, 2 * size - 2 - position))


@vectorised
def mirror_ends(image: Memory, width: Value, row: Value) -> None:
    image[row, -1] = image.item(row, 1)
    image[row, width] = image.item(row, width - 2)


@vectorised
def repeat_ends(image: Memory, width: Value, row: Value) -> None:
    image[row, -LANES] = image.item(row, 0).spread()
    image[row, width] = image.item(row, width - 1).spread()


def _blur_taps(scale: np.floating) -> np.ndarray:
    sigma = (float(scale) - 1) / 2
    return gaussian(max(1, round(5 * sigma) // 2), sigma) if sigma else np.array([0.25, 0.5, 0.25])


def _band(source: int, target: int, blur: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts and (tap, output) weights of a mirrored blur followed by a bilinear resize."""
    position = np.clip((np.arange(target) + 0.5) * source / target - 0.5, 0, source - 1).astype(np.float32)
    left = np.minimum(position.astype(np.int64), source - 2)
    share = position - left
    inputs = np.abs(left + np.arange(len(blur) + 1)[:, None] - len(blur) // 2)
    inputs = np.minimum(inputs, 2 * source - 2 - inputs)
    taps = math.ceil(len(inputs) / _GROUP) * _GROUP
    starts = np.minimum(inputs.min(axis=0), source - taps)
    weights = np.zeros((taps, target))
    combined = np.outer([*blur, 0], 1 - share) + np.outer([0, *blur], share)
    np.add.at(weights, (inputs - starts, np.arange(target)), combined)
    return starts, weights


def _resampling(sources: np.ndarray, targets: np.ndarray, blurs: list[np.ndarray]) -> Resampling:
    count, outputs = len(blurs), math.ceil(targets.max() / LANES) * LANES
    table = Resampling(
        aligned(count, 2, outputs, dtype=np.int32),
        aligned(count, 2, len(blurs[-1]) + _GROUP, outputs),
        np.zeros((count, 2), np.int64),
    )
    for level, axis in np.ndindex(count, 2):
        starts, weights = _band(int(sources[level, axis]), int(targets[level, axis]), blurs[level])
        table.starts[level, axis, : len(starts)] = starts
        table.weights[level, axis, : len(weights), : len(starts)] = weights
        table.taps[level, axis] = len(weights)
    return table


def _gather(image: Memory, row: Value | int, starts: Memory, x: Value, tap: Value | int) -> list[Value]:
    """For a vector of outputs, the four inputs from `tap` on."""
    spots = [starts.item(0, x + lane).cast(x.element) for lane in range(LANES)]
    return deinterleave(join([image.load(_GROUP, row, spot + tap) for spot in spots]))


@vectorised
def _resample_down(
    source: Memory, row: Value, step: Value, weights: Memory, tap: Value, y: Value, line: Memory, x: Value
) -> None:
    total = where(tap > 0, line[0, x], 0.0)
    for k in range(_GROUP):
        total += source[row + (tap + k) * step, x] * weights.item(1, tap + k, y)
    line[0, x] = total


@vectorised
def _resample_across(
    line: Memory, starts: Memory, weights: Memory, tap: Value, target: Memory, y: Value, x: Value
) -> None:
    total = where(tap > 0, target[y, x], 0.0)
    for k, inputs in enumerate(_gather(line, 0, starts, x, tap)):
        total += inputs * weights[0, tap + k, x]
    target[y, x] = total


@kernel
def resample(
    source: np.ndarray,
    source_width: int,
    table: Resampling,
    level: int,
    target: np.ndarray,
    width: int,
    height: int,
    planes: int,
    line: np.ndarray,
) -> None:
    """Make one level from `source`. In both, row y of plane p is row `y * planes + p`."""
    starts, weights = table.starts[level], table.weights[level]
    for y in range(height):
        for plane in range(planes):
            for tap in range(0, table.taps[level, 1], _GROUP):
                for x in range(0, source_width, LANES):
                    _resample_down(source, starts[1, y] * planes + plane, planes, weights, tap, y, line, x)
            for tap in range(0, table.taps[level, 0], _GROUP):
                for x in range(0, width, LANES):
                    _resample_across(line, starts, weights, tap, target, y * planes + plane, x)


def _fixed_point(weight: Value) -> Value:
    return (weight * 2048 + 0.5).to_int()


@vectorised
def _shrink_across(
    grey: Memory, row: Value, starts: Memory, weights: Memory, lines: Memory, y: Value, x: Value
) -> None:
    inputs = _gather(grey, row, starts, x, 0)
    first, *rest = (inputs[k].to_int() * _fixed_point(weights[0, k, x]) for k in range(_GROUP))
    lines[y % _GROUP, x] = sum(rest, first) >> 4


@vectorised
def _shrink_down(
    lines: Memory, start: Value, weights: Memory, y: Value, grey: Memory, row: Value, x: Value
) -> None:
    first, *rest = (
        lines[(start + k) % _GROUP, x].to_int() * _fixed_point(weights.item(1, k, y)) >> 16
        for k in range(_GROUP)
    )
    grey[row, x] = sum(rest, first + 2) >> 2


@kernel
def grey_pyramid(
    image: np.ndarray, levels: np.ndarray, table: Resampling, grey: np.ndarray, lines: np.ndarray
) -> None:
    """Fill `grey` from a (height, 3 * width) BGR image, with mirrored ends.

    Conversion and resizing round as OpenCV's 8-bit ones do: one grey level changes which points are seeded.
    """
    for y in range(levels[0, 2]):
        pixels, row = image[y], grey[y]
        for x in range(levels[0, 1]):
            blue, green, red = (
                np.int32(pixels[3 * x]),
                np.int32(pixels[3 * x + 1]),
                np.int32(pixels[3 * x + 2]),
            )
            row[x] = np.int32(3735 * blue + 19235 * green + 9798 * red + 16384) >> 15
        mirror_ends(grey, levels[0, 1], y)
    for level in range(1, len(levels)):
        top, width, height = levels[level]
        starts, weights = table.starts[level], table.weights[level]
        ready = 0
        for y in range(height):
            while ready < starts[1, y] + _GROUP:
                for x in range(0, width, LANES):
                    _shrink_across(grey, levels[level - 1, 0] + ready, starts, weights, lines, ready, x)
                ready += 1
            for x in range(0, width, LANES):
                _shrink_down(lines, starts[1, y], weights, y, grey, top + y, x)
            mirror_ends(grey, width, top + y)
