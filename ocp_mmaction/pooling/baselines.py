"""The poolings that order-aware pooling is compared with.

Each maps `(batch, time, channels)` and lengths to `(batch, out_features)`, and never reads padding.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

from ocp_mmaction.errors import InputError
from ocp_mmaction.pooling.checks import checked_pyramid
from ocp_mmaction.pooling.definition import without_autocast


def _videos(x: Tensor, lengths: Tensor | None) -> list[Tensor]:
    """Each video without its padding, `(time, channels)` in single precision."""
    counts = [x.shape[1]] * len(x) if lengths is None else lengths.tolist()
    return [video[:count].float() for video, count in zip(x, counts, strict=True)]


def _standardised(video: Tensor, layer: nn.Module) -> Tensor:
    """Learned layers expect inputs of about unit size, whatever the features' scale, in their own type."""
    return (F.normalize(video, dim=1) * video.shape[1] ** 0.5).to(next(layer.parameters()).dtype)


def _pool_pyramid(video: Tensor, pyramid: Sequence[int], reduce: Literal["mean", "max"]) -> Tensor:
    """Each segment's mean or maximum, with segments cut as in order-aware pooling."""
    operation = torch.mean if reduce == "mean" else torch.amax
    time = len(video)
    bounds = [(i * time // m, -(-(i + 1) * time // m)) for m in pyramid for i in range(m)]
    return torch.cat([operation(video[start:stop], 0) for start, stop in bounds])


class PyramidPooling(nn.Module):
    """Temporal pyramid pooling. With one segment it is average or max pooling."""

    def __init__(
        self, in_channels: int, pyramid: Sequence[int] = (1, 2, 4), reduce: Literal["mean", "max"] = "max"
    ) -> None:
        super().__init__()
        if reduce not in ("mean", "max"):
            raise InputError(f"reduce must be mean or max, not {reduce!r}.")
        self.pyramid, self.reduce = checked_pyramid(pyramid), reduce
        self.out_features = in_channels * sum(self.pyramid)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return torch.stack([_pool_pyramid(video, self.pyramid, self.reduce) for video in _videos(x, lengths)])


class RankPooling(nn.Module):
    """Rank pooling (Fernando, Gavves, Oramas, Ghodrati and Tuytelaars, 2015), forward and in reverse.

    A video is the weights of the linear function that tells the time from its normalised running mean.
    The regression is least squares with a ridge, where the authors use support vector regression.
    """

    def __init__(self, in_channels: int, ridge: float = 1.0) -> None:
        super().__init__()
        self.ridge = ridge
        self.out_features = 2 * in_channels

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        with without_autocast(x.device):  # running means differ only in digits that half precision lacks
            return torch.stack(
                [torch.cat([self._rank(v), self._rank(v.flip(0))]) for v in _videos(x, lengths)]
            )

    def _rank(self, video: Tensor) -> Tensor:
        smoothed = F.normalize(video.cumsum(0), dim=1)
        time = torch.arange(1.0, len(video) + 1, device=video.device)
        gram = smoothed @ smoothed.T + self.ridge * torch.eye(len(video), device=video.device)
        return F.normalize(torch.linalg.solve(gram, time) @ smoothed, dim=0)


class FullConvPooling(nn.Module):
    """An ordinary temporal convolution over all channels, ReLU and pyramid max pooling."""

    def __init__(
        self, in_channels: int, width: int = 128, interval: int = 3, pyramid: Sequence[int] = (1, 2)
    ) -> None:
        super().__init__()
        self.pyramid, self.interval = checked_pyramid(pyramid), interval
        self.convolution = nn.Linear(in_channels * interval, width)
        self.out_features = width * sum(self.pyramid)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        windows = [self._windows(_standardised(video, self)) for video in _videos(x, lengths)]
        responses = F.relu(self.convolution(torch.cat(windows))).split([len(each) for each in windows])
        return torch.stack([_pool_pyramid(each, self.pyramid, "max") for each in responses])

    def _windows(self, video: Tensor) -> Tensor:
        starts = torch.arange(max(1, len(video) - self.interval + 1))[:, None]
        return video[(starts + torch.arange(self.interval)).clamp(max=len(video) - 1)].flatten(1)


class GRUPooling(nn.Module):
    """A gated recurrent unit's mean and last state."""

    def __init__(self, in_channels: int, width: int = 128) -> None:
        super().__init__()
        self.gru = nn.GRU(in_channels, width)
        nn.init.normal_(self.gru.get_parameter("weight_ih_l0"), std=0.5 * in_channels**-0.5)
        self.out_features = 2 * width

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        videos = [_standardised(video, self) for video in _videos(x, lengths)]
        states, last = self.gru(pack_sequence(videos, enforce_sorted=False))
        padded, counts = pad_packed_sequence(states)
        return torch.cat([padded.sum(0) / counts[:, None].to(padded), last[0]], dim=1)


class AttentionPooling(nn.Module):
    """A weighted mean, with a learned query giving the weights. It starts as average pooling."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.query = nn.Linear(in_channels, 1, bias=False)
        nn.init.zeros_(self.query.weight)
        self.out_features = in_channels

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        videos = _videos(x, lengths)
        weights = [self.query(_standardised(video, self))[:, 0].float().softmax(0) for video in videos]
        return torch.stack([each @ video for each, video in zip(weights, videos, strict=True)])
