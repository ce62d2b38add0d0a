"""Compiled inner loops. Arrays are C-contiguous, and float32 unless they hold indices.

Shapes: n points of d values, and K components. Unsigned indices spare numba's check for negative ones.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.kernels.simd import Memory, Value, vectorised

_kernel = partial(kernel, fastmath=True)


@_kernel
def near_components(
    log_joint: np.ndarray, margin: float, starts: np.ndarray, components: np.ndarray, gaps: np.ndarray
) -> None:
    """Find the entries in each row of `log_joint` (n, K) that are within `margin` of its largest.

    Row i's columns, and their values less the largest, are written to `starts[i]:starts[i + 1]` of
    `components` and `gaps`, which have room for n K + 1.
    """
    count = log_joint.shape[1]
    bits = log_joint.view(np.int32)
    near_by_eights = np.zeros((count + 7) // 8, np.uint64)  # few components are near: skip eight at a time
    near = near_by_eights.view(np.uint8)
    busy = np.zeros(len(near_by_eights), np.uint64)
    end = np.uint64(0)
    starts[0] = end
    for i in range(len(log_joint)):
        # A maximum of integers is vectorised, and one of floats is not.
        top = np.int32(-(2**31))
        for k in range(count):
            top = max(top, _ordered(bits[i, k]))
        best = np.int32(_ordered(top)).view(np.float32)
        lowest = best - np.float32(margin)
        for k in range(count):
            near[k] = log_joint[i, k] >= lowest
        found = np.uint64(0)
        for eight in range(len(near_by_eights)):
            busy[found] = 8 * eight
            found += np.uint64(near_by_eights[eight] != 0)
        start = end
        for index in range(found):
            for offset in range(8):
                component = busy[index] + np.uint64(offset)
                components[end] = component
                end += near[component]
        for entry in range(start, end):
            gaps[entry] = log_joint[i, components[entry]] - best
        starts[i + 1] = end


@_kernel
def _ordered(bits: np.int32) -> np.int32:
    """A float's bits as an integer that sorts as the float does. Applied twice, it gives the bits back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


def _gradient_terms(lanes: int) -> Callable[..., None]:
    """Point i's terms for component k, in `lanes` dimensions from j on.

    On so short a loop, numba's own vectorisation spends a third of the time on set-up and remainders.
    """

    def add(arrays: list[Memory], factors: list[Value], i: Value, k: Value, j: Value) -> None:
        points, means, inverse_sigmas, gradient = arrays
        z = (points.load(lanes, i, j) - means.load(lanes, k, j)) * inverse_sigmas.load(lanes, k, j)
        for order, term in enumerate((z, z * z - 1.0)):
            gradient[order, k, j] = gradient.load(lanes, order, k, j) + term * factors[order]

    return vectorised(add)


_add_16, _add_4, _add_1 = (_gradient_terms(lanes) for lanes in (16, 4, 1))


@_kernel
def add_gradient(
    points: np.ndarray,
    starts: np.ndarray,
    components: np.ndarray,
    odds: np.ndarray,
    means: np.ndarray,
    inverse_sigmas: np.ndarray,
    scales: np.ndarray,
    gradient: np.ndarray,
    mass: np.ndarray,
) -> None:
    """With posterior g and z = (x - mu) / sigma, add g z and g (z^2 - 1) to `gradient` (2, K, d).

    Each is first multiplied by its entry of `scales` (2, K). A point's posteriors are its `odds` over their
    sum, and are themselves added to `mass` (K,).
    """
    arrays, width = (points, means, inverse_sigmas, gradient), points.shape[1]
    for i in range(len(points)):
        total = np.float32(0)
        for entry in range(starts[i], starts[i + 1]):
            total += odds[entry]
        for entry in range(starts[i], starts[i + 1]):
            k, g = components[entry], odds[entry] / total
            mass[k] += g
            factors = g * scales[0, k], g * scales[1, k]
            j = 0
            while j + 16 <= width:
                _add_16(arrays, factors, i, k, j)
                j += 16
            while j + 4 <= width:
                _add_4(arrays, factors, i, k, j)
                j += 4
            while j < width:
                _add_1(arrays, factors, i, k, j)
                j += 1


@_kernel
def signed_root_and_normalise(vector: np.ndarray) -> None:
    """Turn a gradient into the improved Fisher vector, in place. Zero stays zero."""
    squared_length = np.float32(0)  # of the roots
    for j in range(len(vector)):
        squared_length += abs(vector[j])
    if squared_length > 0:
        scale = np.float32(1) / math.sqrt(squared_length)
        for j in range(len(vector)):
            vector[j] = math.copysign(math.sqrt(abs(vector[j])) * scale, vector[j])


@_kernel
def add_by_group(rows: np.ndarray, groups: np.ndarray, out: np.ndarray) -> None:
    """Add column j of `rows` (m, D) to column `groups[j]` of `out` (m, k)."""
    for i in range(len(rows)):
        for j in range(len(groups)):
            out[i, groups[j]] += rows[i, j]
