"""Ridge regression from a step's responses to its phase, with held-out scores for each fold."""

import math
from functools import reduce
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from typing_extensions import Self

_PENALTIES = (0.03, 0.3, 3.0)  # as shares of a value's mean variance
_TEMPERATURES = tuple(2 ** (half / 2) for half in range(1, 13))
_PRIOR_WEIGHTS = (0.0, 0.5, 1.0)
_USUAL_TEMPERATURE = 8.0  # decides where few steps can be held out
_JUDGED_VALUES = 100_000


class Linear(NamedTuple):
    """`x @ weight + bias`."""

    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight)


class Ridge(NamedTuple):
    """Logits from ridge regression.

    Attributes:
        whole: Fitted on all steps.
        without: For each fold, the same without it.
        loss: The mean log loss of held-out steps.
    """

    whole: Linear
    without: list[Linear]
    loss: float

    @classmethod
    def fit(
        cls, x: Tensor, gains: Tensor, targets: Tensor, folds: Tensor, judged: Tensor, width: int
    ) -> Self:
        """Choose the penalty and the temperature under which held-out steps are most likely.

        Args:
            x: `(steps, values)`.
            gains: `(values,)`: how much each value counts against the penalty.
            targets: `(steps,)` columns.
            folds: `(steps,)` numbers from 0.
            judged: `(steps,)`, true for the steps that the other folds could teach.
            width: The number of columns.
        """
        parts = [
            _Moments.of(x[folds == fold].mul_(gains), targets[folds == fold], width)
            for fold in folds.unique()
        ]
        total = _Moments(*(reduce(torch.add, each) for each in zip(*parts, strict=True)))
        prior = ((total.target_sum + 1) / (total.steps + width)).log()
        rests = [total.less(part) if len(parts) > 1 else total for part in parts]
        rows = judged.nonzero()[:: 1 + int(judged.sum()) * width // _JUDGED_VALUES, 0]
        sample, trials = x[rows] * gains, []
        for penalty in _PENALTIES:
            fits, outputs = [rest.solve(penalty) for rest in rests], torch.empty(len(rows), width)
            for fold, fit in enumerate(fits):
                outputs[folds[rows] == fold] = fit(sample[folds[rows] == fold])
            trials.append((*_calibration(outputs, prior, targets[rows]), penalty, fits))
        loss, temperature, weight, penalty, fits = min(trials, key=lambda trial: trial[0])
        whole, *without = (
            Linear(temperature * gains[:, None] * fit.weight, temperature * fit.bias + weight * prior)
            for fit in (total.solve(penalty), *fits)
        )
        return cls(whole, without, loss)


class _Moments(NamedTuple):
    """All that ridge regression needs of some steps. Those of folds add up."""

    steps: Tensor
    sum: Tensor
    target_sum: Tensor
    products: Tensor
    target_products: Tensor

    @classmethod
    def of(cls, x: Tensor, targets: Tensor, width: int) -> Self:
        array, sums = x.numpy(), torch.zeros(width, x.shape[1]).index_add_(0, targets, x)
        products = torch.from_numpy(array.T @ array)  # NumPy computes only half of it
        return cls(
            torch.tensor(len(x)),
            x.sum(dim=0),
            torch.bincount(targets, minlength=width).float(),
            products,
            sums.T,
        )

    def less(self, part: "_Moments") -> "_Moments":
        return _Moments(*(own - other for own, other in zip(self, part, strict=True)))

    def solve(self, penalty: float) -> Linear:
        mean, shares = self.sum / self.steps, self.target_sum / self.steps
        scatter = torch.addr(self.products, self.sum, mean, alpha=-1)
        scatter.diagonal().add_(penalty * self.products.diagonal().mean() + 1e-6)
        cross = torch.addr(self.target_products, self.sum, shares, alpha=-1)
        weight = torch.cholesky_solve(cross, torch.linalg.cholesky(scatter))
        return Linear(weight, shares - mean @ weight)


def _calibration(outputs: Tensor, prior: Tensor, targets: Tensor) -> tuple[float, float, float]:
    """The least mean log loss, and the temperature and the weight of the log prior that give it."""

    def loss(temperature: float, weight: float) -> float:
        summed = F.cross_entropy(temperature * outputs + weight * prior, targets, reduction="sum")
        return (float(summed) + math.log(temperature / _USUAL_TEMPERATURE) ** 2) / (len(targets) + 1)

    return min((loss(*pair), *pair) for pair in product(_TEMPERATURES, _PRIOR_WEIGHTS))
