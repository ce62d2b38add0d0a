"""A sample of rows, spread fairly over videos that are seen once."""

from collections.abc import Iterable

import numpy as np

_SLACK = 1.25  # how far the sample may outgrow its size between trims


def fair_sample(videos: Iterable[np.ndarray], size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Draw up to `size` rows in all, and return each video's.

    It is as if the videos took turns to give a random row until they ran out: small ones give all they
    have, and the rest the same number, to within one.
    """
    parts: list[np.ndarray] = []
    turns: list[np.ndarray] = []  # when each row is given: the round, plus the video's place in a round
    held, last_turn = 0, float(size)
    for rows in videos:
        turn = np.arange(len(rows)) + rng.random()
        turns.append(turn[turn < last_turn])
        parts.append(rows[rng.permutation(len(rows))[: len(turns[-1])]])
        held += len(turns[-1])
        if held > _SLACK * size:
            held, last_turn = size, _trim(parts, turns, size)
    if held > size:
        _trim(parts, turns, size)
    return parts


def _trim(parts: list[np.ndarray], turns: list[np.ndarray], size: int) -> float:
    """Keep the `size` earliest rows, in place, and return the first turn that was left out."""
    last_turn = np.partition(np.concatenate(turns), size)[size]
    for index, turn in enumerate(turns):
        kept = np.searchsorted(turn, last_turn)
        if kept < len(turn):
            parts[index], turns[index] = parts[index][:kept].copy(), turn[:kept].copy()
    return float(last_turn)
