"""Two order-aware layers, one on the other, each behind a learned mix of its channels."""

import torch
from torch import Tensor, nn

from ocp_mmaction.pooling import OrderAwarePooling

_WIDTH = 64  # one block of the CPU kernels
_INTERVAL, _DILATIONS = 5, (1, 1, 2, 2, 4, 4)
_SEGMENTS = 8  # of the first layer, whose maxima are the second layer's steps
_ROW = _WIDTH * len(_DILATIONS)


class MixedLayer(nn.Module):
    """A linear mix of the channels, a batch norm, and order-aware pooling of the mixed channels."""

    def __init__(self, channels: int, pyramid: tuple[int, ...]) -> None:
        super().__init__()
        self.mix = nn.Linear(channels, _WIDTH, bias=False)
        self.norm = nn.BatchNorm1d(_WIDTH)
        self.pooling = OrderAwarePooling(
            _WIDTH, len(_DILATIONS), _INTERVAL, pyramid=pyramid, pad_ends=True, dilations=_DILATIONS
        )
        taps = torch.randn(_ROW, 1, _INTERVAL)
        taps[1::2] -= taps[1::2].mean(dim=2, keepdim=True)  # one filter of each dilation reads only change
        self.pooling.filters.weight.data.copy_(nn.functional.normalize(taps, dim=2))

    def mixed(self, x: Tensor) -> Tensor:
        """What the filters read, `(batch, steps, _WIDTH)`."""
        return self.norm(self.mix(x.flatten(0, 1))).view(-1, x.shape[1], _WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        """`(batch, segments, _ROW)`. With many segments that is a sequence again."""
        return self.pooling(self.mixed(x)).unflatten(1, (-1, _ROW))

    def spans(self, x: Tensor) -> Tensor:
        """The ends of each maximum's window, as shares of the video: `(batch, segments, _ROW, 2)`."""
        return (self.pooling.spans(self.mixed(x)) / x.shape[1]).unflatten(1, (-1, _ROW))


class Network(nn.Module):
    """Pools `(batch, STEPS, channels)` to the standardised maxima of both layers."""

    out_features = 4 * _ROW

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = MixedLayer(channels, (1, _SEGMENTS))
        self.second = MixedLayer(_ROW, (1, 2))
        self.norm = nn.BatchNorm1d(self.out_features, eps=1e-3, affine=False)

    def forward(self, x: Tensor) -> Tensor:
        """`(batch, out_features)`."""
        whole, segments = self.first(x).split([1, _SEGMENTS], dim=1)
        return self.norm(torch.cat([whole, self.second(segments)], dim=1).flatten(1))

    def spans(self, x: Tensor) -> Tensor:
        """The window of each value's own filter, as shares of the video: `(batch, out_features, 2)`."""
        return torch.cat([self.first.spans(x)[:, :1], self.second.spans(self.first(x)[:, 1:])], 1).flatten(
            1, 2
        )
