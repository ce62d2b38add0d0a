"""The order-aware layer as the head uses it: on standardised features, so that any scale trains alike."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ocp_mmaction.errors import checked_switch
from ocp_mmaction.pooling import OrderAwarePooling

# Below this width each filter gets a larger part of the gradient, and is slowed to match.
_NARROW = 384
# Filters that read a level start this many spreads above zero, so that ReLU keeps low levels too.
_LEVEL_BIAS = 4.0
# Masking a larger batch, which copies it twice, would take the CPU longer than the pooling does.
_CACHED_VALUES = 2**20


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
        size = (max(1, _NARROW / self.in_channels) / filter_rate) ** 0.5
        self.start_from(size * self.filters.weight[: self.num_filters, 0])

    @torch.no_grad()
    def start_from(self, bank: Tensor) -> None:
        """Give every channel these `(filters, interval)` taps."""
        weight = self.filters.weight.copy_(bank.repeat(self.in_channels, 1)[:, None])
        self.get_parameter("filters.bias").copy_(_LEVEL_BIAS * weight.sum(dim=(1, 2)).abs())

    @torch.no_grad()
    def observe(self, frames: Tensor) -> None:
        """Take the centres and spreads from some training frames, `(frames, channels)`."""
        frames = frames.float().nan_to_num(0, 0, 0)
        self.centre.copy_(frames.mean(dim=0))
        # Where the videos agree, as a lone one does, the features' own size stands in for their spread.
        spread, size = self._stream_sizes(frames - self.centre), self._stream_sizes(frames)
        self.spread.copy_(torch.where(spread > 1e-6 * size, spread, torch.where(size > 0, size, 1)))

    def forward(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """The pyramid's maxima, then any means, `(batch, out_features)`."""
        return self._with_means(super().forward(x, lengths), x, lengths)

    def spans(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """The maxima's windows, then the whole video for each mean."""
        spans = super().spans(x, lengths)
        whole = spans.new_zeros(len(x), self.out_features - spans.shape[1], 2)
        whole[:, :, 1] = torch.as_tensor(x.shape[1] if lengths is None else lengths).view(-1, 1)
        return torch.cat([spans, whole], dim=1)

    def taps(self) -> tuple[Tensor, Tensor]:
        """Standardising is folded into W and b, which spares a copy of the batch."""
        centre, spread = (each.repeat_interleave(self.num_filters) for each in (self.centre, self.spread))
        weight, bias = super().taps()
        weight = weight / spread[:, None, None]
        return weight, bias - weight.sum(dim=(1, 2)) * centre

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
    is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()
    if not is_recorded and x.is_cpu and x.numel() > _CACHED_VALUES:
        return torch.stack(
            [
                video[:count].mean(dim=0, dtype=dtype)
                for video, count in zip(x, counts[:, 0].tolist(), strict=True)
            ]
        )
    inside = torch.arange(x.shape[1], device=x.device) < counts
    return torch.where(inside[:, :, None], x, 0).sum(dim=1, dtype=dtype) / counts
