"""A step's features as a few principal components, beside their running mean in the recording."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from typing_extensions import Self

from ocp_mmaction.kernels.jit import kernel

# Up to this width channels are taken for sensors or joints, each in units of its own. Wider features come
# from a network, whose rarely active channels must not be blown up.
NARROW = 256
_KNEE = (
    3  # spreads beyond which a component grows only slowly, so that a glitch cannot swamp its surroundings
)
_FAINTEST = 1e-3  # of the largest spread. Fainter components are rounding
_SPARE_AXES = 16  # make the last ones more exact
_BLOCK = 4096


def standardising(frames: Tensor, streams: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The centre and the gain of each of `(frames, channels)`, which are streams of these widths."""
    spread, centre = torch.std_mean(frames, dim=0, correction=0)
    if len(spread) > NARROW:
        spread = torch.cat([part.hypot(part.square().mean().sqrt()) for part in spread.split(list(streams))])
    return centre, torch.where(spread > 1e-6 * centre.abs(), 1 / spread, 0)


class Components(NamedTuple):
    """Maps `(steps, width)` features to components that each have a spread of about 1.

    Attributes:
        centre: Each channel's mean.
        axes: `(width, components)`.
        spreads: The components' spreads before they were evened out, as shares of the largest.
    """

    centre: Tensor
    axes: Tensor
    spreads: Tensor

    @classmethod
    def fit(cls, frames: Tensor, streams: Sequence[int], count: int) -> Self:
        """Find up to `count` in a sample of steps."""
        centre, gain = standardising(frames, streams)
        widths = torch.tensor(list(streams))
        gain = gain / widths.repeat_interleave(widths).sqrt()  # a narrow stream counts as much as a wide one
        rank = min(count + _SPARE_AXES, *frames.shape)
        axes = gain[:, None] * torch.svd_lowrank((frames - centre) * gain, q=rank, niter=1)[2][:, :count]
        spreads = ((frames - centre) @ axes).abs().mean(dim=0) * (torch.pi / 2) ** 0.5
        largest = float(spreads.max()) or 1.0
        spreads = spreads.clamp(min=_FAINTEST * largest)
        return cls(centre, axes / spreads, spreads / largest)

    def __call__(self, features: np.ndarray) -> Tensor:
        """`(steps, components)`."""
        blocks = np.split(features, range(_BLOCK, len(features), _BLOCK))
        values = [
            (torch.from_numpy(np.array(block, np.float32)) - self.centre) @ self.axes for block in blocks
        ]
        return _KNEE * torch.asinh(torch.cat(values) / _KNEE)


class RunningMean:
    """Puts beside each step the mean of the steps up to it.

    Args:
        memory: Past this many steps, the old ones fade. With 0 the mean stays zero.
    """

    def __init__(self, memory: int) -> None:
        self._mean, self._count, self._memory = np.zeros(0), 0, memory

    def __call__(self, steps: Tensor) -> Tensor:
        """`(steps, 2 * channels)`."""
        if not self._count:
            self._mean = np.zeros(steps.shape[1])
        steps = steps.contiguous()
        means = torch.zeros_like(steps)
        if self._memory:
            _follow(steps.numpy(), self._mean, self._count, self._memory, means.numpy())
        self._count += len(steps)
        return torch.cat([steps, means], dim=1)


@kernel
def _follow(steps: np.ndarray, mean: np.ndarray, count: int, memory: int, means: np.ndarray) -> None:
    for step in range(len(steps)):
        rate = 1 / min(count + step + 1, memory)
        for channel in range(len(mean)):
            mean[channel] += rate * (steps[step, channel] - mean[channel])
            means[step, channel] = mean[channel]
