"""HOG, HOF, MBHx and MBHy around every live track, from one integral histogram.

A pixel's record is 4 descriptors x 8 directions. HOF's ninth bin, for still pixels, is kept apart. Only
the last patch + 1 rows of the integral exist: each track is read as the sweep passes its patch's foot.
"""

import math

import numpy as np

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.kernels.simd import (
    LANES,
    LINE,
    Memory,
    Value,
    interleave,
    join,
    maximum,
    minimum,
    pack,
    repeat,
    vectorised,
    where,
)
from ocp_mmaction.trajectories.pyramid import Pyramid, aligned, mirror
from ocp_mmaction.trajectories.settings import BINS, TrackSettings

_RECORD = 32
_HOF = 1
_STILL = 0.4  # pixels a frame
_OFFSET = 0.05
# An odd polynomial for the arctangent on [0, 1], good to 0.01 degrees, in units of 45 degrees.
_ARCTANGENT = [4 / math.pi * c for c in (-0.04432655555, 0.15557865185, -0.32580839746, 0.99978784128)]


def sums_width(settings: TrackSettings) -> int:
    """Values that a track keeps for one temporal cell: a record for each cell, then their still bins."""
    return math.ceil(settings.spatial_cells**2 * (_RECORD + 1) / LINE) * LINE


def row_order(settings: TrackSettings) -> np.ndarray:
    """For each histogram column of a row, its place in a track's flattened sums."""
    cells = settings.spatial_cells**2
    return np.array(
        [
            time * sums_width(settings) + (cell * _RECORD + 8 * kind + k if k < 8 else cells * _RECORD + cell)
            for kind, bins in enumerate(BINS.values())
            for time in range(settings.temporal_cells)
            for cell in range(cells)
            for k in range(bins)
        ]
    )


class HistogramAdder:
    """Working memory for one video."""

    def __init__(self, pyramid: Pyramid, settings: TrackSettings) -> None:
        side = settings.patch // settings.spatial_cells
        self._levels = pyramid.levels
        self._edges = tuple(side * k for k in range(settings.spatial_cells + 1))
        self._shape = settings.patch, settings.length // settings.temporal_cells
        self._work = (
            aligned(self._edges[-1] + 1, _RECORD * pyramid.pitch),
            aligned(self._edges[-1] + 1, pyramid.pitch),
            aligned(2, 8 * pyramid.pitch),
            aligned(4 * pyramid.pitch, dtype=np.int32),
            _octant_bounds(),
            np.empty(pyramid.levels[0, 2] + 1, np.int32),
        )

    def add(self, grey: np.ndarray, flow: np.ndarray, tracks: tuple) -> None:
        """Add this frame's histograms, around each track's latest point, to its sums."""
        _describe(grey, flow, self._levels, tracks, self._edges, *self._shape, *self._work)


def _octant_bounds() -> np.ndarray:
    """For each octant as `_split` numbers them, ones in the bins of its axis and its diagonal."""
    bounds = aligned(8, 8)
    for octant, bins in enumerate([(0, 1), (2, 1), (4, 3), (2, 3), (0, 7), (6, 7), (4, 5), (6, 5)]):
        bounds[octant, bins] = 1
    return bounds


def _split(x: Value, y: Value) -> tuple[Value, Value, Value]:
    """A vector's row in `_octant_bounds` as an offset, its magnitude, and the diagonal's share of that."""
    ratio = minimum(abs(x), abs(y)) / (maximum(abs(x), abs(y)) + 1e-16)
    angle = ratio * ratio * _ARCTANGENT[0] + _ARCTANGENT[1]
    for coefficient in _ARCTANGENT[2:]:
        angle = angle * (ratio * ratio) + coefficient
    steep, left, up = (value.sign_mask() for value in (abs(x) - abs(y), x, y))
    return (steep & 8) + (left & 16) + (up & 32), (x * x + y * y).sqrt(), angle * ratio


@vectorised
def _orient(
    grey: Memory, flow: Memory, y: Value, height: Value, lines: Memory, octants: Memory, x: Value
) -> None:
    """For each descriptor, write the pixels' octants and pairs of votes. Line 1 counts the still pixels."""

    def gradient(image: Memory, planes: int, plane: int) -> tuple[Value, Value]:
        above, here, below = (mirror(y + k, height) * planes + plane for k in (-1, 0, 1))
        return image[here, x + 1] - image[here, x - 1], image[below, x] - image[above, x]

    fields = (
        gradient(grey, 1, 0),
        (flow[2 * y, x], flow[2 * y + 1, x]),
        gradient(flow, 2, 0),
        gradient(flow, 2, 1),
    )
    for kind, field in enumerate(fields):
        octant, magnitude, share = _split(*field)
        if kind == _HOF:
            still = magnitude <= _STILL
            magnitude = where(still, 0.0, magnitude)
        octants[4 * x + kind * LANES] = octant
        for k, votes in enumerate(interleave([magnitude - magnitude * share, magnitude * share])):
            lines[0, 8 * x + (2 * kind + k) * LANES] = votes
    count = where(still, 1.0, 0.0)
    for shift in (2**k for k in range(LANES.bit_length() - 1)):
        count += where(
            x.constant(range(LANES)) >= shift,
            count.shuffle(k % LANES for k in range(-shift, LANES - shift)),
            0.0,
        )
    lines[1, x] = count


@vectorised
def _integrate(
    lines: Memory,
    octants: Memory,
    bounds: Memory,
    integral: Memory,
    still: Memory,
    above: Value,
    here: Value,
    x: Value,
) -> None:
    """Column x of the integral sums the pixels up to and including x; column -1 stays zero."""
    carry = lines.shape[1] - _RECORD
    running = [where(x > 0, lines[1, carry + start], 0.0) for start in range(0, _RECORD, LANES)]
    for pixel in range(LANES):
        # Axes are the even bins and diagonals the odd ones, so a pair of votes need only be masked.
        votes = join([repeat(lines.load(2, 0, 8 * x + 2 * (kind * LANES + pixel)), 8) for kind in range(4)])
        masks = join([bounds.load(8, 0, octants.item(4 * x + kind * LANES + pixel)) for kind in range(4)])
        for k, (vote, mask) in enumerate(zip(votes, masks, strict=True)):
            running[k] += vote * mask
            column = _RECORD * (x + pixel) + k * LANES
            integral[here, column] = integral[above, column] + running[k]
        for offset in range(0, _RECORD, LINE):
            integral.prefetch((here + 1) % integral.shape[0], _RECORD * (x + pixel) + offset)
    for k, total in enumerate(running):
        lines[1, carry + k * LANES] = total
    count = lines[1, x] + where(x > 0, lines.item(1, x - 1), 0.0)
    lines[1, x] = count
    still[here, x] = still[above, x] + count


@vectorised
def _clear(integral: Memory, still: Memory, x: Value) -> None:
    still[0, x] = x.constant([0] * LANES)
    for pixel in range(LANES):
        integral[0, _RECORD * (x + pixel)] = x.constant([0] * _RECORD)


@vectorised
def _accumulate(
    integral: Memory,
    still: Memory,
    foot: Value,
    left: Value,
    edges: list[Value],
    sums: Memory,
    track: Value,
    time: Value,
    begun: Value,
) -> None:
    """Add one patch's RootSIFT-normalised histograms to a track's sums, or start them."""
    rows = [foot - edges[-1] + edge for edge in edges]
    rows = [where(row < 0, row + still.shape[0], row) for row in rows]

    def cell_sums(corners: list[list[Value]]) -> list[Value]:
        inner = range(len(edges) - 1)
        strips = [[column[j + 1] - column[j] for j in inner] for column in corners]
        return [maximum(strips[i + 1][j] - strips[i][j], 0.0) + _OFFSET for i in inner for j in inner]

    columns = [left - 1 + edge for edge in edges]
    moving = cell_sums([[integral.load(_RECORD, y, _RECORD * x) for y in rows] for x in columns])
    resting = cell_sums([[still.item(y, x) for y in rows] for x in columns])
    total = sum(moving[1:], moving[0])
    for distance in (1, 2, 4):
        total += total.shuffle(k ^ distance for k in range(_RECORD))
    total += sum(resting[1:], resting[0]) * left.constant(int(k // 8 == _HOF) for k in range(_RECORD))
    inverse = 1.0 / total
    shares = [*(cell * inverse for cell in moving), pack(resting) * inverse[8 * _HOF]]
    for cell, share in enumerate(shares):
        before = where(begun > 0, sums.load(share.lanes, track, time, _RECORD * cell), 0.0)
        sums[track, time, _RECORD * cell] = before + share.sqrt()


@vectorised
def _prefetch_sums(sums: Memory, track: Value, time: Value, edges: list[Value]) -> None:
    for offset in range(0, (len(edges) - 1) ** 2 * (_RECORD + 1), LINE):
        sums.prefetch(track, time, offset)


@kernel
def _describe(
    grey: np.ndarray,
    flow: np.ndarray,
    levels: np.ndarray,
    tracks: tuple,
    edges: tuple[int, ...],
    patch: int,
    steps_in_cell: int,
    integral: np.ndarray,
    still: np.ndarray,
    lines: np.ndarray,
    octants: np.ndarray,
    bounds: np.ndarray,
    heads: np.ndarray,
) -> None:
    points, ages, sums, live, counts, links = tracks[:6]
    for level in range(len(levels)):
        top, width, height = levels[level]
        # Chain the tracks by the row under their patch. Link k is (next link, patch's left column).
        for y in range(height + 1):
            heads[y] = -1
        last = 0
        for k in range(counts[level]):
            track = live[level, k]
            if ages[track] < steps_in_cell * sums.shape[1]:
                at_x, at_y = np.rint(points[track, 0]), np.rint(points[track, 1])
                foot = min(max(int(at_y) - patch // 2, 0), height - patch) + edges[-1]
                links[k, 0], links[k, 1] = heads[foot], min(max(int(at_x) - patch // 2, 0), width - patch)
                heads[foot], last = k, max(last, foot)
        for x in range(0, width, LANES):
            _clear(integral, still, x)
        image, field = grey[top:], flow[2 * top :]
        for y in range(last):
            above, here = y % len(still), (y + 1) % len(still)
            k = heads[y + 1]
            while k >= 0:
                _prefetch_sums(sums, live[level, k], ages[live[level, k]] // steps_in_cell, edges)
                k = links[k, 0]
            for x in range(0, width, LANES):
                _orient(image, field, y, height, lines, octants, x)
            for x in range(0, width, LANES):
                _integrate(lines, octants, bounds, integral, still, above, here, x)
            k = heads[y + 1]
            while k >= 0:
                track = live[level, k]
                time, begun = ages[track] // steps_in_cell, ages[track] % steps_in_cell
                _accumulate(integral, still, here, links[k, 1], edges, sums, track, time, begun)
                k = links[k, 0]
