"""A video of any length and width as a few steps of a few principal components, which the networks read."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ocp_mmaction.segmenting.components import standardising

STEPS, MOST_COMPONENTS = 32, 64
# Whitening evens out the components that hold more than this share of the variance, and leaves the rest.
_LOUD = 0.15


def resample(x: Tensor, lengths: Tensor, steps: int) -> Tensor:
    """Each video at `steps` even times: interpolated if it is shorter, and averaged if longer."""
    frame = torch.arange(x.shape[1], device=x.device)
    inside, pace = frame < lengths[:, None], lengths[:, None, None] / steps
    times = (torch.arange(steps, device=x.device)[:, None] + 0.5) * pace - 0.5
    weights = torch.where(inside[:, None], 1 - (frame - times).abs() / pace.clamp(min=1), 0).clamp(min=0)
    return (weights / weights.sum(dim=2, keepdim=True)).to(x.dtype) @ torch.where(inside[:, :, None], x, 0)


def _whitening(values: Tensor) -> Tensor:
    """The matrix that evens out the loudest directions of `(count, components)`, to a mean square of 1."""
    variances, axes = torch.linalg.eigh((values.T @ values).double() / len(values))
    if variances.sum() < 1e-8:  # only rounding, as in the movement of still videos
        return torch.zeros_like(axes).float()
    gains = 1 / (variances + _LOUD * variances.sum())
    return (axes * (gains / (gains * variances).mean()).sqrt()).float()


class Outline(nn.Module):
    """Maps `(batch, time, channels)` to `(batch, STEPS, components)`.

    Attributes:
        centre: Each channel's mean.
        axes: `(channels, components)`, the principal axes of the standardised channels.
        level: Whitens an outline.
        movement: Whitens an outline less its own mean.
    """

    centre: Tensor
    axes: Tensor
    level: Tensor
    movement: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.components = min(channels, MOST_COMPONENTS)
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("axes", torch.zeros(channels, self.components))
        self.register_buffer("level", torch.eye(self.components))
        self.register_buffer("movement", torch.eye(self.components))

    def observe(self, frames: Tensor, streams: Sequence[int]) -> None:
        """Take the centres and axes from some training frames, `(frames, channels)`."""
        frames = frames.cpu().float()  # for the same axes on any device, with or without linear algebra
        centre, gain = standardising(frames, streams)
        standard = (frames - centre) * gain
        rank = min(2 * self.components, *standard.shape)
        axes = torch.svd_lowrank(standard, q=rank, niter=3)[2][:, : self.components]
        self.centre.copy_(centre)
        self.axes[:, : axes.shape[1]] = gain[:, None] * axes

    def whiten_for(self, outlines: Tensor) -> None:
        """Fit `whitened` to the training videos' outlines."""
        self.level.copy_(_whitening(outlines.flatten(0, 1)))
        self.movement.copy_(_whitening((outlines - outlines.mean(dim=1, keepdim=True)).flatten(0, 1)))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """The outlines of each video's first `lengths` frames."""
        return resample(x.to(self.centre.dtype) - self.centre, lengths.to(x.device), STEPS) @ self.axes

    def whitened(self, outlines: Tensor) -> Tensor:
        """Each step's level beside its movement, which is often far smaller: twice as many channels."""
        movement = outlines - outlines.mean(dim=1, keepdim=True)
        return torch.cat([outlines @ self.level, movement @ self.movement], dim=2)
