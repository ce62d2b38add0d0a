"""Fusion with a linear SVM on each video's global Fisher vector."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocp_mmaction.datasets.splits import fold_numbers
from ocp_mmaction.models.calibration import Prior, most_probable
from ocp_mmaction.models.contrasts import products
from ocp_mmaction.models.examples import SEARCH_VIDEOS, Examples

_FOLDS = 5
# The head's scores are calibrated already, and count a little less beside a second opinion on the same video.
_HEAD_WEIGHT = Prior(0.7, 0.5)
# Margins run from about -1 to 1, and a few times that is a confident score.
_MARGIN_WEIGHT = Prior(2.5, 0.5)
# An SVM gives a rare class lower margins. This much of its rarity is added to them.
_RARITY_WEIGHT = Prior(0.05, 1.5)


def one_against_rest(gram: Tensor, targets: Tensor, cost: float) -> tuple[Tensor, Tensor]:
    """Dual weights `(classes, videos)` and biases of one linear SVM a class, from the videos' products."""
    from sklearn.svm import SVC  # takes a second, which a prediction can spare

    dual = np.zeros(targets.T.shape, np.float32)
    bias = np.full(len(dual), -1, np.float32)  # a class without two sides lies on the negative margin
    kernel = gram.double().numpy()
    for label, members in enumerate(targets.T.numpy()):
        if members.any() and not members.all():
            machine = SVC(C=cost, kernel="precomputed").fit(kernel, members)
            dual[label, machine.support_], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    return torch.from_numpy(dual), torch.from_numpy(bias)


def held_out_margins(gram: Tensor, examples: Examples, cost: float) -> Tensor:
    """Each video's margins from machines trained without its fold, and without validation videos."""
    folds = torch.full((len(examples),), -1)
    training = examples[~examples.validation]
    folds[~examples.validation] = torch.from_numpy(
        fold_numbers(training.labels.numpy(), training.groups.numpy(), _FOLDS)
    )
    margins = torch.empty(examples.targets.shape)
    for fold in folds.unique():
        held, rest = folds == fold, (folds != fold) & ~examples.validation
        dual, bias = one_against_rest(gram[rest][:, rest], examples.targets[rest], cost)
        margins[held] = gram[held][:, rest] @ dual.T + bias
    return margins


class GlobalFisherFusion(nn.Module):
    """Adds the SVM's margins to the head's scores, weighted so that held-out videos are most likely.

    Args:
        num_classes: The number of classes.
        in_channels: The width of the global vector.
        cost: The SVM's C.
        mix: The weights of the head's scores and of the margins, in place of fitted ones.

    Attributes:
        fitted: Whether it was fitted, or loaded from a checkpoint.
    """

    weight: Tensor
    bias: Tensor
    mix: Tensor

    def __init__(
        self, num_classes: int, in_channels: int, cost: float = 100.0, mix: tuple[float, float] | None = None
    ) -> None:
        super().__init__()
        self.cost, self._given_mix, self.fitted = cost, mix, False
        self.register_buffer("weight", torch.zeros(num_classes, in_channels))
        self.register_buffer("bias", torch.zeros(num_classes))
        self.register_buffer("mix", torch.tensor(mix or (1, 0), dtype=torch.float32))

    def margins(self, vectors: Tensor) -> Tensor:
        """The SVM's own scores, `(batch, classes)`."""
        return F.linear(vectors.to(self.weight.dtype), self.weight, self.bias)

    def forward(self, scores: Tensor, vectors: Tensor) -> Tensor:
        """The fused scores, before the softmax."""
        return self.mix[0] * scores + self.mix[1] * self.margins(vectors)

    def fit(self, vectors: Tensor, examples: Examples, head_scores: Tensor) -> Tensor:
        """Fit on the training videos, and return the head's held-out scores fused with held-out margins.

        The weights are chosen on a subset of a large set. Outside it, the head's scores come back unfused.
        """
        vectors, training = vectors.float(), ~examples.validation
        gram = products(vectors)
        dual, bias = one_against_rest(gram[training][:, training], examples.targets[training], self.cost)

        rows = examples.balanced_rows(SEARCH_VIDEOS)
        margins, judge = (
            held_out_margins(gram[rows][:, rows], examples[rows], self.cost),
            examples[rows].judging(),
        )

        def fused(values: Tensor) -> Tensor:
            return values[0] * head_scores[rows] + values[1] * (margins + values[2] * examples[rows].rarity)

        best = most_probable(
            lambda values: judge(fused(values)), [_HEAD_WEIGHT, _MARGIN_WEIGHT, _RARITY_WEIGHT]
        )
        if self._given_mix is not None:
            best = torch.tensor([*self._given_mix, 0.0])
        self.weight.copy_(dual @ vectors[: dual.shape[1]])  # validation videos come last
        self.bias.copy_(bias + best[2] * examples.rarity)
        self.mix.copy_(best[:2])
        self.fitted = True
        return head_scores.index_copy(0, rows, fused(best).float())

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        self.fitted = f"{prefix}weight" in state_dict
        super()._load_from_state_dict(state_dict, prefix, *args)
