"""The paper's model, from frame features to class scores."""

from collections.abc import Sequence
from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor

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
        pad_ends: Repeat the first and last frame, so that a window is centred on every frame.
        streams: Widths of the streams that a frame is made of, if there are several.
        **kwargs: `BaseHead`'s other arguments.
    """

    pooling: OrderAwarePooling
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
        streams: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        pooling = OrderAwarePooling(in_channels, num_filters, interval, stride, pyramid, pad_ends=pad_ends)
        size = _FILTER_SIZE * max(1, _NARROW / in_channels) ** 0.5
        pooling.filters.weight.data *= size
        filters = [_kind_of_filter(index) for index in range(num_filters)]
        biases = torch.tensor([size * _LEVEL_BIAS * (kind == 0) for kind in filters])
        pooling.filters.get_parameter("bias").data.copy_(biases.repeat(in_channels))
        changes = max(filters)
        # Levels carry half of the variance, and all changes together the other half.
        filter_shares = [1.0] + [1 / max(1, changes)] * changes
        levels = [level for level, segments in enumerate(pooling.pyramid) for _ in range(segments)]
        super().__init__(
            num_classes,
            in_channels,
            pooling=pooling,
            kinds=[level * len(filter_shares) + kind for level in levels for kind in filters],
            shares=[segments * share for segments in pooling.pyramid for share in filter_shares],
            streams=streams or [in_channels],
            options=dict(num_filters=num_filters, interval=interval, **pooling.windows),
            **kwargs,
        )
        # Biases are learned in units of the features' size, or one step would swamp small features.
        self.register_buffer("bias_unit", torch.ones(in_channels * num_filters))

    def observe(self, frames: Tensor) -> None:
        """Take each stream's root mean square as the unit of its biases."""
        parts = frames.detach().float().split(self.streams, dim=1)
        sizes = torch.cat([part.square().mean().sqrt().expand(part.shape[1]) for part in parts])
        self.bias_unit.copy_(sizes.repeat_interleave(self.pooling.num_filters).nan_to_num(1, 1))

    def pool(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The pyramid's maxima, `(batch, features)`."""
        if self.training and not self.scaling.count:
            self.observe(x[:, 0])
        return order_aware_pool(x, *self._filters(), lengths, **self.pooling.windows)

    def locate(self, x: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """What `pool` returns, and the first frame of the window that gave each maximum."""
        return locate_maxima(x, *self._filters(), lengths, **self.pooling.windows)

    def _filters(self) -> tuple[Tensor, Tensor]:
        filters = self.pooling.filters
        return filters.weight, self.bias_unit * filters.get_parameter("bias")
