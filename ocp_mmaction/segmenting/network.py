"""Order-aware layers that learn, one for each dilation, which correct the ridge regression's scores."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from typing_extensions import Self

from ocp_mmaction.segmenting.bank import Bank
from ocp_mmaction.segmenting.runs import IGNORED

_WIDTH, _FILTERS, _TAPS = 64, 2, 3
_CROPS, _CROP = 8, 128
_FEWEST_BATCHES, _MOST_BATCHES, _STEPS_A_BATCH = 40, 600, 32
_RATE, _DECAY, _WARM_UP = 0.01, 0.1, 0.15
_DROPOUT, _SMOOTHING = 0.1, 0.02
_WARP, _GAIN, _OFFSET, _NOISE = 0.25, 0.2, 0.5, 0.3


class Network(NamedTuple):
    """A layer filters each of its channels alone, applies ReLU, mixes the responses and adds them on.

    Attributes:
        inward: `(_WIDTH, channels)`, the first mix.
        taps: `(layers, _TAPS, _FILTERS, _WIDTH)`.
        biases: `(layers, _FILTERS, _WIDTH)`.
        mixes: `(layers, _WIDTH, _FILTERS * _WIDTH)`.
        outward: `(columns, _WIDTH)`.
        offsets: `(layers + 1, _WIDTH)`, the biases of all the mixes but the last.
        trust: `(2, columns)`: the weight of the scores that came in, and a bias.
    """

    inward: Tensor
    taps: Tensor
    biases: Tensor
    mixes: Tensor
    outward: Tensor
    offsets: Tensor
    trust: Tensor

    @classmethod
    def untrained(cls, channels: int, columns: int, layers: int) -> Self:
        """One that changes no score."""
        return cls(
            torch.randn(_WIDTH, channels) / (3 * channels) ** 0.5,
            0.6 * torch.randn(layers, _TAPS, _FILTERS, _WIDTH),
            torch.zeros(layers, _FILTERS, _WIDTH),
            torch.randn(layers, _WIDTH, _FILTERS * _WIDTH) / (3 * _FILTERS * _WIDTH) ** 0.5,
            torch.zeros(columns, _WIDTH),
            torch.zeros(layers + 1, _WIDTH),
            torch.stack([torch.ones(columns), torch.zeros(columns)]),
        )

    def __call__(
        self, x: Tensor, scores: Tensor, dilations: Sequence[int], ordered: bool, dropout: float = 0
    ) -> Tensor:
        """Logits for all but the first and last `sum(dilations)` steps.

        Args:
            x: `(crops, steps, channels)`.
            scores: `(crops, steps, columns)`, the log probabilities to correct.
            dilations: One for each layer.
            ordered: If not, a filter's taps are made equal, so that it only averages.
            dropout: The share of each layer's filters to silence in each crop.
        """
        # Roots of probabilities are bounded, and together about as loud as the cues.
        hidden = F.linear(torch.cat([x, 2 * (scores / 2).exp()], dim=2), self.inward, self.offsets[0])
        for layer, gap in enumerate(dilations):
            even = F.layer_norm(hidden, [_WIDTH])[:, :, None]
            taps = self.taps[layer] if ordered else self.taps[layer].mean(dim=0).expand(_TAPS, -1, -1)
            responses, count = self.biases[layer], hidden.shape[1] - 2 * gap
            for place, tap in enumerate(taps):
                responses = torch.addcmul(responses, even[:, place * gap : place * gap + count], tap)
            responses = responses.relu().flatten(2)
            if dropout:
                responses = responses * F.dropout(torch.ones_like(responses[:, :1]), dropout)
            hidden = hidden[:, gap:-gap] + F.linear(responses, self.mixes[layer], self.offsets[layer + 1])
        reach = sum(dilations)
        correction = F.linear(F.layer_norm(hidden, [_WIDTH]), self.outward, self.trust[1])
        return correction + self.trust[0] * scores[:, reach:-reach]


def train_network(
    inputs: Sequence[Tensor], scores: Sequence[Tensor], targets: Tensor, chances: Tensor, bank: Bank
) -> Network:
    """Train by AdamW on random crops, each warped in time, with random gains, offsets and noise.

    Args:
        inputs: Each recording's `(steps, channels)`.
        scores: Its log probabilities, each from a fit that has not seen it.
        targets: The columns of all recordings' steps, or `IGNORED`.
        chances: How likely each of those steps is to be the middle of a crop.
        bank: Gives the dilations.
    """
    lengths, means = (
        torch.tensor([len(each) for each in inputs]),
        torch.stack([each.mean(0) for each in inputs]),
    )
    stops, all_inputs, all_scores = lengths.cumsum(0), torch.cat(list(inputs)), torch.cat(list(scores))
    network = Network.untrained(all_inputs.shape[1] + all_scores.shape[1], all_scores.shape[1], bank.scales)
    if (targets == IGNORED).all():
        return network
    optimiser = torch.optim.AdamW(
        [each.requires_grad_() for each in network], weight_decay=_DECAY, fused=True
    )
    dilations = [each // bank.pace for each in bank.dilations]  # a crop holds one step in `pace`
    reach, half = sum(dilations), min(_CROP // 2, int(lengths.max()) // bank.pace + 1)
    places = bank.pace * torch.arange(-half - reach, half + reach)
    known = targets != IGNORED
    batches = min(max(int(known.sum()) // bank.pace // _STEPS_A_BATCH, _FEWEST_BATCHES), _MOST_BATCHES)
    chances = torch.where(known, chances, 0)
    middles = torch.searchsorted(chances.cumsum(0), chances.sum() * torch.rand(batches, _CROPS, 1).double())
    for batch, middle in enumerate(middles.clamp(max=len(chances) - 1)):
        done = (batch + 0.5) / batches
        optimiser.param_groups[0]["lr"] = _RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        wanted = middle + (places * torch.empty(_CROPS, 1).uniform_(-_WARP, _WARP).exp()).round().long()
        recording = torch.searchsorted(stops, middle, right=True)
        steps = wanted.clamp((stops - lengths)[recording], stops[recording] - 1)
        x = _augmented(all_inputs[steps], means)
        logits = network(x, all_scores[steps], dilations, bank.ordered, _DROPOUT)
        truth = torch.where(steps == wanted, targets[steps], IGNORED)[:, reach:-reach]
        optimiser.zero_grad()
        F.cross_entropy(
            logits.flatten(0, 1), truth.flatten(), ignore_index=IGNORED, label_smoothing=_SMOOTHING
        ).backward()
        optimiser.step()
    return Network(*(each.detach() for each in network))


def _augmented(crops: Tensor, means: Tensor) -> Tensor:
    """An offset is part of the difference between two recordings' means."""
    gains = 1 + _GAIN * torch.randn_like(crops[:, :1])
    one, other = means[torch.randint(len(means), (2, len(crops), 1))]
    return crops * gains + _OFFSET * (one - other) + _NOISE * torch.randn_like(crops)
