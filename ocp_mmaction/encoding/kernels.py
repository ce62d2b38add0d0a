"""Compiled inner loops. Arrays are C-contiguous, and float32 unless they hold indices.

Shapes: n points of d values, and K components.
"""

import math

import numpy as np
from numba import njit

_kernel = njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


@_kernel
def sparse_posteriors(
    log_joint: np.ndarray, margin: float, starts: np.ndarray, components: np.ndarray, shares: np.ndarray
) -> None:
    """Softmax each row of `log_joint` (n, K) over the entries within `margin` of its largest.

    Point i's components and their posteriors are written to `starts[i]:starts[i + 1]` of `components`
    and `shares`, which have room for n K.
    """
    end = np.uint64(0)  # unsigned indices spare numba's check for negative ones
    starts[0] = end
    for i in range(len(log_joint)):
        row = log_joint[i]
        best = row[0]
        for k in range(len(row)):
            best = max(best, row[k])
        lowest = best - np.float32(margin)
        start = end
        for k in range(len(row)):
            components[end] = k
            end += np.uint64(row[k] >= lowest)
        total = np.float32(0)
        for entry in range(start, end):
            shares[entry] = math.exp(row[components[entry]] - best)
            total += shares[entry]
        for entry in range(start, end):
            shares[entry] /= total
        starts[i + 1] = end


@_kernel
def add_gradients(
    points: np.ndarray,
    starts: np.ndarray,
    components: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
    inverse_sigmas: np.ndarray,
    mass: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With posterior g and z = (x - mu) / sigma, add g to `mass` (K,), and g z and g (z^2 - 1) to `sums`.

    `sums` is (K, 2, d).
    """
    for i in range(len(points)):
        for entry in range(starts[i], starts[i + 1]):
            k, g = components[entry], shares[entry]
            mass[k] += g
            for j in range(points.shape[1]):
                z = (points[i, j] - means[k, j]) * inverse_sigmas[k, j]
                sums[k, 0, j] += g * z
                sums[k, 1, j] += g * (z * z - np.float32(1))


@_kernel
def improved_fisher_vector(
    mass: np.ndarray, sums: np.ndarray, chosen: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Write to `out` (2 K d,) the signed square root, at unit length, of the gradient over `chosen` groups.

    `mass` (groups, K) and `sums` (groups, K, 2, d) hold what `add_gradients` gave for each group of points.
    """
    count, width = sums.shape[1], sums.shape[3]
    flat = sums.reshape(len(sums), count, 2 * width)
    total = np.empty(2 * width, np.float32)
    energy = 0.0
    for k in range(count):
        for j in range(2 * width):
            total[j] = 0
        for group in chosen:
            if mass[group, k] > 0:
                for j in range(2 * width):
                    total[j] += flat[group, k, j]
        for order in range(2):
            scale = np.float32(1 / math.sqrt((order + 1) * weights[k]))
            source = total[order * width :]
            target = out[(order * count + k) * width :]
            part = np.float32(0)
            for j in range(width):
                size = abs(source[j]) * scale
                part += size
                target[j] = math.copysign(math.sqrt(size), source[j])
            energy += part
    if energy > 0:
        scale = np.float32(1 / math.sqrt(energy))
        for j in range(len(out)):
            out[j] *= scale


@_kernel
def add_by_group(rows: np.ndarray, groups: np.ndarray, out: np.ndarray) -> None:
    """Add column j of `rows` (m, D) to column `groups[j]` of `out` (m, k)."""
    for i in range(len(rows)):
        for j in range(len(groups)):
            out[i, groups[j]] += rows[i, j]
