"""Ties between clips, and the sources that they make.

Ties are an integer array of shape (pairs, 2), whose rows each hold the positions of two clips.
"""

from collections.abc import Hashable, Iterable

import numpy as np
import scipy


def ties_by_key(keys: Iterable[Hashable | None]) -> np.ndarray:
    """Tie each clip to the first with the same key. None ties nothing."""
    first: dict[Hashable, int] = {}
    pairs = [(first.setdefault(key, row), row) for row, key in enumerate(keys) if key is not None]
    return np.array([pair for pair in pairs if pair[0] != pair[1]], int).reshape(-1, 2)


def source_numbers(count: int, *ties: np.ndarray) -> np.ndarray:
    """For each of `count` clips a number from 0, shared by those that a chain of ties connects."""
    pairs = np.concatenate(ties)
    graph = scipy.sparse.coo_matrix(
        (np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count)
    )
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def numbered(keys: Iterable[Hashable | None]) -> np.ndarray:
    """A number from 0 for each key, shared by equal ones. None gets -1."""
    numbers: dict[Hashable, int] = {}
    return np.array([-1 if key is None else numbers.setdefault(key, len(numbers)) for key in keys], int)


def others_like(numbers: np.ndarray, count: int) -> np.ndarray:
    """(clips, count) other clips with the same number, drawn without repeats. -1 where they run out."""
    shuffled = np.random.default_rng(0).permutation(len(numbers))
    order: np.ndarray = shuffled[np.argsort(numbers[shuffled], kind="stable")]
    _, starts, sizes = np.unique(numbers[order], return_index=True, return_counts=True)
    start, size = np.repeat(starts, sizes)[:, None], np.repeat(sizes, sizes)[:, None]
    steps = np.arange(1, count + 1)
    following: np.ndarray = start + (np.arange(len(order))[:, None] - start + steps) % size
    others = np.empty_like(following)
    others[order] = np.where(steps < size, order[following], -1)
    return others
