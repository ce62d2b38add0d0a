"""The classifier's start: a convex solution, with its scales and calibration chosen on held-out videos.

SGD from zero falls well short on inputs this wide. Ridge regression to one-hot labels has a closed form,
and so do its scores for each source video when that is left out. Their likelihood is differentiable,
which lets a few steps of L-BFGS choose each part's share of the variance, the ridge and the temperature.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

_SEARCH_VIDEOS = 1500  # the search costs the cube of this
# Log-normal priors, as (median, standard deviation of the log). They decide where there are few videos.
_RIDGE = (0.3, 1.5)
_TEMPERATURE = (10.0, 1.0)
_SHARE_SPREAD = 0.5


@dataclass(frozen=True)
class Examples:
    """Training videos, one row each.

    Attributes:
        labels: Class numbers.
        groups: Numbers that clips of one source share.
        unseen: Whether the video's features were made without its label, as a new video's are.
        num_classes: The number of classes, present or not.
    """

    labels: Tensor
    groups: Tensor
    unseen: Tensor
    num_classes: int

    def __getitem__(self, rows: Tensor) -> "Examples":
        return Examples(self.labels[rows], self.groups[rows], self.unseen[rows], self.num_classes)

    def search_rows(self) -> Tensor:
        """A seeded choice of whole groups, small enough to search on."""
        order = torch.randperm(int(self.groups.max()) + 1, generator=torch.Generator().manual_seed(0))
        return order[self.groups].argsort(stable=True)[:_SEARCH_VIDEOS]

    def judges(self) -> Tensor:
        """Which videos can stand for new ones: the unseen, whose class has another group to learn from."""
        pairs = torch.stack([self.labels, self.groups]).unique(dim=1)
        return self.unseen & (torch.bincount(pairs[0], minlength=self.num_classes) > 1)[self.labels]


@dataclass(frozen=True)
class Search:
    """What `search` chose, and the held-out scores `(videos, classes)` that it gives."""

    shares: Tensor
    ridge: float
    temperature: float
    scores: Tensor


def most_probable(log_loss: Callable[[Tensor], Tensor], median: Tensor, spread: Tensor) -> Tensor:
    """The positive values that minimise a summed log loss under log-normal priors."""
    deviation = torch.zeros(len(median), dtype=torch.float64, requires_grad=True)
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


def products(vectors: Tensor) -> Tensor:
    """The Gram matrix. NumPy computes only half of it, where PyTorch would compute all."""
    array = vectors.numpy()
    return torch.from_numpy(array @ array.T)


def _regularised(gram: Tensor, ridge: float | Tensor) -> Tensor:
    """Adding one to every product is the bias."""
    return gram + 1 + ridge * torch.eye(len(gram), dtype=gram.dtype)


def held_out_scores(gram: Tensor, ridge: float | Tensor, examples: Examples) -> Tensor:
    """Each video's scores from ridge regression on all other groups."""
    targets = F.one_hot(examples.labels, examples.num_classes).to(gram.dtype)
    inverse = torch.linalg.inv(_regularised(gram, ridge))
    dual, scores = inverse @ targets, targets.clone()
    # Each group needs only its own block of the inverse. Groups of one size are solved together.
    order = examples.groups.argsort(stable=True)
    sizes = torch.bincount(examples.groups)[examples.groups[order]]
    batches = [order[sizes == size].view(-1, size) for size in sizes.unique().tolist()]
    cells = [(rows[:, :, None] * len(gram) + rows[:, None]).flatten() for rows in batches]
    blocks = inverse.take(torch.cat(cells)).split([len(each) for each in cells])
    for rows, block in zip(batches, blocks, strict=True):
        scores[rows] -= torch.linalg.solve(block.view(*rows.shape, -1), dual[rows])
    return scores


def search(grams: Tensor, shares: Tensor, examples: Examples) -> Search:
    """Choose the shares, ridge and temperature under which held-out videos are most likely.

    Args:
        grams: Each part's products between videos, `(parts, videos, videos)`, with mean diagonal 1 at most.
        shares: Each part's share before any evidence.
        examples: The videos.
    """
    judges = examples.judges()

    def scores(values: Tensor) -> Tensor:
        gram = torch.tensordot((values[2:] / values[2:].sum()).float(), grams, dims=1).double()
        return values[1] * held_out_scores(gram, values[0], examples)

    def log_loss(values: Tensor) -> Tensor:
        return F.cross_entropy(scores(values)[judges], examples.labels[judges], reduction="sum")

    priors = torch.tensor([_RIDGE, _TEMPERATURE, *((share, _SHARE_SPREAD) for share in shares.tolist())])
    best = most_probable(log_loss, *priors.T)
    return Search((best[2:] / best[2:].sum()).float(), float(best[0]), float(best[1]), scores(best).float())


def ridge_classifier(features: Tensor, ridge: float, examples: Examples) -> tuple[Tensor, Tensor]:
    """Weights `(classes, features)` and biases of ridge regression to one-hot labels."""
    targets = F.one_hot(examples.labels, examples.num_classes).double()
    factor = torch.linalg.cholesky(_regularised(products(features).double(), ridge))
    dual = torch.cholesky_solve(targets, factor)
    return dual.T.float() @ features, dual.sum(dim=0).float()
