"""Per-frame Fisher vectors, from a window that slides over trajectories in the order they end."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ocp_mmaction.encoding import kernels
from ocp_mmaction.encoding.mixture import Mixture, Posteriors

Reduce = Callable[[np.ndarray], np.ndarray]
_Frames = TypeVar("_Frames", int, np.ndarray)


class FrameWindow:
    """Row i is the Fisher vector of the trajectories that pass through frame i * step.

    Trajectories that reach the same rows form a group, whose gradient is computed once.

    Args:
        mixtures: One for each descriptor; a row is their vectors side by side.
        length: A trajectory ending at frame F passes through F - length .. F.
        step: Frames from one row to the next.
        reduce: Applied to each block of finished rows.
        block_rows: Rows in such a block.
    """

    def __init__(
        self, mixtures: Sequence[Mixture], length: int, step: int, reduce: Reduce | None, block_rows: int
    ) -> None:
        self._mixtures, self._length, self._step, self._reduce = mixtures, length, step, reduce
        edges = np.cumsum([0, *(2 * mixture.means.size for mixture in mixtures)])
        self._columns = [slice(*pair) for pair in pairwise(edges)]
        self._live = _SlidingSum(edges[-1])
        self._group: np.ndarray | None = None  # the gradient of the newest group, which may still grow
        self._reach = (0, -1)  # its first and last row
        self._block = np.empty((block_rows, edges[-1]), np.float32)
        self._filled = 0
        self._finished: list[np.ndarray] = []
        self._next_row = 0

    def add(self, end_frames: np.ndarray, found: Sequence[Posteriors]) -> None:
        """Take in trajectories that end no earlier than any before, with each descriptor's posteriors."""
        firsts, lasts = self._first_row(end_frames), end_frames // self._step
        changes = np.flatnonzero(np.diff(firsts + lasts)) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(end_frames)]):
            reach = int(firsts[start]), int(lasts[start])
            if self._group is None or reach != self._reach:
                self._write_rows_before(reach[0])
                self._group, self._reach = self._live.blank(), reach
            for mixture, posteriors, columns in zip(self._mixtures, found, self._columns, strict=True):
                mixture.add_gradient(posteriors.part(start, stop), self._group[columns])

    def has_rows(self, num_frames: int) -> bool:
        """Whether `take` has rows to write."""
        return self._first_row(num_frames) > self._next_row

    def take(self, num_frames: int) -> np.ndarray:
        """The rows not yet taken that no trajectory can reach if it ends after the first `num_frames`."""
        if self.has_rows(num_frames):
            self._write_rows_before(self._first_row(num_frames))
        return self._hand_over().copy()  # the block is written again

    def finish(self, num_frames: int) -> np.ndarray:
        """Those of the ceil(num_frames / step) rows that are not yet taken."""
        self._write_rows_before(-(-num_frames // self._step))
        return self._hand_over()

    def _first_row(self, end_frame: _Frames) -> _Frames:
        """The first row that a trajectory reaches."""
        return -((self._length - end_frame) // self._step)

    def _hand_over(self) -> np.ndarray:
        finished, self._finished = [*self._finished, self._reduced_block()], []
        self._filled = 0
        return finished[0] if len(finished) == 1 else np.concatenate(finished)

    def _write_rows_before(self, stop: int) -> None:
        """Close the newest group, and write the rows that no later one can reach."""
        if self._group is not None:
            self._live.append(self._group, last_row=self._reach[1])
            self._group = None
        while self._next_row < stop:
            if self._filled == len(self._block):
                # A copy, since the block is written again and `reduce` may return a view of it.
                self._finished.append(self._reduced_block().copy())
                self._filled = 0
            row = self._block[self._filled]
            self._live.write(self._next_row, row)
            for columns in self._columns:
                kernels.signed_root_and_normalise(row[columns])
            self._filled += 1
            self._next_row += 1

    def _reduced_block(self) -> np.ndarray:
        rows = self._block[: self._filled]
        return rows if self._reduce is None else np.asarray(self._reduce(rows))


class _SlidingSum:
    """The sum of a queue of vectors that each expire after some row, at three additions a vector.

    Subtracting a vector as it leaves would keep its rounding, which the square root magnifies. So the queue
    is two stacks: the newer vectors have one running total, and each older one holds the sum of itself
    and the older ones that will outlast it.
    """

    def __init__(self, width: int) -> None:
        self._older: deque[tuple[int, np.ndarray]] = deque()
        self._newer: deque[tuple[int, np.ndarray]] = deque()
        self._newer_total = np.zeros(width, np.float32)
        self._spare: list[np.ndarray] = []

    def blank(self) -> np.ndarray:
        """A zero vector, in the memory of an expired one if there is any."""
        vector = self._spare.pop() if self._spare else np.empty_like(self._newer_total)
        vector.fill(0)
        return vector

    def append(self, vector: np.ndarray, last_row: int) -> None:
        self._newer.append((last_row, vector))
        self._newer_total += vector

    def write(self, row: int, out: np.ndarray) -> None:
        """Write the sum of the vectors that last until `row`, which never goes back."""
        if self._newer and self._newer[0][0] < row:
            self._spare += [vector for _, vector in self._older]
            self._older, self._newer = self._newer, deque()
            self._newer_total.fill(0)
            for (_, later), (_, earlier) in pairwise(reversed(self._older)):
                earlier += later
        while self._older and self._older[0][0] < row:
            self._spare.append(self._older.popleft()[1])
        np.add(self._newer_total, self._older[0][1] if self._older else 0, out=out)
