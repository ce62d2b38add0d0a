"""Uncorrelated combinations of a channel's pooled values.

A channel gives one value for each filter and segment. They are nearly copies of one another, and the order
is in their small differences: rise against fall, or one half against the other. The start is therefore
fitted on their principal components, the same for all channels of a stream, and then mapped back.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from typing_extensions import Self

from ocp_mmaction.models.normalisation import QUIETEST

_PARTS = 6  # the search gives each of the first components a share, and all the rest one
_VIDEOS_AT_ONCE = 64


@dataclass(frozen=True)
class Contrasts:
    """One stream's components.

    Attributes:
        basis: `(rows, rows)`. It maps a channel's values to components, and each part to unit variance.
        parts: The components that each part holds.
        shares: Each part's share of the stream's variance, before any evidence.
    """

    basis: Tensor
    parts: list[slice]
    shares: Tensor

    @classmethod
    def fit(cls, values: Tensor) -> Self:
        """Find them from centred `(videos, rows, channels)`."""
        chunks = (chunk.double() for chunk in values.split(_VIDEOS_AT_ONCE))
        covariance = torch.stack([(chunk @ chunk.mT).sum(dim=0) for chunk in chunks]).sum(dim=0) / len(values)
        variances, axes = (each.flip(-1) for each in torch.linalg.eigh(covariance))
        varies = bool(variances[0] > 0)
        variances = variances.clamp(min=QUIETEST * variances[0]) if varies else torch.ones_like(variances)
        # Shares follow the standard deviations, but the first component, the scene, gets at most half.
        shares = variances.sqrt()
        if len(shares) > 1:
            shares[0] = shares[0].minimum(shares[1:].sum())
        count = min(_PARTS, len(shares))
        parts = [slice(index, index + 1) for index in range(count - 1)] + [slice(count - 1, None)]
        within = torch.cat([shares[part] / shares[part].sum() for part in parts])
        basis = varies * (within / variances).sqrt()[:, None] * axes.T
        return cls(basis.float(), parts, torch.stack([shares[part].sum() for part in parts]) / shares.sum())

    def grams(self, values: Tensor) -> list[Tensor]:
        """Each part's products between videos."""
        return [products((self.basis[part] @ values).flatten(1)) for part in self.parts]

    def scaled(self, shares: Tensor) -> Tensor:
        """The basis that gives each part this variance."""
        return torch.cat(
            [self.basis[part] * share.sqrt() for part, share in zip(self.parts, shares, strict=True)]
        )


def combine_rows(matrix: Tensor, values: Tensor) -> None:
    """Multiply `(count, rows, channels)` by `matrix` in place, since it may take gigabytes."""
    for chunk in values.split(_VIDEOS_AT_ONCE):
        chunk.copy_(matrix @ chunk)


def products(vectors: Tensor) -> Tensor:
    """The Gram matrix. NumPy computes only half of it, where PyTorch would compute all."""
    array = vectors.numpy()
    return torch.from_numpy(array @ array.T)
