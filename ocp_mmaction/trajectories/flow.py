"""Farneback's optical flow on every level of the pyramid, with a median filter between levels.

An expansion holds five values a pixel, side by side: b_x, b_y, a_xx, a_yy and a_xy / 2 of the local
quadratic, each halved, so that a sum over two images is their mean. A flow field holds a row of x
components and then a row of y components for each row of pixels.
"""

import numpy as np

from ocp_mmaction.kernels.jit import kernel, subroutine
from ocp_mmaction.kernels.simd import (
    LANES,
    LINE,
    Memory,
    Value,
    clip,
    correlate,
    deinterleave,
    interleave,
    join,
    lerp,
    maximum,
    vectorised,
    where,
)
from ocp_mmaction.trajectories.median import median_filter
from ocp_mmaction.trajectories.pyramid import Pyramid, Resampling, aligned, gaussian, repeat_ends, resample

_FIT = gaussian(7, 1.5)
_FIT_X, _FIT_XX = _FIT * np.arange(-7, 8), _FIT * np.arange(-7, 8) ** 2
_M2, _M4 = float(_FIT_XX.sum()), float(_FIT_XX @ np.arange(-7, 8) ** 2)
_CURVE = (_FIT_XX - _M2 * _FIT) / (_M4 - _M2**2) / 2
_SLOPE = _FIT_X / _M2 / 2
_WINDOW = gaussian(5, 1.5)
_BAND = 8  # rows blurred down together, since their inputs outgrow the first-level cache
_RING = _BAND + len(_WINDOW) - 1
_ITERATIONS = 2


class FlowSolver:
    """Working memory for one thread."""

    def __init__(self, pyramid: Pyramid) -> None:
        self.pyramid = pyramid
        self.lines = aligned(8, pyramid.pitch)
        self._ring = aligned(_RING, 5 * pyramid.pitch)
        self._band = aligned(5 * _BAND, pyramid.pitch)
        self._offsets = aligned(pyramid.pitch, dtype=np.int32)
        self._draft = aligned(2 * pyramid.levels[0, 2], pyramid.pitch)

    def expand(self, grey: np.ndarray, expansion: np.ndarray) -> None:
        """Fit a quadratic around every pixel of every level of a full-size image."""
        _expand(grey, self.pyramid.levels, self.pyramid.smoothing, expansion, self._draft, self.lines)

    def solve(self, first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> None:
        """Find the flow from one expansion to another."""
        work = self._draft, self.lines, self._ring, self._band, self._offsets
        _solve(first, second, self.pyramid.levels, self.pyramid.growing, flow, *work)


@vectorised
def _moments_down(image: Memory, y: Value, height: Value, lines: Memory, x: Value) -> None:
    column = [image[clip(y + k, 0, height - 1), x] for k in range(-7, 8)]
    lines[0, x], lines[1, x], lines[2, x] = correlate(column, _FIT, _SLOPE, _CURVE)


@vectorised
def _moments_across(lines: Memory, expansion: Memory, y: Value, x: Value) -> None:
    b_x, a_xx = correlate(lines.around(7, 0, x), _SLOPE, _CURVE)
    b_y, a_xy = correlate(lines.around(7, 1, x), _FIT, _SLOPE)
    [a_yy] = correlate(lines.around(7, 2, x), _FIT)
    for k, vector in enumerate(interleave([b_x, b_y, a_xx, a_yy, a_xy])):
        expansion[y, 5 * x + k * LANES] = vector
    for offset in range(0, 5 * LANES, LINE):
        expansion.prefetch(y + 1, 5 * x + offset)


@kernel
def _expand(
    grey: np.ndarray,
    levels: np.ndarray,
    smoothing: Resampling,
    expansion: np.ndarray,
    image: np.ndarray,
    lines: np.ndarray,
) -> None:
    for level in range(len(levels)):
        top, width, height = levels[level]
        resample(grey, levels[0, 1], smoothing, level, image, width, height, 1, lines)
        for y in range(height):
            for x in range(0, width, LANES):
                _moments_down(image, y, height, lines, x)
            for line in range(3):
                repeat_ends(lines, width, line)
            for x in range(0, width, LANES):
                _moments_across(lines, expansion, top + y, x)


def _edge_weight(position: Value, size: Value) -> Value:
    near, far = (where(gap < 2, 0.14, where(gap < 5, 0.4472, 1.0)) for gap in (position, size - 1 - position))
    return near * far


@vectorised
def _weigh_columns(width: Value, lines: Memory, x: Value) -> None:
    lines[4, x] = _edge_weight(x.onwards(), width)


@vectorised
def _locate(
    flow: Memory,
    second: Memory,
    y: Value,
    x: Value,
    width: Value,
    height: Value,
    offsets: Memory,
    lines: Memory,
) -> None:
    """Where the flow takes these pixels. Lines 0 and 1 get the fractions, 2 and 3 the weights of b and A."""
    to_x, to_y = flow[2 * y, x] + x.onwards(), flow[2 * y + 1, x] + y
    inside = (to_x >= 0) & (to_x < width - 1) & (to_y >= 0) & (to_y < height - 1)
    # Pixels that leave the image read the zeros of a row's margin, and count their own A twice.
    pitch = second.shape[1]
    offsets[x] = where(inside, to_y.to_int() * pitch + 5 * to_x.to_int(), pitch - LINE)
    weight = lines[4, x] * _edge_weight(y, height)
    lines[0, x], lines[1, x] = to_x - to_x.floor(), to_y - to_y.floor()
    lines[2, x], lines[3, x] = weight, where(inside, weight, 2 * weight)


@vectorised
def _constrain(
    first: Memory,
    second: Memory,
    flow: Memory,
    offsets: Memory,
    lines: Memory,
    y: Value,
    x: Value,
    ring: Memory,
) -> None:
    """Each pixel's normal equations G d = h, from the constraint A d = r."""
    # Whole records are interpolated, padded to eight values: far cheaper than gathering each field.
    signs = x.constant(-1 if lane % 8 < 2 else 1 for lane in range(LANES))
    records = []
    for start in range(0, LANES, LANES // 8):
        pixels = [x + start + k for k in range(LANES // 8)]
        spots = [offsets.item(pixel).cast(x.element) for pixel in pixels]
        a, b, c, d = (
            join([second.load(8, row, spot + column) for spot in spots])[0]
            for row in (0, 1)
            for column in (0, 5)
        )
        across, down = (join([lines.item(k, pixel).spread(8) for pixel in pixels])[0] for k in (0, 1))
        [here] = join([first.load(8, y, 5 * pixel) for pixel in pixels])
        records.append(here + signs * lerp(lerp(a, b, across), lerp(c, d, across), down))
    fields = deinterleave(records)
    b_x, b_y = (field * lines[2, x] for field in fields[:2])
    a_xx, a_yy, a_xy = (field * lines[3, x] for field in fields[2:5])
    d_x, d_y = flow[2 * y, x], flow[2 * y + 1, x]
    r_x, r_y = b_x + a_xx * d_x + a_xy * d_y, b_y + a_xy * d_x + a_yy * d_y
    g = a_xx * a_xx + a_xy * a_xy, (a_xx + a_yy) * a_xy, a_yy * a_yy + a_xy * a_xy
    h = a_xx * r_x + a_xy * r_y, a_xy * r_x + a_yy * r_y
    for k, term in enumerate(g + h):
        ring[y % _RING, 5 * x + k * LANES] = term
    for offset in range(0, 5 * LANES, LINE):
        first.prefetch(y + 1, 5 * x + offset)
        second.prefetch(y + 3, 5 * x + offset)


@vectorised
def _blur_down(ring: Memory, y: Value, height: Value, band: Memory, term: Value, x: Value) -> None:
    column: list[Value] = []
    for k in range(_RING):
        column.append(ring[clip(y + k - 5, 0, height - 1) % _RING, 5 * x + term * LANES])
        if (row := len(column) - len(_WINDOW)) >= 0:
            [band[5 * row + term, x]] = correlate(column[row:], _WINDOW)


@vectorised
def _blur_across_and_solve(band: Memory, row: Value, flow: Memory, y: Value, x: Value) -> None:
    g_xx, g_xy, g_yy, h_x, h_y = (correlate(band.around(5, 5 * row + k, x), _WINDOW)[0] for k in range(5))
    # Along a straight edge, rounding can take the determinant below zero.
    inverse = 1.0 / (maximum(g_xx * g_yy - g_xy * g_xy, 0.0) + 0.001)
    flow[2 * y, x] = (g_yy * h_x - g_xy * h_y) * inverse
    flow[2 * y + 1, x] = (g_xx * h_y - g_xy * h_x) * inverse


@subroutine
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    flow: np.ndarray,
    width: int,
    height: int,
    lines: np.ndarray,
    ring: np.ndarray,
    band: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """One iteration, in place: a row's old flow is used up before the new one is written."""
    for x in range(0, width, LANES):
        _weigh_columns(width, lines, x)
    ready = 0
    for y in range(0, height, _BAND):
        while ready < min(y + _BAND + 5, height):
            for x in range(0, width, LANES):
                _locate(flow, second, ready, x, width, height, offsets, lines)
            for x in range(0, width, LANES):
                _constrain(first, second, flow, offsets, lines, ready, x, ring)
            ready += 1
        for x in range(0, width, LANES):
            for term in range(5):
                _blur_down(ring, y, height, band, term, x)
        for row in range(min(_BAND, height - y)):
            for term in range(5):
                repeat_ends(band, width, 5 * row + term)
            for x in range(0, width, LANES):
                _blur_across_and_solve(band, row, flow, y + row, x)


@vectorised
def _clear(flow: Memory, y: Value, x: Value) -> None:
    flow[y, x] = x.constant([0] * LANES)


@kernel
def _solve(
    first: np.ndarray,
    second: np.ndarray,
    levels: np.ndarray,
    growing: Resampling,
    flow: np.ndarray,
    draft: np.ndarray,
    lines: np.ndarray,
    ring: np.ndarray,
    band: np.ndarray,
    offsets: np.ndarray,
) -> None:
    for level in range(len(levels) - 1, -1, -1):
        top, width, height = levels[level]
        if level == len(levels) - 1:
            for y in range(2 * height):
                for x in range(0, width, LANES):
                    _clear(draft, y, x)
        else:
            coarser = flow[2 * levels[level + 1, 0] :]
            resample(coarser, levels[level + 1, 1], growing, level, draft, width, height, 2, lines)
        for _ in range(_ITERATIONS):
            _refine(first[top:], second[top:], draft, width, height, lines, ring, band, offsets)
        median_filter(draft, width, height, flow[2 * top :], ring)
