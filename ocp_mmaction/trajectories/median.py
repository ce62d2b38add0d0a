"""The 5x5 median of a flow field, by merging networks that neighbouring rows share."""

from functools import reduce

import numpy as np

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.kernels.simd import LANES, Memory, Value, clip, maximum, minimum, vectorised
from ocp_mmaction.trajectories.pyramid import mirror_ends, repeat_ends

_RING = 6  # two output rows read six input rows


def _merge(a: list[Value], b: list[Value]) -> list[Value]:
    """Batcher's odd-even merge. The compiler drops the comparisons whose results nobody reads."""
    if not a or not b:
        return a + b
    if len(a) == len(b) == 1:
        return [minimum(a[0], b[0]), maximum(a[0], b[0])]
    even, odd = _merge(a[::2], b[::2]), _merge(a[1::2], b[1::2])
    pairs = min(len(even) - 1, len(odd))
    middle = [value for k in range(pairs) for value in _merge([odd[k]], [even[k + 1]])]
    return [even[0], *middle, *odd[pairs:], *even[pairs + 1 :]]


def _sort(values: list[Value]) -> list[Value]:
    half = len(values) // 2
    return _merge(_sort(values[:half]), _sort(values[half:])) if half else values


@vectorised
def _sort_across(flow: Memory, row: Value, ring: Memory, y: Value, x: Value) -> None:
    for rank, value in enumerate(_sort(flow.around(2, row, x))):
        ring[y % _RING, 5 * x + rank * LANES] = value


@vectorised
def _select_down(ring: Memory, y: Value, height: Value, target: Memory, plane: Value, x: Value) -> None:
    slots = [clip(y + k, 0, height - 1) % _RING for k in range(-2, 4)]
    rows = [[ring[slot, 5 * x + rank * LANES] for rank in range(5)] for slot in slots]
    # Of the 20 values that both windows hold, only ranks 7 to 12 can be the median of 25.
    shared = _merge(_merge(rows[1], rows[2]), _merge(rows[3], rows[4]))[7:13]
    # Row y goes last, since it stands in for row y + 1 when the height is odd.
    for row, own in ((minimum(y + 1, height - 1), rows[5]), (y, rows[0])):
        larger = (maximum(shared[k], own[4 - k]) for k in range(5))
        target[2 * row + plane, x] = reduce(minimum, larger, shared[5])


@kernel
def median_filter(flow: np.ndarray, width: int, height: int, target: np.ndarray, ring: np.ndarray) -> None:
    """Filter `flow` (x and y rows in turn) into `target`, which gets mirrored ends."""
    for plane in range(2):
        ready = 0
        for y in range(0, height, 2):
            while ready < min(y + 4, height):
                repeat_ends(flow, width, 2 * ready + plane)
                for x in range(0, width, LANES):
                    _sort_across(flow, 2 * ready + plane, ring, ready, x)
                ready += 1
            for x in range(0, width, LANES):
                _select_down(ring, y, height, target, plane, x)
            for row in range(y, min(y + 2, height)):
                mirror_ends(target, width, 2 * row + plane)
