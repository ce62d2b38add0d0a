"""k-means for thousands of small clusters, none of them empty."""

import numpy as np
import scipy

_ROUNDS = 8
_SCORES_AT_ONCE = 2**20


def kmeans(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The cluster of each of the float32 `points` (n, c), by Lloyd's algorithm from `count` of them."""
    if count == len(points):
        return np.arange(count)
    points = np.ascontiguousarray(points - points.mean(axis=0))
    centres = points[rng.choice(len(points), count, replace=False)]
    for _ in range(_ROUNDS):
        clusters = _nearest(points, centres)
        _fill_empty(clusters, points, centres)
        centres = _means(points, clusters, count)
    return clusters


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The nearest centre c maximises x.c - c.c / 2, which is one matrix product."""
    planes = np.vstack([centres.T, -(centres * centres).sum(axis=1) / 2])
    lifted = np.hstack([points, np.ones((len(points), 1), np.float32)])
    blocks = np.array_split(lifted, 1 + len(points) * len(centres) // _SCORES_AT_ONCE)
    return np.concatenate([(block @ planes).argmax(axis=1) for block in blocks])


def _fill_empty(clusters: np.ndarray, points: np.ndarray, centres: np.ndarray) -> None:
    """Move the points farthest from their centres into the empty clusters, emptying no other."""
    empty = np.flatnonzero(np.bincount(clusters, minlength=len(centres)) == 0)
    if len(empty):
        nearest_first = np.argsort(np.square(points - centres[clusters]).sum(axis=1), kind="stable")
        _, staying = np.unique(clusters[nearest_first], return_index=True)
        clusters[np.delete(nearest_first, staying)[-len(empty) :]] = empty


def _means(points: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    shares = (1 / np.bincount(clusters)).astype(np.float32)[clusters]
    places = clusters, np.arange(len(points))
    return scipy.sparse.csr_array((shares, places), shape=(count, len(points))) @ points
