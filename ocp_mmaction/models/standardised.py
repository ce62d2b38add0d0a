"""The order-aware layer as the head uses it: on standardised features, so that any scale trains alike."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ocp_mmaction.errors import checked_switch
from ocp_mmaction.pooling import OrderAwarePooling, locate_maxima, order_aware_pool
from ocp_mmaction.pooling.checks import check_width

# Below this width each filter gets a larger part of the gradient, and is slowed to match.
_NARROW = 384
# Filters that read a level start this many spreads above zero, so that ReLU keeps low levels too.
_LEVEL_BIAS = 4.0


class StandardisedPooling(OrderAwarePooling):
    """The paper's ReLU(W r + b) and pyramid, where r is a channel less its centre, over its stream's spread.

    `filters.weight` is W and `filters.bias` is b. A large offset would otherwise swamp the gradient of W,
    and one step of b would swamp small features.

    Args:
        streams: Widths of the streams that a frame is made of.
        with_mean: Also give each channel's mean, as a last row after the maxima.
        filter_rate: How fast the filters learn, as a share of the optimiser's rate.
        **options: `OrderAwarePooling`'s arguments.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, streams: Sequence[int], with_mean: bool, filter_rate: float, **options: Any) -> None:
        super().__init__(sum(streams), **options)
        self.streams, self.with_mean = list(streams), checked_switch("with_mean", with_mean)
        if with_mean:
            self.out_features += self.in_channels
        self.register_buffer("centre", torch.zeros(self.in_channels))
        self.register_buffer("spread", torch.ones(self.in_channels))
        # Responses are normalised, so filters that start s times larger learn s squared times more slowly.
        # Unlike a learning rate of their own, that holds under any stock config.
        weight = self.filters.weight.data.mul_((max(1, _NARROW / self.in_channels) / filter_rate) ** 0.5)
        self.get_parameter("filters.bias").data.copy_(_LEVEL_BIAS * weight.sum(dim=(1, 2)).abs())

    @torch.no_grad()
    def observe(self, frames: Tensor) -> None:
        """Take the centres and spreads from one frame of each of some videos, `(videos, channels)`."""
        frames = frames.float().nan_to_num(0, 0, 0)
        self.centre.copy_(frames.mean(dim=0))
        # Where the videos agree, as a lone one does, the features' own size stands in for their spread.
        spread, size = self._stream_sizes(frames - self.centre), self._stream_sizes(frames)
        self.spread.copy_(torch.where(spread > 1e-6 * size, spread, torch.where(size > 0, size, 1)))

    def forward(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """The pyramid's maxima, then any means, `(batch, out_features)`."""
        return self._with_means(self._run(order_aware_pool, x, lengths), x, lengths)

    def locate(self, x: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """What `forward` returns, and the first frame of the window that gave each maximum."""
        maxima, starts = self._run(locate_maxima, x, lengths)
        return self._with_means(maxima, x, lengths), starts

    def _run(self, operator: Callable[..., Any], x: Tensor, lengths: Any) -> Any:
        """Standardising is folded into W and b, which spares a copy of the batch."""
        check_width(x, self.in_channels)
        centre, spread = (each.repeat_interleave(self.num_filters) for each in (self.centre, self.spread))
        weight = self.filters.weight / spread[:, None, None]
        bias = self.filters.get_parameter("bias") - weight.sum(dim=(1, 2)) * centre
        return operator(
            x, weight, bias, lengths, stride=self.stride, pyramid=self.pyramid, pad_ends=self.pad_ends
        )

    def _with_means(self, maxima: Tensor, x: Tensor, lengths: Any) -> Tensor:
        if not self.with_mean:
            return maxima
        return torch.cat([maxima, (_mean_frame(x, lengths, maxima.dtype) - self.centre) / self.spread], dim=1)

    def _stream_sizes(self, frames: Tensor) -> Tensor:
        """For each channel, the root mean square of its stream."""
        parts = frames.split(self.streams, dim=1)
        return torch.cat([part.square().mean().sqrt().expand(part.shape[1]) for part in parts])


def _mean_frame(x: Tensor, lengths: Tensor | Sequence[int] | None, dtype: torch.dtype) -> Tensor:
    """Each video's mean without its padding, `(batch, channels)`."""
    if lengths is None:
        return x.mean(dim=1, dtype=dtype)
    counts = torch.as_tensor(lengths, device=x.device)[:, None]
    inside = torch.arange(x.shape[1], device=x.device) < counts
    return torch.where(inside[:, :, None], x, 0).sum(dim=1, dtype=dtype) / counts
