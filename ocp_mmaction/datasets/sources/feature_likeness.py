"""Comparing the sketches of feature files."""

from collections.abc import Sequence

import numpy as np

from ocp_mmaction.datasets.sources.kernels import pair_distances, summarise
from ocp_mmaction.datasets.sources.likeness import MOST_CHANGE, Distances

_MARKS = 4
_ROUNDING = 0.03  # a distance between changes that no second take comes within
_SHARED_JITTER = 0.9  # a distance between second differences: a correlation of 0.6
_WHITE = 0.4  # the most that noise is correlated from step to step


class FeatureLikeness:
    """A `Likeness`. A copy may be trimmed, thinned out, scaled or noisy."""

    gap = 0.4

    def __init__(self, sketches: Sequence[np.ndarray]) -> None:
        self._steps = np.concatenate(sketches)
        self._starts = np.cumsum([0, *map(len, sketches)])
        means, deviations, self._peaks = summarise(self._steps, self._starts)
        self.summaries = np.hstack([means, deviations, (self._peaks - means) / 2])

    def hints(self) -> np.ndarray:
        """The next clip with the same peak in a channel. A trim keeps a peak as often as it keeps a step."""
        found = np.full((len(self._peaks), _MARKS), -1)
        for column, peaks in enumerate(self._peaks.T[:_MARKS]):
            order = np.argsort(peaks, kind="stable")
            same = np.isclose(peaks[order[:-1]], peaks[order[1:]], rtol=5e-7, atol=0)
            found[order[:-1][same], column] = order[1:][same]
        return found

    def distances(self, pairs: np.ndarray) -> Distances:
        whole, changes, jitter, smoothness = pair_distances(self._steps, self._starts, pairs, MOST_CHANGE).T
        # A practised second take comes as near as a copy, but has its own jitter and strays smoothly.
        copied = (changes < _ROUNDING) | (jitter < _SHARED_JITTER) | (smoothness < _WHITE)
        return Distances(whole, changes, copied & (changes < MOST_CHANGE))
