"""Centring and scaling pooled values, so that the classifier hears every filter and stream."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from typing_extensions import Self

# The mean squared length of a normalised vector. At this length, stock learning rates suit the classifier.
ENERGY = 256.0
# Of its stream's loudest row. Still clips have only rounding in their rises, which must not be blown up.
QUIETEST = 1e-4
_MEMORY = 1000  # videos that the running statistics reach back over


class Normalisation(nn.Module):
    """Centres each pooled value, and gives every row of every stream the same variance.

    A pooled vector is a row of all channels for each segment and filter. Rises and falls are far smaller
    than levels, and streams differ as much. This is affine, so it could be folded into the linear layer.
    Until `fix` is called the statistics follow the training batches, of any size.

    Args:
        rows: The number of rows.
        streams: Widths of the streams that a row is made of.

    Attributes:
        mean: `(features,)`.
        variance: `(rows, streams)`, summed over the channels.
    """

    mean: Tensor
    variance: Tensor
    count: Tensor
    fixed: Tensor
    stream_of_channel: Tensor

    def __init__(self, rows: int, streams: Sequence[int]) -> None:
        super().__init__()
        widths = torch.tensor(streams)
        self.register_buffer("stream_of_channel", torch.repeat_interleave(widths), persistent=False)
        self.register_buffer("mean", torch.zeros(rows * sum(streams)))
        self.register_buffer("variance", widths.float().repeat(rows, 1))
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("fixed", torch.zeros(()))

    @property
    def gain(self) -> Tensor:
        """What each centred value is multiplied by."""
        return self.gain_at(self.variance)

    def gain_at(self, variance: Tensor) -> Tensor:
        """The gain that goes with these variances. A stream that never varied is switched off."""
        variance = variance.float().maximum(QUIETEST * variance.float().amax(dim=0))
        gain = torch.where(variance <= 0, 0, ENERGY / variance.numel() / variance).sqrt()
        return gain.index_select(1, self.stream_of_channel.to(gain.device)).flatten()

    def forward(self, pooled: Tensor) -> Tensor:
        """Normalise `(batch, features)`. Further values are a branch's, which has normalised them itself."""
        pooled, further = pooled[:, : len(self.mean)], pooled[:, len(self.mean) :]
        if self.training and not self.fixed:
            self._follow(pooled.detach().float())
        normalised = (pooled - self.mean) * self.gain
        return torch.cat([normalised, further], dim=1) if further.shape[1] else normalised

    @torch.no_grad()
    def fix(self, mean: Tensor, variance: Tensor, videos: int) -> None:
        """Take the mean and variance of each value over so many videos, for good."""
        self.mean.copy_(mean)
        sums, widths = self._sum_channels(variance.to(self.mean)), torch.bincount(self.stream_of_channel)
        # From a handful of values a row's variance may be tiny by chance, and its noise would then drown the
        # rest. So each estimate counts in one more value, typical of its stream.
        self.variance.copy_(sums.lerp(sums.mean(dim=0), 1 / (1 + widths * (videos - 1))))
        self.count.fill_(videos)
        self.fixed.fill_(1)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """`half()` and the like pass over the statistics, whose sums and counts they could not hold."""

        def unless_coarser(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            return tensor.to(converted.device) if converted.element_size() < 4 else converted

        return super()._apply(unless_coarser, recurse)

    def _follow(self, pooled: Tensor) -> None:
        if not pooled.isfinite().all():  # mixed precision overflows now and then, and skips the step
            return
        # A lone first video has no spread, so its own size stands in until the next one comes.
        self.variance.masked_fill_(self.count == 1, 0)
        self.count += len(pooled)
        rate = len(pooled) / self.count.clamp(max=max(_MEMORY, len(pooled)))
        before = pooled - self.mean
        self.mean += rate * before.mean(dim=0)
        after = torch.where(self.count > 1, pooled - self.mean, before)  # Welford's update
        self.variance += rate * (self._sum_channels((before * after).mean(dim=0)) - self.variance)

    def _sum_channels(self, values: Tensor) -> Tensor:
        rows = values.view(len(self.variance), -1)
        return torch.zeros_like(self.variance).index_add_(1, self.stream_of_channel, rows)
