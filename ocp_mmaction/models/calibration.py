"""Choosing a few positive numbers so that held-out videos are most likely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ocp_mmaction.models.examples import Examples


class Prior(NamedTuple):
    """A log-normal prior: the median, and the standard deviation of the log. It decides on small sets."""

    median: float
    spread: float


def most_probable(log_loss: Callable[[Tensor], Tensor], priors: Sequence[Prior]) -> Tensor:
    """The values that minimise a summed log loss under their priors."""
    median, spread = torch.tensor(priors).T
    deviation = torch.zeros(len(priors), dtype=torch.float64, requires_grad=True)
    solver = torch.optim.LBFGS([deviation], max_iter=15, tolerance_change=1e-2, line_search_fn="strong_wolfe")

    def values() -> Tensor:
        return median * torch.exp(spread * deviation.clamp(-6, 6))

    def objective() -> Tensor:
        solver.zero_grad()
        loss = log_loss(values()) + deviation.square().sum() / 2
        loss.backward()
        return loss

    solver.step(objective)
    return values().detach()


@dataclass(frozen=True)
class Calibration:
    """A gain and an offset for each class, which turn a linear fit's outputs into class scores.

    However its videos are weighted, a fit that can tell them all apart gives a rare class weaker outputs on
    new ones. So both grow with a class's rarity, as far as held-out videos bear that out.
    """

    gain: Tensor
    offset: Tensor

    @staticmethod
    def priors(temperature: Prior) -> list[Prior]:
        """For `of_values`: the temperature, what rarity adds to log gain and offset, and the threshold."""
        return [temperature, Prior(0.05, 1.5), Prior(0.2, 1.5), Prior(0.5, 0.3)]

    @classmethod
    def of_values(cls, values: Tensor, examples: Examples) -> "Calibration":
        """For outputs that aim at 1 for a video's class and 0 for others. A softmax ignores the threshold."""
        temperature, boost, lift, threshold = values
        rarity = examples.rarity
        return cls(temperature * torch.exp(boost * rarity), lift * rarity - temperature * threshold)

    def __call__(self, outputs: Tensor) -> Tensor:
        """The scores of `(videos, classes)` outputs."""
        return self.gain * outputs + self.offset
