"""The fixed filters that describe a step: every channel's own past and future, at several dilations."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from typing_extensions import Self

_FINEST = 24  # the finest filters cut a typical segment into no more parts than about this
_BANDS = (0, 1, 4, 16, 64, 256)  # of components. Those of one band are about equally loud
_SILENCE = 0.05  # of a component's variance


class Bank(NamedTuple):
    """Filters that are the same for all channels.

    Attributes:
        pace: The smallest dilation, in steps.
        scales: The number of dilations. Each is twice the one before.
        ordered: Whether filters tell before from after. If not, they only average: the baseline.
    """

    pace: int
    scales: int
    ordered: bool

    @classmethod
    def for_segments_of(cls, steps: float, ordered: bool) -> Self:
        """One that reaches a little further each way than a segment of this length lasts."""
        pace = max(1, round(steps / _FINEST))
        return cls(pace, max(1, round(math.log2(1.4 * steps / pace))), ordered)

    @property
    def dilations(self) -> list[int]:
        """In steps."""
        return [self.pace * 2**scale for scale in range(self.scales)]

    @property
    def reach(self) -> int:
        """How many steps the filters read on either side."""
        return self.pace * 2**self.scales - 1

    def responses(self, rows: Tensor, at: Tensor | slice = slice(None)) -> Tensor:
        """`(steps, filters, channels)`: the level, and at each dilation the means before and after it.

        Args:
            rows: `(steps + 2 * reach, 2 * channels)`, as from `RunningMean`. The latest mean is taken off.
            at: Which of the steps to describe.
        """
        values, baseline = rows.chunk(2, dim=1)
        mean = _Means(values, self.reach)
        responses = [mean(-(self.pace // 2), self.pace)[at]]
        for each in self.dilations:
            if self.ordered:
                responses += [mean(1 - 2 * each, each)[at], mean(each, each)[at]]
            else:
                responses.append((mean(1 - 2 * each, 2 * each)[at] + mean(0, 2 * each)[at]) / 2)
        return torch.stack(responses, dim=1).sub_(baseline[2 * self.reach :][at, None])

    def energies(self, rows: Tensor) -> Tensor:
        """`(steps, filters * bands)`: the log mean square of each band's level, and of its rises.

        These say how much is going on, whichever channels it shows in.
        """
        values, baseline = rows.chunk(2, dim=1)
        margin = self.pace // 2  # for averaging the squares
        mean, baseline = _Means(values, self.reach - margin), baseline[2 * (self.reach - margin) :]
        squares = [(mean(0, 1) - baseline).square_()]
        for each in sorted({1, *self.dilations}):
            if self.ordered:
                squares.append((mean(0, each) - mean(-each, each)).square_().mul_(each / 2))
            else:
                squares.append(((mean(-each, each) + mean(1, each)) / 2 - baseline).square_())
        bands = [slice(*band) for band in pairwise(_BANDS) if band[0] < values.shape[1]]
        powers = torch.stack([each[:, band].mean(dim=1) for each in squares for band in bands], dim=1)
        return (_Means(powers, margin)(-margin, self.pace) + _SILENCE).log()


class _Means:
    """Moving averages of `(steps + 2 * reach, channels)`. Each length costs one sum of two shorter ones."""

    def __init__(self, values: Tensor, reach: int) -> None:
        self._of_length, self._reach, self._count = {1: values}, reach, len(values) - 2 * reach

    def __call__(self, offset: int, length: int) -> Tensor:
        """For each step, the mean of `length` steps from `offset` after it."""
        return self._all(length)[self._reach + offset :][: self._count]

    def _all(self, length: int) -> Tensor:
        if length not in self._of_length:
            half = length // 2
            later = self._all(length - half)[half:]
            self._of_length[length] = later.lerp(self._all(half)[: len(later)], half / length)
        return self._of_length[length]
