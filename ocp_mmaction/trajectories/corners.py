"""How well each pixel can be tracked, and the best corners of a frame (Shi and Tomasi)."""

import numpy as np

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.kernels.simd import LANES, Memory, Value, maximum, vectorised, where
from ocp_mmaction.trajectories.pyramid import mirror, mirror_ends

_QUALITY = 0.001  # of the strongest pixel's strength
_MOST_CORNERS = 1000
# The working lines: three rows of the tensor summed across, one not yet summed, and two of columns' maxima.
_PRODUCTS, _MAXIMA, LINES = 9, 12, 14


@vectorised
def _products(grey: Memory, y: Value, height: Value, lines: Memory, x: Value) -> None:
    above, here, below = (grey.around(1, mirror(y + k, height), x) for k in (-1, 0, 1))
    d_x = above[2] - above[0] + 2 * (here[2] - here[0]) + below[2] - below[0]
    d_y = below[0] - above[0] + 2 * (below[1] - above[1]) + below[2] - above[2]
    for k, product in enumerate((d_x * d_x, d_x * d_y, d_y * d_y)):
        lines[_PRODUCTS + k, x] = product


@vectorised
def _sum_across(lines: Memory, y: Value, x: Value) -> None:
    for k in range(3):
        left, middle, right = lines.around(1, _PRODUCTS + k, x)
        lines[y % 3 * 3 + k, x] = left + middle + right


@vectorised
def _smaller_eigenvalue(lines: Memory, y: Value, height: Value, strength: Memory, x: Value) -> None:
    above, here, below = (
        [lines[mirror(y + step, height) % 3 * 3 + k, x] for k in range(3)] for step in (-1, 0, 1)
    )
    xx, xy, yy = (a + b + c for a, b, c in zip(above, here, below, strict=True))
    half_difference = (xx - yy) * 0.5
    value = (xx + yy) * 0.5 - (half_difference * half_difference + xy * xy).sqrt()
    strength[y, x] = value
    # In place, this would compile to a masked store, which is slow on AMD's processors.
    lines[_MAXIMA + (y + 1) % 2, x] = maximum(value, where(y > 0, lines[_MAXIMA + y % 2, x], 0.0))


@kernel
def corner_strength(
    grey: np.ndarray, levels: np.ndarray, strength: np.ndarray, limits: np.ndarray, lines: np.ndarray
) -> None:
    """The structure tensor's smaller eigenvalue, and for each level the limit that a seed must pass."""
    for level in range(len(levels)):
        top, width, height = levels[level]
        source, target = grey[top:], strength[top:]
        ready = 0
        for y in range(height):
            while ready < min(y + 2, height):
                for x in range(0, width, LANES):
                    _products(source, ready, height, lines, x)
                for k in range(3):
                    mirror_ends(lines, width, _PRODUCTS + k)
                for x in range(0, width, LANES):
                    _sum_across(lines, ready, x)
                ready += 1
            for x in range(0, width, LANES):
                _smaller_eigenvalue(lines, y, height, target, x)
        limits[level] = 0
        for x in range(width):
            limits[level] = max(limits[level], _QUALITY * lines[_MAXIMA + height % 2, x])


class CornerFinder:
    """Working memory for one thread."""

    def __init__(self, width: int, height: int) -> None:
        self._blocked = np.zeros((height, width), bool)
        self._keys = np.empty(height * width, np.int64)
        self._corners = np.empty((_MOST_CORNERS, 2), np.int64)

    def find(self, strength: np.ndarray, limit: float, boxes: np.ndarray, line: np.ndarray) -> np.ndarray:
        """The (x, y) of the strongest local maxima outside `boxes`, at least 3 pixels apart."""
        height, width = self._blocked.shape
        self._blocked.fill(False)
        for left, top, right, bottom in np.clip(boxes, -1, max(width, height)):
            rows = slice(max(int(np.ceil(top)), 0), int(np.floor(bottom)) + 1)
            self._blocked[rows, max(int(np.ceil(left)), 0) : int(np.floor(right)) + 1] = True
        if len(boxes):
            limit = _QUALITY * strength[:height, :width].max(initial=0, where=~self._blocked)
        count = _local_maxima(
            strength, strength.view(np.int32), float(limit), width, height, self._keys, line
        )
        keys = self._keys[:count]
        keys.sort()
        return self._corners[: _space_out(keys, self._blocked, self._corners)]


@vectorised
def _mark_maxima(strength: Memory, limit: Value, y: Value, line: Memory, x: Value) -> None:
    above, here, below = (strength.around(1, y + k, x) for k in (-1, 0, 1))
    left, middle, right = (maximum(maximum(a, b), c) for a, b, c in zip(above, here, below, strict=True))
    line[0, x] = where((here[1] >= maximum(maximum(left, middle), right)) & (here[1] > limit), 1.0, 0.0)


@kernel
def _local_maxima(
    strength: np.ndarray,
    bits: np.ndarray,
    limit: float,
    width: int,
    height: int,
    keys: np.ndarray,
    line: np.ndarray,
) -> int:
    """List them as strength, y and x in one integer: positive floats sort as their bits do."""
    count = 0
    for y in range(1, height - 1):
        for x in range(0, width, LANES):
            _mark_maxima(strength, limit, y, line, x)
        for x in range(1, width - 1):
            keys[np.uint64(count)] = bits[y, x] << 32 | y << 16 | x
            count += line[0, x] > 0
    return count


@kernel
def _space_out(keys: np.ndarray, blocked: np.ndarray, corners: np.ndarray) -> int:
    height, width = blocked.shape
    count = 0
    for index in range(len(keys) - 1, -1, -1):
        x, y = keys[index] & 0xFFFF, keys[index] >> 16 & 0xFFFF
        if blocked[y, x]:
            continue
        corners[count, 0], corners[count, 1] = x, y
        count += 1
        if count == len(corners):
            break
        # The pixels nearer than 3 are exactly a 5x5 square.
        for row in range(max(y - 2, 0), min(y + 3, height)):
            for column in range(max(x - 2, 0), min(x + 3, width)):
                blocked[row, column] = True
    return count
