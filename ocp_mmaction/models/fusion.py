"""Fusion with a linear SVM on each video's global Fisher vector."""

import numpy as np
import torch
from mmaction.registry import MODELS
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.nn import functional as F

from ocp_mmaction.models.start import Examples, most_probable, products

_FOLDS = 5


def one_against_rest(gram: Tensor, examples: Examples, cost: float) -> tuple[Tensor, Tensor]:
    """Dual weights `(classes, videos)` and biases of one linear SVM a class, from the videos' products."""
    dual = np.zeros((examples.num_classes, len(gram)), np.float32)
    bias = np.full(examples.num_classes, -1, np.float32)  # an absent class lies on the negative margin
    kernel, labels = gram.double().numpy(), examples.labels.numpy()
    present = np.unique(labels)
    for label in present if len(present) > 1 else ():
        machine = SVC(C=cost, kernel="precomputed").fit(kernel, labels == label)
        dual[label, machine.support_], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    return torch.from_numpy(dual), torch.from_numpy(bias)


def out_of_fold_margins(gram: Tensor, examples: Examples, cost: float) -> Tensor:
    """Each video's margins from machines trained without its fold. A group stays in one fold."""
    # Dealing the groups out class by class spreads every class over the folds.
    by_class = examples.groups[examples.labels.argsort(stable=True)].tolist()
    turn = {group: index for index, group in enumerate(dict.fromkeys(by_class))}
    folds = torch.tensor([turn[group] % _FOLDS for group in examples.groups.tolist()])
    margins = torch.empty(len(gram), examples.num_classes)
    for fold in folds.unique():
        rest = folds != fold
        dual, bias = one_against_rest(gram[rest][:, rest], examples[rest], cost)
        margins[~rest] = gram[~rest][:, rest] @ dual.T + bias
    return margins


@MODELS.register_module()
class GlobalFisherFusion(nn.Module):
    """Adds the SVM's margins to the head's scores, weighted so that held-out videos are most likely.

    Args:
        num_classes: The number of classes.
        in_channels: The width of the global vector.
        cost: The SVM's C.
        mix: The weights of the head's scores and of the margins, in place of fitted ones.
    """

    weight: Tensor
    bias: Tensor
    mix: Tensor

    def __init__(
        self, num_classes: int, in_channels: int, cost: float = 100.0, mix: tuple[float, float] | None = None
    ) -> None:
        super().__init__()
        self.cost, self._fits_mix = cost, mix is None
        self.register_buffer("weight", torch.zeros(num_classes, in_channels))
        self.register_buffer("bias", torch.zeros(num_classes))
        self.register_buffer("mix", torch.tensor(mix or (1, 0), dtype=torch.float32))

    def margins(self, vectors: Tensor) -> Tensor:
        """The SVM's own scores, `(batch, classes)`."""
        return F.linear(vectors.float(), self.weight, self.bias)

    def forward(self, scores: Tensor, vectors: Tensor) -> Tensor:
        """The fused scores, before the softmax."""
        return self.mix[0] * scores + self.mix[1] * self.margins(vectors)

    def fit(self, vectors: Tensor, examples: Examples, head_scores: Tensor) -> Tensor:
        """Fit on training videos, and fuse the head's held-out scores for `examples.search_rows()`."""
        vectors = vectors.float()
        gram = products(vectors)
        dual, bias = one_against_rest(gram, examples, self.cost)
        self.weight.copy_(dual @ vectors)
        self.bias.copy_(bias)

        rows = examples.search_rows()
        judges = examples[rows].judges()
        margins = out_of_fold_margins(gram[rows][:, rows], examples[rows], self.cost)
        both, labels = torch.stack([head_scores, margins], dim=2).double(), examples.labels[rows]
        mix = most_probable(
            lambda mix: F.cross_entropy(both[judges] @ mix, labels[judges], reduction="sum"),
            median=torch.tensor([0.7, 2.5]),
            spread=torch.tensor([0.5, 0.5]),
        )
        if self._fits_mix:
            self.mix.copy_(mix)
        return both @ self.mix.cpu().double()
