"""Centring and scaling pooled responses, so that the classifier hears every filter and stream."""

import torch
from torch import Tensor, nn

from ocp_mmaction.errors import InputError

# The mean squared length of a scaled vector. At this length, stock learning rates suit the classifier.
ENERGY = 256.0
# Of its stream's loudest part. Still clips have only rounding in their rises, which must not be blown up.
QUIETEST = 1e-4
_MEMORY = 1000  # videos that the running statistics reach back over


class ResponseScaling(nn.Module):
    """Centres each feature, and scales each part of the vector to its share of the whole variance.

    Rises and falls are far smaller than levels, and streams differ as much. This is affine, so it folds
    into the linear layer. Until `fix` is called the statistics follow the training batches, of any size.

    Args:
        parts: The part of each feature, `(features,)`.
        shares: Each part's share of the variance, `(parts,)`.
        streams: The number of streams. Part p belongs to stream p modulo this.
    """

    parts: Tensor
    shares: Tensor
    mean: Tensor
    variance: Tensor
    count: Tensor
    fixed: Tensor

    def __init__(self, parts: Tensor, shares: Tensor, streams: int) -> None:
        super().__init__()
        self.streams = streams
        self.register_buffer("parts", parts, persistent=False)
        self.register_buffer("shares", shares / shares.sum(), persistent=False)
        self.register_buffer("mean", torch.zeros(len(parts)))
        self.register_buffer(
            "variance", torch.bincount(parts, minlength=len(shares)).float()
        )  # summed by part
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("fixed", torch.zeros(()))

    @property
    def gain(self) -> Tensor:
        """What each centred feature is multiplied by. A stream that never varied is switched off."""
        variance = self.variance.float().view(-1, self.streams)
        variance = variance.maximum(QUIETEST * variance.amax(dim=0)).flatten()
        return torch.where(variance <= 0, 0, ENERGY * self.shares / variance).sqrt()[self.parts]

    def forward(self, pooled: Tensor) -> Tensor:
        """Scale `(batch, features)`."""
        if self.training and not self.fixed:
            self._follow(pooled.detach().float())
        return (pooled - self.mean) * self.gain

    @torch.no_grad()
    def fix(self, pooled: Tensor) -> None:
        """Take the statistics of `(videos, features)`, for good."""
        variance, mean = torch.var_mean(pooled, dim=0, correction=0)
        if not variance.sum().isfinite():
            raise InputError("The features are too large to square in single precision. Scale them down.")
        self.mean.copy_(mean)
        sums = self._sum_by_part(variance.to(self.mean.device)).view(-1, self.streams)
        sizes = self._sum_by_part(torch.ones_like(self.mean)).view_as(sums)
        # From a handful of values a part's variance may be tiny by chance, and its noise would then drown the
        # rest. So each estimate counts in one more value, typical of its stream.
        typical = sizes * sums.sum(dim=0) / sizes.sum(dim=0)
        self.variance.copy_(sums.lerp(typical, 1 / (1 + sizes * (len(pooled) - 1))).flatten())
        self.count.fill_(len(pooled))
        self.fixed.fill_(1)

    def _follow(self, pooled: Tensor) -> None:
        if not pooled.isfinite().all():  # mixed precision overflows now and then, and skips the step
            return
        # A lone first video has no spread, so its own size stands in until the next one comes.
        self.variance *= self.count != 1
        self.count += len(pooled)
        rate = len(pooled) / self.count.clamp(max=max(_MEMORY, len(pooled)))
        before = pooled - self.mean
        self.mean += rate * before.mean(dim=0)
        after = torch.where(self.count > 1, pooled - self.mean, before)  # Welford's update
        self.variance += rate * (self._sum_by_part((before * after).mean(dim=0)) - self.variance)

    def _sum_by_part(self, values: Tensor) -> Tensor:
        return torch.zeros_like(self.variance).index_add_(0, self.parts, values)
