"""Camera motion: a homography fitted to the flow at corners, and the frame with it undone.

OpenCV's `findHomography` would do, but it costs a large share of a frame's time.
"""

import math

import numpy as np

from ocp_mmaction.kernels.jit import kernel, subroutine
from ocp_mmaction.kernels.simd import LANES, Memory, Value, deinterleave, join, lerp, vectorised, where

_FEWEST_PAIRS = 51
_FEWEST_INLIERS = 26
_MOST_ROUNDS = 2000
_CONFIDENCE = 0.995
_RIM = 5  # pixels


def fit_homography(corners: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """RANSAC with a limit of one pixel, then least squares on the inliers. Identity if they are too few."""
    if len(corners) >= _FEWEST_PAIRS:
        model = np.ones(9)
        work = np.empty((4, len(corners))), np.empty(len(corners), np.int64), np.empty((8, 9)), np.ones(9)
        if _ransac(corners, flow, model, *work):
            return model.reshape(3, 3)
    return np.eye(3)


@subroutine
def _fit(pairs: np.ndarray, chosen: np.ndarray, count: int, system: np.ndarray, model: np.ndarray) -> bool:
    """Least squares on the first `count` chosen pairs. False if they do not fix a homography."""
    for i in range(8):
        for j in range(9):
            system[i, j] = 0
    for k in range(count):
        x, y, u, v = pairs[0, chosen[k]], pairs[1, chosen[k]], pairs[2, chosen[k]], pairs[3, chosen[k]]
        for_u = (x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, u)
        for_v = (0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y, v)
        for i in range(8):
            for j in range(9):
                system[i, j] += for_u[i] * for_u[j] + for_v[i] * for_v[j]
    for i in range(8):
        model[i] = system[i, i]
    # Normal equations are positive semi-definite, so elimination needs no pivoting.
    for pivot in range(8):
        if not system[pivot, pivot] > 1e-12 * model[pivot]:
            return False
        for i in range(8):
            factor = system[i, pivot] / system[pivot, pivot] if i != pivot else 0.0
            for j in range(9):
                system[i, j] -= factor * system[pivot, j]
    for i in range(8):
        model[i] = system[i, 8] / system[i, i]
    return True


@subroutine
def _is_inlier(model: tuple[float, ...], x: float, y: float, u: float, v: float) -> bool:
    depth = model[6] * x + model[7] * y + 1
    error_x = model[0] * x + model[1] * y + model[2] - u * depth
    error_y = model[3] * x + model[4] * y + model[5] - v * depth
    return error_x * error_x + error_y * error_y <= depth * depth


@kernel
def _ransac(
    corners: np.ndarray,
    flow: np.ndarray,
    model: np.ndarray,
    pairs: np.ndarray,
    chosen: np.ndarray,
    system: np.ndarray,
    m: np.ndarray,
) -> bool:
    count = len(corners)
    for k in range(count):
        x, y = corners[k, 0], corners[k, 1]
        pairs[0, k], pairs[1, k] = x, y
        pairs[2, k], pairs[3, k] = x + flow[2 * y, x], y + flow[2 * y + 1, x]
    best, support = (0.0,) * 8, 0
    state = 1  # Lehmer's generator from a fixed seed, so that a frame pair always gets the same draws
    for attempt in range(_MOST_ROUNDS):
        if attempt * math.log1p(-((support / count) ** 4)) <= math.log(1 - _CONFIDENCE):
            break
        for k in range(4):
            state = state * 48271 % 2147483647
            chosen[k] = state % count
        if _fit(pairs, chosen, 4, system, m):
            trial, inliers = (m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7]), 0
            for k in range(count):
                inliers += _is_inlier(trial, pairs[0, k], pairs[1, k], pairs[2, k], pairs[3, k])
            if inliers > support:
                best, support = trial, inliers
    if support < _FEWEST_INLIERS:
        return False
    support = 0
    for k in range(count):
        chosen[support] = k
        support += _is_inlier(best, pairs[0, k], pairs[1, k], pairs[2, k], pairs[3, k])
    return _fit(pairs, chosen, support, system, model)


@vectorised
def _warp(
    previous: Memory,
    current: Memory,
    homography: Memory,
    width: Value,
    height: Value,
    warped: Memory,
    y: Value,
    x: Value,
) -> None:
    u, v, depth = (
        homography.item(k, 0) * x.onwards() + (homography.item(k, 1) * y + homography.item(k, 2))
        for k in range(3)
    )
    u, v = u / depth, v / depth
    inside = (u > _RIM) & (u < width - 1 - _RIM) & (v > _RIM) & (v < height - 1 - _RIM)
    u, v = (where(inside, (position * 32 + 0.5).floor() * (1 / 32), 0.0) for position in (u, v))
    offsets = v.to_int() * current.shape[1] + u.to_int()
    upper, lower = (
        deinterleave(join([current.load(2, row, offsets[lane]) for lane in range(LANES)])) for row in (0, 1)
    )
    left, right = (lerp(a, b, v - v.floor()) for a, b in zip(upper, lower, strict=True))
    warped[y, x] = where(inside, (lerp(left, right, u - u.floor()) + 0.5).floor(), previous[y, x])


@kernel
def warp(
    previous: np.ndarray,
    current: np.ndarray,
    homography: np.ndarray,
    width: int,
    height: int,
    warped: np.ndarray,
) -> None:
    """Read `current` at H p, to 1/32 pixel and whole grey levels. Near its rim, `previous` stands in."""
    for y in range(height):
        for x in range(0, width, LANES):
            _warp(previous, current, homography, width, height, warped, y, x)
