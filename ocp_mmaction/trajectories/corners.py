"""How well each pixel can be tracked, and the best corners of a frame (Shi and Tomasi)."""

import numpy as np

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.kernels.simd import LANES, Memory, Value, maximum, vectorised, where
from ocp_mmaction.trajectories.pyramid import mirror, mirror_ends

_QUALITY = 0.001  # of the strongest pixel's strength
_MOST_CORNERS = 1000


@vectorised
def _products(grey: Memory, y: Value, height: Value, ring: Memory, x: Value) -> None:
    above, here, below = (grey.around(1, mirror(y + k, height), x) for k in (-1, 0, 1))
    d_x = above[2] - above[0] + 2 * (here[2] - here[0]) + below[2] - below[0]
    d_y = below[0] - above[0] + 2 * (below[1] - above[1]) + below[2] - above[2]
    for k, product in enumerate((d_x * d_x, d_x * d_y, d_y * d_y)):
        ring[y % 3 * 3 + k, x] = product


@vectorised
def _smaller_eigenvalue(
    ring: Memory, y: Value, width: Value, height: Value, strength: Memory, x: Value
) -> None:
    sums = []
    for k in range(3):
        rows = [ring.around(1, mirror(y + step, height) % 3 * 3 + k, x) for step in (-1, 0, 1)]
        left, middle, right = (a + b + c for a, b, c in zip(*rows, strict=True))
        sums.append(left + middle + right)
    xx, xy, yy = sums[0] * 0.5, sums[1], sums[2] * 0.5
    value = xx + yy - ((xx - yy) * (xx - yy) + xy * xy).sqrt()
    strength[y, x] = value
    ring[9, 0] = maximum(ring[9, 0], where(x.onwards() < width, value, 0.0))


@kernel
def corner_strength(
    grey: np.ndarray, levels: np.ndarray, strength: np.ndarray, limits: np.ndarray, ring: np.ndarray
) -> None:
    """The structure tensor's smaller eigenvalue, and for each level the limit that a seed must pass.

    Rows 0 to 8 of `ring` hold three rows of the tensor, and row 9 the running maximum.
    """
    for level in range(len(levels)):
        top, width, height = levels[level]
        source, target = grey[top:], strength[top:]
        for lane in range(LANES):
            ring[9, lane] = 0
        ready = 0
        for y in range(height):
            while ready < min(y + 2, height):
                for x in range(0, width, LANES):
                    _products(source, ready, height, ring, x)
                for k in range(3):
                    mirror_ends(ring, width, ready % 3 * 3 + k)
                ready += 1
            for x in range(0, width, LANES):
                _smaller_eigenvalue(ring, y, width, height, target, x)
        limits[level] = 0
        for lane in range(LANES):
            limits[level] = max(limits[level], _QUALITY * ring[9, lane])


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
