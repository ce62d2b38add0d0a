"""The first stage, for training and prediction alike: from components to what the network reads."""

from typing import NamedTuple

import torch
from torch import Tensor

from ocp_mmaction.segmenting.bank import Bank
from ocp_mmaction.segmenting.components import RunningMean
from ocp_mmaction.segmenting.ridge import Linear
from ocp_mmaction.segmenting.sliding import Sliding

_LEVELS = 64  # the components that the network reads one by one
_LEVEL_LENGTH = 2.4  # of all those together. Were they louder, it would learn the scene and not the energies


class Described(NamedTuple):
    """Some steps.

    Attributes:
        logits: `(steps, columns)`, the ridge's.
        cues: `(steps, channels)`: the first components' level, then the energies less their running mean.
    """

    logits: Tensor
    cues: Tensor


class Describer:
    """Describes one recording's steps as they arrive, `bank.reach` steps late.

    Args:
        bank: The fixed filters.
        ridge: Reads their responses.
        memory: That of the running means.
    """

    def __init__(self, bank: Bank, ridge: Linear, memory: int) -> None:
        self._bank, self._ridge = bank, ridge
        self._with_mean, self._with_mean_energy = RunningMean(memory), RunningMean(memory)
        self._filter = Sliding(self._filtered, bank.reach)

    def __call__(self, components: Tensor, last: bool) -> Described | None:
        """The steps that these complete, if any. With `last`, the recording ends here."""
        if (rows := self._filter(self._with_mean(components), last)) is None:
            return None
        columns, levels = len(self._ridge.bias), min(components.shape[1], _LEVELS)
        logits, level, energies = rows.tensor_split([columns, columns + levels], dim=1)
        energies, usual = self._with_mean_energy(energies).chunk(2, dim=1)
        return Described(logits, torch.cat([_LEVEL_LENGTH / levels**0.5 * level, energies - usual], dim=1))

    def _filtered(self, rows: Tensor) -> Tensor:
        responses = self._bank.responses(rows)
        parts = self._ridge(responses.flatten(1)), responses[:, 0, :_LEVELS], self._bank.energies(rows)
        return torch.cat(parts, dim=1)
