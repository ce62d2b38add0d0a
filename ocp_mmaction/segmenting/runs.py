"""A timeline as runs of one label."""

from typing import NamedTuple

import numpy as np
from typing_extensions import Self

IGNORED = -1  # time that is neither trained on nor scored
BACKGROUND = -2  # time in which no class happens


class Runs(NamedTuple):
    """Stretches without gaps, each with another label than the one before.

    Attributes:
        edges: `(runs + 1,)`: when each starts, then when the last ends.
        labels: `(runs,)`: a class, `BACKGROUND` or `IGNORED`.
    """

    edges: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, edges: np.ndarray | None = None) -> Self:
        """Join the neighbouring steps of one label. Without their `edges`, time is counted in steps."""
        edges = np.arange(len(labels) + 1) if edges is None else edges
        firsts = np.flatnonzero(np.diff(labels, prepend=np.nan))
        return cls(np.append(edges[firsts], edges[-1]), labels[firsts])

    @property
    def lengths(self) -> np.ndarray:
        """How long each run lasts."""
        return np.diff(self.edges)

    def at(self, times: np.ndarray) -> np.ndarray:
        """The label at each time. The first and last run go on beyond the ends."""
        return self.labels[np.searchsorted(self.edges[1:-1], times, side="right")]
