"""The operator as a layer, and the filters it starts from."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ocp_mmaction.errors import checked_count, checked_switch
from ocp_mmaction.pooling.checks import check_width, checked_dilations, checked_pyramid
from ocp_mmaction.pooling.functional import locate_maxima, order_aware_pool


class OrderAwarePooling(nn.Module):
    """Pool (batch, time, channels) to (batch, out_features), keeping how each channel changes over time.

    `order_aware_pool` gives the layout of the result and the rule for short videos.

    Args:
        in_channels: The width of a frame's features.
        num_filters: Filters in each channel's own bank.
        interval: Frames that a filter spans.
        stride: Frames from one window to the next.
        pyramid: The number of segments at each level.
        pad_ends: Repeat the first and last frame for half an interval, so that the ends get windows too.
        dilations: For each filter, the frames from one tap to the next.
    """

    def __init__(
        self,
        in_channels: int,
        num_filters: int = 3,
        interval: int = 8,
        stride: int = 1,
        pyramid: Sequence[int] = (1, 2),
        *,
        pad_ends: bool = False,
        dilations: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.in_channels = checked_count("in_channels", in_channels)
        self.num_filters = checked_count("num_filters", num_filters)
        self.interval = checked_count("interval", interval)
        self.stride = checked_count("stride", stride)
        self.pyramid = checked_pyramid(pyramid)
        self.pad_ends = checked_switch("pad_ends", pad_ends)
        self.dilations = checked_dilations(dilations, self.num_filters)
        responses = self.in_channels * self.num_filters
        self.out_features = responses * sum(self.pyramid)
        # Never called: TSM's optimiser constructor finds parameters only inside layers that it knows.
        self.filters = nn.Conv1d(
            self.in_channels, responses, self.interval, self.stride, groups=self.in_channels
        )
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Give every channel the same `starting_bank`, and zero biases."""
        bank = starting_bank(self.num_filters, self.interval)
        self.filters.weight.copy_(bank.repeat(self.in_channels, 1)[:, None])
        nn.init.zeros_(self.get_parameter("filters.bias"))

    def forward(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """Pool each video's first `lengths` frames, or all of them."""
        return self._apply_operator(order_aware_pool, x, lengths)

    def locate(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> tuple[Tensor, Tensor]:
        """What `forward` returns, and the first frame of the window that gave each value."""
        return self._apply_operator(locate_maxima, x, lengths)

    def spans(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """Each value's window, `(batch, features, 2)`: its first frame and one past its last."""
        starts = self.locate(x, lengths)[1]
        sizes = (self.interval - 1) * starts.new_tensor(self.dilations) + 1
        stops = starts + sizes.repeat_interleave(self.in_channels).repeat(sum(self.pyramid))
        ends = torch.as_tensor(x.shape[1] if lengths is None else lengths, device=x.device).view(-1, 1)
        return torch.stack([starts.clamp(min=0), stops.minimum(ends)], dim=2)

    def taps(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that meet the features."""
        weight, bias = self.filters.weight, self.filters.bias
        assert bias is not None
        return weight, bias

    def _apply_operator(self, operator: Callable[..., Any], x: Tensor, lengths: Any) -> Any:
        check_width(x, self.in_channels)
        windows = dict(stride=self.stride, pyramid=self.pyramid, pad_ends=self.pad_ends)
        return operator(x, *self.taps(), lengths, dilations=self.dilations, **windows)

    def extra_repr(self) -> str:
        return f"pyramid={self.pyramid}, pad_ends={self.pad_ends}, out_features={self.out_features}"


def starting_bank(num_filters: int, interval: int) -> Tensor:
    """A level, a rise, a fall, the negative level, then pairs of opposite signs, as (filters, interval).

    The first pair is the change from one frame to the next, and the rest are ever faster cosines.
    The magnitudes of a filter's taps sum to 1, so the level is a moving average. An interval holds only as
    many shapes as frames; past that they come round again.
    """
    time = (torch.arange(interval, dtype=torch.float64) + 0.5) / interval
    shapes = torch.cos(torch.pi * time * torch.arange(interval)[:, None])
    shapes[1:2] = time - 0.5
    if interval > 2:
        jump = torch.eye(interval, dtype=torch.float64).diff(dim=0)[(interval - 1) // 2]
        shapes = torch.cat([shapes[:2], jump[None], shapes[2:-1]])
    shapes /= shapes.abs().sum(dim=1, keepdim=True)
    level = shapes[0]
    changes = [sign * shape for shape in shapes[1:] for sign in (1, -1)]
    bank = [level, *changes[:2], -level, *changes[2:]]
    return torch.stack([bank[index % len(bank)] for index in range(num_filters)])
