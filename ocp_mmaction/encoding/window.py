"""Per-frame Fisher vectors, from a window that slides over trajectories in the order they end."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ocp_mmaction.encoding import kernels
from ocp_mmaction.encoding.mixture import Mixture, Posteriors

Reduce = Callable[[np.ndarray], np.ndarray]

_ROWS_AT_ONCE = 16


class FrameWindow:
    """Row i is the Fisher vector of the trajectories that pass through frame i * step.

    Trajectories that reach the same rows form a group, whose gradient is summed once. A row adds up its
    groups afresh: subtracting those that leave would keep their rounding, which the square root magnifies.

    Args:
        mixtures: One for each descriptor; a row is their vectors side by side.
        length: A trajectory ending at frame F passes through F - length .. F.
        step: Frames from one row to the next.
        reduce: Applied to each block of finished rows.
    """

    def __init__(self, mixtures: Sequence[Mixture], length: int, step: int, reduce: Reduce | None) -> None:
        self._mixtures, self._length, self._step, self._reduce = mixtures, length, step, reduce
        self._gradients = [mixture.zero_gradients(length + 1) for mixture in mixtures]
        self._last_rows = np.full(length + 1, -1)  # of the group in each slot
        self._newest_reach: tuple[int, int] | None = None
        self._newest_slot = 0
        edges = np.cumsum([0, *(2 * mixture.means.size for mixture in mixtures)])
        self._columns = [slice(*pair) for pair in pairwise(edges)]
        self._block = np.empty((_ROWS_AT_ONCE, edges[-1]), np.float32)
        self._finished: list[np.ndarray] = []
        self._next_row = 0

    def add(self, end_frames: np.ndarray, found: Sequence[Posteriors]) -> None:
        """Take in trajectories that end no earlier than any before, with each descriptor's posteriors."""
        firsts, lasts = -((self._length - end_frames) // self._step), end_frames // self._step
        changes = np.flatnonzero(np.diff(firsts + lasts)) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(end_frames)]):
            slot = self._slot_for(int(firsts[start]), int(lasts[start]))
            for mixture, posteriors, (mass, sums) in zip(self._mixtures, found, self._gradients, strict=True):
                mixture.add_gradients(posteriors[start:stop], mass[slot], sums[slot])

    def finish(self, num_frames: int) -> np.ndarray:
        """All ceil(num_frames / step) rows."""
        self._write_rows_before(-(-num_frames // self._step))
        waiting = self._next_row % _ROWS_AT_ONCE
        if waiting or not self._finished:
            self._hand_over(waiting)
        finished, self._finished = self._finished, []
        return np.concatenate(finished)

    def _slot_for(self, first_row: int, last_row: int) -> int:
        if (first_row, last_row) != self._newest_reach:
            self._write_rows_before(first_row)
            slot = int(np.argmax(self._last_rows < self._next_row))
            for mass, sums in self._gradients:
                mass[slot] = sums[slot] = 0
            self._last_rows[slot] = last_row
            self._newest_reach, self._newest_slot = (first_row, last_row), slot
        return self._newest_slot

    def _write_rows_before(self, stop: int) -> None:
        while self._next_row < stop:
            slots = np.flatnonzero(self._last_rows >= self._next_row)
            row = self._block[self._next_row % _ROWS_AT_ONCE]
            for mixture, columns, gradient in zip(
                self._mixtures, self._columns, self._gradients, strict=True
            ):
                kernels.improved_fisher_vector(*gradient, slots, mixture.weights, row[columns])
            self._next_row += 1
            if self._next_row % _ROWS_AT_ONCE == 0:
                self._hand_over(_ROWS_AT_ONCE)

    def _hand_over(self, count: int) -> None:
        rows = self._block[:count]
        # A copy, since the block is written again and `reduce` may return a view of it.
        self._finished.append(np.array(rows if self._reduce is None else self._reduce(rows)))
