"""Ridge regression to the labels, with each video's outputs from a fit without its source.

Both follow from the inverse of the videos' regularised products. Adding one to every product is the bias,
and a video that weighs more gets less of the ridge.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from ocp_mmaction.models.contrasts import products
from ocp_mmaction.models.examples import Examples

_VIDEOS_A_VALUE = 2  # from about here, the values' products take less time and memory than the videos'


def ridge_classifier(features: Tensor, ridge: float, examples: Examples) -> tuple[Tensor, Tensor, Tensor]:
    """The weights and biases, and each video's outputs from a fit on all other groups."""
    solve = _by_values if len(features) >= _VIDEOS_A_VALUE * features.shape[1] else _by_videos
    return solve(features, _ridges(ridge, examples), examples)


def left_out_outputs(gram: Tensor, ridge: Tensor, examples: Examples) -> Tensor:
    """Those outputs alone, from the videos' products. They are differentiable."""
    inverse = torch.linalg.inv(_regularised(gram, _ridges(ridge, examples)))
    return _left_out_by_inverse(inverse, inverse @ examples.targets.double(), examples)


def _by_videos(features: Tensor, ridges: Tensor, examples: Examples) -> tuple[Tensor, Tensor, Tensor]:
    """This costs the cube of the number of videos."""
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(_regularised(products(features), ridges)))
    dual = inverse @ examples.targets.double()
    return dual.T.float() @ features, dual.sum(dim=0).float(), _left_out_by_inverse(inverse, dual, examples)


def _by_values(features: Tensor, ridges: Tensor, examples: Examples) -> tuple[Tensor, Tensor, Tensor]:
    """By Woodbury's identity, the inverse is `diag(1 / ridges) - factor @ factor.T`. It is not formed."""
    roots, targets = ridges.sqrt()[:, None], examples.targets.double()
    scaled = F.pad(features, (0, 1), value=1) / roots
    moments = products(scaled.T)
    moments.diagonal().add_(1)
    lower = torch.linalg.cholesky(moments)
    factor = torch.linalg.solve_triangular(lower, scaled.T, upper=False).T.div_(roots)
    projected = factor.T @ targets
    solution = torch.linalg.solve_triangular(lower.T, projected, upper=True).float()
    batches = _groups_by_size(examples)
    blocks = ((1 / ridges[rows]).diag_embed() - factor[rows] @ factor[rows].mT for rows in batches)
    dual = targets / ridges[:, None] - factor @ projected
    return solution[:-1].T.contiguous(), solution[-1], _left_out(batches, blocks, dual, examples)


def _ridges(ridge: float | Tensor, examples: Examples) -> Tensor:
    weights = torch.ones(len(examples), dtype=torch.float64)
    weights[~examples.validation] = examples[~examples.validation].weights()
    return ridge / weights


def _regularised(gram: Tensor, ridges: Tensor) -> Tensor:
    regularised = gram.double() + 1
    regularised.diagonal().add_(ridges)
    return regularised


def _groups_by_size(examples: Examples) -> list[Tensor]:
    """For each size of group, the videos of all such, `(groups, size)`. They are solved together."""
    order = examples.groups.argsort(stable=True)
    sizes = torch.bincount(examples.groups)[examples.groups[order]]
    return [order[sizes == size].view(-1, size) for size in sizes.unique().tolist()]


def _left_out_by_inverse(inverse: Tensor, dual: Tensor, examples: Examples) -> Tensor:
    batches = _groups_by_size(examples)
    cells = [(rows[:, :, None] * len(inverse) + rows[:, None]).flatten() for rows in batches]
    blocks = inverse.take(torch.cat(cells)).split([len(each) for each in cells])
    return _left_out(batches, blocks, dual, examples)


def _left_out(batches: list[Tensor], blocks: Iterable[Tensor], dual: Tensor, examples: Examples) -> Tensor:
    """Each group needs only its own block of the inverse, and `dual`, the inverse times the targets."""
    outputs = examples.targets.double()
    for rows, block in zip(batches, blocks, strict=True):
        outputs[rows] -= torch.linalg.solve(block.view(*rows.shape, -1), dual[rows])
    return outputs
