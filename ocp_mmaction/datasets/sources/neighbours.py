"""Near neighbours among many points, without comparing all pairs.

A k-d tree's search slows to that in these dimensions. So the points are halved along random directions until
the parts are small, several times over, and compared within each part.
"""

from collections.abc import Iterator

import numpy as np

_PART = 128
_ALL_PAIRS = 1024  # up to this many points, comparing them all costs no more
_ROUNDS = 3


def near_neighbours(points: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
    """(rows, count) other points near each of `rows`, the nearest first. -1 where they run out."""
    points = (points - points.mean(0)).astype(np.float32)
    squares = np.einsum("ij,ij->i", points, points)
    rounds, largest = (1, _ALL_PAIRS) if len(points) <= _ALL_PAIRS else (_ROUNDS, _PART)
    found = np.full((len(points), rounds, count), -1)
    distances = np.full(found.shape, np.inf, np.float32)
    wanted = np.isin(np.arange(len(points)), rows)
    rng = np.random.default_rng(0)
    for turn in range(rounds):
        for part in _parts(points, np.arange(len(points)), largest, rng):
            places = np.flatnonzero(wanted[part])
            own, kept = part[places], min(count, len(part) - 1)
            gaps = squares[part] - 2 * points[own] @ points[part].T  # squared, less the point's own square
            gaps[np.arange(len(own)), places] = np.inf
            nearest = np.argpartition(gaps, kept)[:, :kept]
            found[own, turn, :kept] = part[nearest]
            distances[own, turn, :kept] = np.take_along_axis(gaps, nearest, 1)
    shape = (len(rows), rounds * count)
    found, distances = found[rows].reshape(shape), distances[rows].reshape(shape)
    found = without_repeats(found)
    order = np.argsort(np.where(found < 0, np.inf, distances), kind="stable")
    return np.take_along_axis(found, order[:, :count], 1)


def without_repeats(table: np.ndarray) -> np.ndarray:
    """The table with -1 for each value that stands earlier in its row."""
    order = np.argsort(table, kind="stable")
    ranked = np.take_along_axis(table, order, 1)
    ranked[:, 1:][ranked[:, 1:] == ranked[:, :-1]] = -1
    result = np.empty_like(table)
    np.put_along_axis(result, order, ranked, 1)
    return result


def _parts(
    points: np.ndarray, rows: np.ndarray, largest: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    if len(rows) <= largest:
        yield rows
        return
    first, second = points[rows[rng.integers(len(rows), size=2)]]
    half = len(rows) // 2
    order = np.argpartition(points[rows] @ (first - second), half)
    yield from _parts(points, rows[order[:half]], largest, rng)
    yield from _parts(points, rows[order[half:]], largest, rng)
