"""Random changes to outlines that leave their class alone. Without them the loss is soon zero."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

_KNOTS, _PACE = 4, 0.3  # the pace is log-normal at so many times, and interpolated between them
_CROP = 0.2  # the most that is cut from each end
_OFFSET_CHANCE = 0.5


class Strength(NamedTuple):
    """The standard deviation of the gains, and an offset's share of the difference of two videos."""

    gain: float
    offset: float


# Networks take these in turn. Strong offsets help where people stand anywhere, and hurt where place matters.
STRENGTHS = Strength(0.2, 0.5), Strength(0.3, 1.0)


def warp_time(outlines: Tensor) -> Tensor:
    """Replay most of each of `(count, steps, components)` at a pace that changes smoothly."""
    count, steps, _ = outlines.shape
    knots = (_PACE * torch.randn(count, 1, _KNOTS)).exp()
    elapsed = F.pad(
        F.interpolate(knots, steps - 1, mode="linear", align_corners=True)[:, 0].cumsum(1), (1, 0)
    )
    early, late = _CROP * torch.rand(2, count, 1)
    times = (early + (1 - early - late) * elapsed / elapsed[:, -1:]) * (steps - 1)
    return (1 - (times[:, :, None] - torch.arange(steps)).abs()).clamp(min=0) @ outlines


def augment(outlines: Tensor, means: Tensor, strength: Strength) -> Tensor:
    """Warp time, scale each component's movement, and move some videos as far as videos lie apart.

    Args:
        outlines: `(count, steps, components)`.
        means: The mean step of each training video, from which the offsets are drawn.
        strength: How far to scale and move.
    """
    count, _, components = outlines.shape
    level = outlines.mean(dim=1, keepdim=True)
    gain = 1 + strength.gain * torch.randn(count, 1, components)
    one, other = means[torch.randint(len(means), (2, count, 1))]
    offset = torch.where(torch.rand(count, 1, 1) < _OFFSET_CHANCE, strength.offset * (one - other), 0)
    return torch.addcmul(level + offset, gain, warp_time(outlines - level))
