"""The paper's model, from frame features to class scores."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor

from ocp_mmaction.errors import checked_switch
from ocp_mmaction.models.backbone_input import BackboneHead
from ocp_mmaction.pooling import OrderAwarePooling, locate_maxima, order_aware_pool

# Filters that learn as fast as a classifier that starts from zero overfit. Responses are rescaled anyway,
# so starting the filters this many times larger slows them by its square, under any stock optimiser.
_FILTER_SIZE = 10.0
# Below this width each filter gets a larger part of the gradient, and is slowed further to match.
_NARROW = 384
# Levels start this many root mean squares above zero, so that ReLU keeps those of negative features too.
_LEVEL_BIAS = 4.0


def _kind_of_filter(index: int) -> int:
    """Filters start as a level, a rise and a fall, the negative level, then pairs. A pair is one kind."""
    return 0 if index in (0, 3) else max(1, index // 2)


def _mean_frame(x: Tensor, lengths: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Each video's mean without its padding, `(batch, channels)`."""
    if lengths is None:
        return x.mean(dim=1, dtype=dtype)
    counts = torch.as_tensor(lengths, device=x.device)[:, None]
    inside = torch.arange(x.shape[1], device=x.device) < counts
    return torch.where(inside[:, :, None], x, 0).sum(dim=1, dtype=dtype) / counts


@MODELS.register_module()
class OrderAwareConvHead(BackboneHead):
    """Order-aware convolutional pooling (Wang, Liu, Shen and Shen, 2016) and a linear classifier.

    Args:
        num_classes: The number of classes.
        in_channels: The width of a frame's features.
        num_filters: Filters in each channel's own bank.
        interval: Frames that a filter spans.
        stride: Frames from one window to the next.
        pyramid: The number of segments at each level.
        pad_ends: Repeat the first and last frame for half an interval, so that the ends get windows too.
        with_mean: Give the classifier each channel's mean too, which maxima estimate badly in noise.
        streams: Widths of the streams that a frame is made of, if there are several.
        **kwargs: `BaseHead`'s other arguments.
    """

    pooling: OrderAwarePooling
    centre: Tensor
    bias_start: Tensor
    bias_unit: Tensor

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        num_filters: int = 3,
        interval: int = 8,
        stride: int = 1,
        pyramid: Sequence[int] = (1, 2),
        *,
        pad_ends: bool = False,
        with_mean: bool = False,
        streams: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        pooling = OrderAwarePooling(in_channels, num_filters, interval, stride, pyramid, pad_ends=pad_ends)
        size = _FILTER_SIZE * max(1, _NARROW / in_channels) ** 0.5
        pooling.filters.weight.data *= size
        filters = [_kind_of_filter(index) for index in range(num_filters)]
        changes = max(filters)
        # Levels carry half of the variance, and all changes together the other half.
        filter_shares = [1.0] + [1 / max(1, changes)] * changes
        levels = [level for level, segments in enumerate(pooling.pyramid) for _ in range(segments)]
        kinds = [level * len(filter_shares) + kind for level in levels for kind in filters]
        shares = [segments * share for segments in pooling.pyramid for share in filter_shares]
        self.with_mean = checked_switch("with_mean", with_mean)
        super().__init__(
            num_classes,
            in_channels,
            pooling=pooling,
            kinds=kinds + [len(shares)] * with_mean,
            shares=shares + [1.0] * with_mean,
            streams=streams or [in_channels],
            rows_apart=int(with_mean),
            options=dict(
                num_filters=num_filters,
                interval=interval,
                stride=stride,
                pyramid=pooling.pyramid,
                pad_ends=pad_ends,
                with_mean=with_mean,
            ),
            **kwargs,
        )
        self._level_biases = torch.tensor([size * _LEVEL_BIAS * (kind == 0) for kind in filters])
        self.register_buffer("centre", torch.zeros(in_channels * num_filters))
        self.register_buffer("bias_start", self._level_biases.repeat(in_channels))
        self.register_buffer("bias_unit", torch.ones(in_channels * num_filters))

    @torch.no_grad()
    def observe(self, frames: Tensor) -> None:
        """Fit the filters' parametrisation to the features, so that one learning rate suits any.

        Taps are learned on centred features, since a large offset would swamp their gradient. Biases are
        learned in units of their stream's spread, since one step would swamp small features.
        """
        frames = frames.float().nan_to_num(0, 0, 0)
        centre, count = frames.mean(dim=0), self.pooling.num_filters
        self.centre.copy_(centre.repeat_interleave(count))
        self.bias_unit.copy_(self._stream_sizes(frames - centre).repeat_interleave(count))
        levels = self._stream_sizes(frames)[:, None] * self._level_biases.to(frames.device)
        self.bias_start.copy_(levels.flatten() + self.pooling.filters.weight.sum(dim=(1, 2)) * self.centre)

    def _stream_sizes(self, frames: Tensor) -> Tensor:
        """For each channel, the root mean square of its stream."""
        parts = frames.split(self.streams, dim=1)
        return torch.cat([part.square().mean().sqrt().expand(part.shape[1]) for part in parts])

    def pool(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The pyramid's maxima, then any means, `(batch, features)`."""
        if self.training and not self.scaling.count:
            self.observe(x[:, 0])
        return self._and_means(self._through(order_aware_pool, x, lengths), x, lengths)

    def locate(self, x: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """What `pool` returns, and the first frame of the window that gave each maximum."""
        maxima, starts = self._through(locate_maxima, x, lengths)
        return self._and_means(maxima, x, lengths), starts

    def _and_means(self, maxima: Tensor, x: Tensor, lengths: Tensor | None) -> Tensor:
        return torch.cat([maxima, _mean_frame(x, lengths, maxima.dtype)], dim=1) if self.with_mean else maxima

    def _through(self, operator: Callable[..., Any], x: Tensor, lengths: Tensor | None) -> Any:
        layer = self.pooling
        weight, learned = layer.filters.weight, layer.filters.get_parameter("bias")
        bias = self.bias_start - weight.sum(dim=(1, 2)) * self.centre + self.bias_unit * learned
        return operator(
            x, weight, bias, lengths, stride=layer.stride, pyramid=layer.pyramid, pad_ends=layer.pad_ends
        )
