"""Farneback's optical flow on every level of the pyramid, with a median filter between levels.

An expansion holds five values a pixel, side by side: b_x, b_y, a_xx, a_yy and a_xy / 2 of the local
quadratic, each halved, so that a sum over two images is their mean. A flow field holds a row of x
components and then a row of y components for each row of pixels.
"""

import numpy as np

from ocp_mmaction.kernels.jit import kernel, subroutine
from ocp_mmaction.kernels.simd import (
    LANES,
    Memory,
    Value,
    clip,
    correlate,
    deinterleave,
    interleave,
    join,
    lerp,
    maximum,
    minimum,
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
_RING = 12  # two output rows read twelve input rows
_ITERATIONS = 2


class FlowSolver:
    """Working memory for one thread."""

    def __init__(self, pyramid: Pyramid) -> None:
        self.pyramid = pyramid
        self.lines = aligned(8, pyramid.pitch)
        self._ring = aligned(_RING, 5 * pyramid.pitch)
        self._offsets = aligned(pyramid.pitch, dtype=np.int32)
        self._draft = aligned(2 * pyramid.levels[0, 2], pyramid.pitch)

    def expand(self, grey: np.ndarray, expansion: np.ndarray) -> None:
        """Fit a quadratic around every pixel of every level of a full-size image."""
        _expand(grey, self.pyramid.levels, self.pyramid.smoothing, expansion, self._draft, self.lines)

    def solve(self, first: np.ndarray, second: np.ndarray, flow: np.ndarray) -> None:
        """Find the flow from one expansion to another."""
        work = self._draft, self.lines, self._ring, self._offsets
        _solve(first, second, self.pyramid.levels, self.pyramid.growing, flow, *work)


@vectorised
def _moments_down(image: Memory, y: Value, height: Value, lines: Memory, x: Value) -> None:
    column = [image[clip(y + k, 0, height - 1), x] for k in range(-7, 8)]
    for line, taps in enumerate((_FIT, _SLOPE, _CURVE)):
        lines[line, x] = correlate(column, taps)


@vectorised
def _moments_across(lines: Memory, expansion: Memory, y: Value, x: Value) -> None:
    level, slope, curve = (lines.around(7, line, x) for line in range(3))
    terms = (level, _SLOPE), (slope, _FIT), (level, _CURVE), (curve, _FIT), (slope, _SLOPE)
    for k, vector in enumerate(interleave([correlate(*term) for term in terms])):
        expansion[y, 5 * x + k * LANES] = vector
        expansion.prefetch(y + 1, 5 * x + k * LANES)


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


def _destination(flow: Memory, y: Value, x: Value, width: Value, height: Value) -> tuple[Value, Value, Value]:
    """Where the flow takes these pixels, and whether that can be interpolated."""
    to_x, to_y = flow[2 * y, x] + x.onwards(), flow[2 * y + 1, x] + y
    return to_x, to_y, (to_x >= 0) & (to_x < width - 1) & (to_y >= 0) & (to_y < height - 1)


def _edge_weight(position: Value, size: Value) -> Value:
    near, far = (where(gap < 2, 0.14, where(gap < 5, 0.4472, 1.0)) for gap in (position, size - 1 - position))
    return near * far


@vectorised
def _locate(
    flow: Memory, second: Memory, y: Value, x: Value, width: Value, height: Value, offsets: Memory
) -> None:
    to_x, to_y, inside = _destination(flow, y, x, width, height)
    offsets[x] = where(inside, to_y.to_int() * second.shape[1] + 5 * to_x.to_int(), 0)


def _sample(expansion: Memory, offsets: list[Value], share_x: Value, share_y: Value) -> list[Value]:
    """Interpolate whole records, two to a vector: far cheaper than gathering each field."""
    corners = [
        join([expansion.load(8, row, offset + column) for offset in offsets])
        for row in (0, 1)
        for column in (0, 5)
    ]
    records = []
    for pair, (a, b, c, d) in enumerate(zip(*corners, strict=True)):
        lanes = [2 * pair] * 8 + [2 * pair + 1] * 8
        across = share_x.shuffle(lanes)
        records.append(lerp(lerp(a, b, across), lerp(c, d, across), share_y.shuffle(lanes)))
    return deinterleave(records)[:5]


@vectorised
def _constrain(
    first: Memory,
    second: Memory,
    flow: Memory,
    offsets: Memory,
    y: Value,
    x: Value,
    width: Value,
    height: Value,
    lines: Memory,
) -> None:
    """Each pixel's normal equations G d = h, from the constraint A d = r."""
    to_x, to_y, inside = _destination(flow, y, x, width, height)
    spots = [offsets.item(x + lane).cast(x.element) for lane in range(LANES)]
    there = _sample(second, spots, to_x - to_x.floor(), to_y - to_y.floor())
    here = deinterleave([first[y, 5 * x + k * LANES] for k in range(5)])
    weight = _edge_weight(x.onwards(), width) * _edge_weight(y, height)
    b_x, b_y = ((here[k] - where(inside, there[k], 0.0)) * weight for k in (0, 1))
    a_xx, a_yy, a_xy = ((here[k] + where(inside, there[k], here[k])) * weight for k in (2, 3, 4))
    d_x, d_y = flow[2 * y, x], flow[2 * y + 1, x]
    r_x, r_y = b_x + a_xx * d_x + a_xy * d_y, b_y + a_xy * d_x + a_yy * d_y
    lines[0, x] = a_xx * a_xx + a_xy * a_xy
    lines[1, x] = (a_xx + a_yy) * a_xy
    lines[2, x] = a_yy * a_yy + a_xy * a_xy
    lines[3, x] = a_xx * r_x + a_xy * r_y
    lines[4, x] = a_xy * r_x + a_yy * r_y


@vectorised
def _blur_across(lines: Memory, ring: Memory, y: Value, x: Value, first: Memory, second: Memory) -> None:
    for k in range(5):
        # This pass only computes, so it can fetch what the next row's constraints will wait for.
        first.prefetch(y + 1, 5 * x + k * LANES)
        second.prefetch(y + 3, 5 * x + k * LANES)
        ring[y % _RING, 5 * x + k * LANES] = correlate(lines.around(5, k, x), _WINDOW)


@vectorised
def _blur_down_and_solve(ring: Memory, y: Value, height: Value, flow: Memory, x: Value) -> None:
    slots = [clip(y + k, 0, height - 1) % _RING for k in range(-5, 7)]
    columns = ([ring[slot, 5 * x + k * LANES] for slot in slots] for k in range(5))
    blurred = [(correlate(column[:-1], _WINDOW), correlate(column[1:], _WINDOW)) for column in columns]
    # Row y goes last, since it stands in for row y + 1 when the height is odd.
    for step in (1, 0):
        g_xx, g_xy, g_yy, h_x, h_y = (pair[step] for pair in blurred)
        # Along a straight edge, rounding can take the determinant below zero.
        inverse = 1.0 / (maximum(g_xx * g_yy - g_xy * g_xy, 0.0) + 0.001)
        row = 2 * minimum(y + step, height - 1)
        flow[row, x] = (g_yy * h_x - g_xy * h_y) * inverse
        flow[row + 1, x] = (g_xx * h_y - g_xy * h_x) * inverse


@subroutine
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    flow: np.ndarray,
    width: int,
    height: int,
    lines: np.ndarray,
    ring: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """One iteration, in place: a row's old flow is used up five rows before the new one is written."""
    ready = 0
    for y in range(0, height, 2):
        while ready < min(y + 7, height):
            for x in range(0, width, LANES):
                _locate(flow, second, ready, x, width, height, offsets)
            for x in range(0, width, LANES):
                _constrain(first, second, flow, offsets, ready, x, width, height, lines)
            for line in range(5):
                repeat_ends(lines, width, line)
            for x in range(0, width, LANES):
                _blur_across(lines, ring, ready, x, first, second)
            ready += 1
        for x in range(0, width, LANES):
            _blur_down_and_solve(ring, y, height, flow, x)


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
            _refine(first[top:], second[top:], draft, width, height, lines, ring, offsets)
        median_filter(draft, width, height, flow[2 * top :], ring)
