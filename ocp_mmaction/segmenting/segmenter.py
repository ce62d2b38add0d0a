"""The fitted model, and its one pass over a recording or a stream."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from typing_extensions import Self

from ocp_mmaction.errors import InputError
from ocp_mmaction.segmenting.bank import Bank
from ocp_mmaction.segmenting.chains import Chains
from ocp_mmaction.segmenting.components import Components
from ocp_mmaction.segmenting.decoding import Decoder
from ocp_mmaction.segmenting.describing import Describer
from ocp_mmaction.segmenting.network import Network
from ocp_mmaction.segmenting.ridge import Linear
from ocp_mmaction.segmenting.runs import Runs
from ocp_mmaction.segmenting.sliding import Sliding

FORMAT_VERSION = 1
_RIDGE_SHARE = 0.4  # of the final scores. The network has fitted its few recordings too closely
_PRIOR_WEIGHT = 0.5  # the chains know how common a class is too, so it is partly taken out of the scores


class Settled(NamedTuple):
    """Steps whose answer is final.

    Attributes:
        edges: `(steps + 1,)`: when each starts, then when the last ends.
        labels: `(steps,)`: a class, or `BACKGROUND`.
        probabilities: `(steps, classes)`, before decoding. What they lack to 1 is the background's.
    """

    edges: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Settled"]) -> Self:
        """Consecutive parts as one."""
        edges, labels, probabilities = zip(*parts, strict=True)
        starts = [each[:-1] for each in edges]
        return cls(*map(np.concatenate, ([*starts, edges[-1][-1:]], labels, probabilities)))

    @property
    def runs(self) -> Runs:
        """The timeline."""
        return Runs.of(self.labels, self.edges)


class Settings(NamedTuple):
    """A segmenter's plain numbers.

    Attributes:
        memory: The steps that a recording's running mean remembers, or 0 if none is taken off.
        lag: The steps that the decoder waits.
        weight: Of a step's scores against the durations and transitions.
        from_segments: Whether it was trained on recordings, and not on clips.
    """

    memory: int
    lag: int
    weight: float
    from_segments: bool


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Labels every step of a recording. It is small, and runs on the CPU.

    Attributes:
        components: Reduces a step's features.
        bank: The fixed filters.
        ridge: Scores each phase from their responses.
        network: Corrects those scores.
        prior: The log of each phase's share of the training steps.
        chains: Durations and transitions.
    """

    settings: Settings
    components: Components
    bank: Bank
    ridge: Linear
    network: Network
    prior: Tensor
    chains: Chains

    @property
    def from_segments(self) -> bool:
        """Whether it was trained on recordings, and not on clips."""
        return self.settings.from_segments

    @property
    def delay(self) -> int:
        """How many later steps must be pushed before a step is settled."""
        return self.bank.reach + sum(self.bank.dilations) + self.settings.lag

    def live(self) -> "Live":
        """Start on a recording or a stream."""
        return Live(self)

    def label(self, features: np.ndarray, edges: np.ndarray) -> Settled:
        """A whole recording, from its `(steps, width)` features and `(steps + 1,)` edges."""
        live = self.live()
        return Settled.joined([live.push(features, edges), live.finish()])

    def score(self, rows: Tensor) -> Tensor:
        """Log probabilities, from the ridge's beside the cues, with the sum of the dilations to spare."""
        scores, cues = rows[None].tensor_split([len(self.prior)], dim=2)
        corrected = self.network(cues, scores, self.bank.dilations, self.bank.ordered)
        reach = sum(self.bank.dilations)
        return corrected.lerp(scores[:, reach:-reach], _RIDGE_SHARE)[0].log_softmax(dim=1)

    def to_state(self) -> dict[str, Tensor]:
        """The model as entries of a state dict."""
        plain = dict(version=FORMAT_VERSION, settings=self.settings, bank=self.bank)
        state = dict(
            plain=torch.tensor(list(json.dumps(plain).encode()), dtype=torch.uint8), prior=self.prior
        )
        for name in ("components", "ridge", "network", "chains"):
            state |= {
                f"{name}.{key}": torch.as_tensor(each) for key, each in getattr(self, name)._asdict().items()
            }
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self | None:
        """The inverse of `to_state`, or None for no entries."""
        if not state:
            return None

        def part(name: str, kind: Any) -> Any:
            return kind(*(state[f"{name}.{key}"].cpu() for key in kind._fields))

        try:
            plain = json.loads(bytes(state["plain"].tolist()))
            if plain["version"] > FORMAT_VERSION:
                raise InputError("The checkpoint's timeline is of a later format. Upgrade ocp_mmaction.")
            return cls(
                Settings(*plain["settings"]),
                part("components", Components),
                Bank(*plain["bank"]),
                part("ridge", Linear),
                part("network", Network),
                state["prior"].cpu(),
                Chains(*(each.numpy() for each in part("chains", Chains))),
            )
        except KeyError as error:
            raise InputError(
                f"The checkpoint lacks its timeline's {error}. Use a whole checkpoint."
            ) from error


class Live:
    """One recording or stream. The answers are the same however it is cut into pushes. Memory is flat."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._model = segmenter
        self._describe = Describer(segmenter.bank, segmenter.ridge, segmenter.settings.memory)
        self._score = Sliding(segmenter.score, sum(segmenter.bank.dilations))
        self._decoder = Decoder(segmenter.chains, segmenter.settings.lag)
        labels = torch.from_numpy(segmenter.chains.labels)
        self._classes = (labels[:, None] == torch.arange(int(labels.max()) + 1)).float()
        # Of the steps that are not settled yet.
        self._edges, self._probabilities = np.zeros(1), np.zeros((0, self._classes.shape[1]), np.float32)

    def push(self, features: np.ndarray, edges: np.ndarray) -> Settled:
        """Take the next `(steps, width)` features and their `(steps + 1,)` edges. There may be no steps."""
        width = len(self._model.components.centre)
        if not len(features):
            return self._settle(np.zeros(0, int))
        if features.shape != (len(edges) - 1, width):
            raise InputError(
                f"{len(edges) - 1} steps of {width} values were due, but the features are {features.shape}. "
                "Give the features that the model was trained on."
            )
        components = self._model.components(features)
        if not components.isfinite().all():
            raise InputError("The features hold NaN or infinity. Fill in or leave out those steps.")
        self._edges = np.append(self._edges[:-1], edges)
        return self._settle(self._decode(components, last=False))

    def finish(self) -> Settled:
        """End the recording, and settle the rest."""
        labels = self._decode(torch.zeros(0, len(self._model.components.spreads)), last=True)
        return self._settle(np.append(labels, self._decoder.finish()))

    def _decode(self, components: Tensor, last: bool) -> np.ndarray:
        if (described := self._describe(components, last)) is None:
            return np.zeros(0, int)
        rows = torch.cat([described.logits.log_softmax(dim=1), described.cues], dim=1)
        if (scores := self._score(rows, last)) is None:
            return np.zeros(0, int)
        self._probabilities = np.concatenate([self._probabilities, (scores.exp() @ self._classes).numpy()])
        likelihoods = self._model.settings.weight * (scores - _PRIOR_WEIGHT * self._model.prior)
        return self._decoder.push(likelihoods.numpy())

    def _settle(self, labels: np.ndarray) -> Settled:
        count = len(labels)
        settled = Settled(self._edges[: count + 1], labels, self._probabilities[:count])
        self._edges, self._probabilities = self._edges[count:], self._probabilities[count:]
        return settled
