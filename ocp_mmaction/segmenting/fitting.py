"""Fitting a segmenter, on recordings or on clips that are joined into some."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ocp_mmaction.parallel.devices import one_thread
from ocp_mmaction.segmenting.bank import Bank
from ocp_mmaction.segmenting.chains import Chains
from ocp_mmaction.segmenting.components import Components, RunningMean
from ocp_mmaction.segmenting.describing import Describer
from ocp_mmaction.segmenting.network import train_network
from ocp_mmaction.segmenting.ridge import Linear, Ridge
from ocp_mmaction.segmenting.runs import IGNORED, Runs
from ocp_mmaction.segmenting.segmenter import Segmenter, Settings
from ocp_mmaction.segmenting.sliding import with_ends

_FOLDS = 4
_SAMPLED_TAKES, _SAMPLED_STEPS = 512, 6000  # for the principal components
_FEWEST_COMPONENTS, _MOST_COMPONENTS, _STEPS_A_COMPONENT = 16, 256, 8
_TRIAL_COMPONENTS = 48
_RIDGE_STEPS = 16_000
_MOST_ORDERS = 3
_LAG = 2  # typical segments
_EVIDENCE = 14  # neighbouring steps say much the same, so a typical segment counts as this many at most
_WHITENING = 0.5  # the ridge gives a component this power of its spread, so faint ones count less


@dataclass(frozen=True)
class Take:
    """A recording or a clip to learn from.

    Attributes:
        features: Reads its `(steps, width)`. Only one take's are held at a time.
        labels: `(steps,)` classes, `BACKGROUND` or `IGNORED`. For a clip, just its class.
        source: What takes of one source share.
        unseen: Whether its features were made without its labels.
    """

    features: Callable[[], np.ndarray]
    labels: np.ndarray | int
    source: Hashable
    unseen: bool = True


@dataclass(frozen=True)
class _Steps:
    """A recording's components and timeline, and for each step its fold and whether it is `unseen`."""

    values: Tensor
    timeline: Runs
    folds: Tensor
    unseen: Tensor


def fit_segmenter(
    takes: Sequence[Take],
    classes: int,
    streams: Sequence[int],
    *,
    ordered: bool = True,
    seed: int = 0,
) -> Segmenter:
    """Fit on recordings, or on clips. Every choice is made on sources that are held out of these.

    Args:
        takes: All recordings, or all clips.
        classes: Their number.
        streams: The width of each stream in the features.
        ordered: With False, every filter is an average: the baseline.
        seed: Of all that is random. The global generator is left as it was.
    """
    from_segments = isinstance(takes[0].labels, np.ndarray)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        components = _fit_components(takes, streams)
        recordings = (_recordings if from_segments else _joined_clips)(takes, components)
        timelines = [each.timeline for each in recordings]
        typical = float(np.median(np.concatenate([each.lengths[each.labels >= 0] for each in timelines])))
        bank, chains = Bank.for_segments_of(typical, ordered), Chains.fit(timelines, classes, from_segments)
        lesson = _Lesson(recordings, chains, components.spreads**_WHITENING)
        memory = lesson.best_memory(bank) if from_segments else 0
        ridge = lesson.ridge(bank, memory)
        cues, scores = lesson.held_out(bank, memory, ridge)
        with one_thread():
            network = train_network(cues, scores, lesson.fair_targets, lesson.chances, bank)
    settings = Settings(memory, round(_LAG * typical), min(1.0, _EVIDENCE / typical), from_segments)
    return Segmenter(settings, components, bank, ridge.whole, network, lesson.prior, chains)


def _fit_components(takes: Sequence[Take], streams: Sequence[int]) -> Components:
    chosen = torch.randperm(len(takes))[:_SAMPLED_TAKES].tolist()
    sample, steps = [], 0.0
    for features in (takes[row].features() for row in chosen):
        rows = torch.randperm(len(features))[: _SAMPLED_STEPS // len(chosen)].numpy()
        sample.append(torch.from_numpy(features[rows].astype(np.float32)))
        steps += len(features) * len(takes) / len(chosen)
    count = int(np.clip(steps / _STEPS_A_COMPONENT, _FEWEST_COMPONENTS, _MOST_COMPONENTS))
    return Components.fit(torch.cat(sample), streams, count)


def _folds_of(takes: Sequence[Take]) -> list[int]:
    """A fold for each take, in which all of its source lies. One source alone is parted by takes."""
    numbers = {source: number for number, source in enumerate(dict.fromkeys(take.source for take in takes))}
    parts = [numbers[take.source] for take in takes] if len(numbers) > 1 else range(len(takes))
    return [part % _FOLDS for part in parts]


def _recordings(takes: Sequence[Take], components: Components) -> list[_Steps]:
    """A single recording is held out a quarter at a time."""
    recordings = []
    for take, fold in zip(takes, _folds_of(takes), strict=True):
        values = components(take.features())
        steps = len(values)
        folds = torch.full([steps], fold) if len(takes) > 1 else torch.arange(steps) * _FOLDS // steps
        recordings.append(
            _Steps(values, Runs.of(np.asarray(take.labels)), folds, torch.full([steps], take.unseen))
        )
    return recordings


def _joined_clips(takes: Sequence[Take], components: Components) -> list[_Steps]:
    """The clips of each fold one after another, in several random orders if they are few."""
    folds, values = torch.tensor(_folds_of(takes)), [components(take.features()) for take in takes]
    lengths, unseen = (
        torch.tensor([len(each) for each in values]),
        torch.tensor([take.unseen for take in takes]),
    )
    labels, recordings = np.array([take.labels for take in takes]), []
    for _ in range(int(np.clip(_RIDGE_STEPS // int(lengths.sum()), 1, _MOST_ORDERS))):
        order = torch.randperm(len(takes))
        for fold in folds.unique().tolist():
            rows = order[folds[order] == fold]
            joined = torch.cat([values[row] for row in rows.tolist()])
            timeline = Runs(np.append(0, lengths[rows].cumsum(0).numpy()), labels[rows.numpy()])
            recordings.append(
                _Steps(
                    joined,
                    timeline,
                    torch.full([len(joined)], fold),
                    unseen[rows].repeat_interleave(lengths[rows]),
                )
            )
    return recordings


class _Lesson:
    """The steps of all recordings, numbered through, and the fits that read them.

    Attributes:
        targets: Each step's column, or `IGNORED`.
        fair_targets: The same, without the steps whose features have seen their labels.
        chances: Of drawing each. Half goes by time and half by run, so that brief events are met too.
        prior: The log of each column's share of the time.
    """

    def __init__(self, recordings: Sequence[_Steps], chains: Chains, gains: Tensor) -> None:
        self._recordings, self._gains, self._columns = recordings, gains, len(chains.labels)
        self._lengths = [len(each.values) for each in recordings]
        self.targets = torch.from_numpy(
            np.concatenate([chains.targets(each.timeline) for each in recordings])
        )
        known = self.targets != IGNORED
        runs = torch.from_numpy(np.concatenate([each.timeline.lengths for each in recordings]))
        by_run = torch.where(known, 1 / runs.double().repeat_interleave(runs), 0)
        self.chances = by_run / by_run.sum() + known.double() / known.sum()
        counts = torch.bincount(self.targets[known], minlength=self._columns) + 1
        self.prior = (counts / counts.sum()).log()
        # The steps that the linear models are fitted on, drawn without putting back.
        keys = torch.empty_like(self.chances).exponential_() / self.chances
        self._drawn = known & (keys <= keys.kthvalue(min(_RIDGE_STEPS, len(keys))).values)
        folds = torch.cat([each.folds for each in recordings])
        self._folds = torch.searchsorted(folds[self._drawn].unique(), folds)
        taught = torch.zeros(self._columns, _FOLDS, dtype=torch.bool)
        taught[self.targets[self._drawn], self._folds[self._drawn]] = True
        # A class that lies in one fold cannot be held out, and its steps would only show it to be unknowable.
        self._lone = known & (taught.sum(dim=1) < 2)[self.targets]
        unseen = torch.cat([each.unseen for each in recordings])
        self._judged = unseen & ~self._lone
        self.fair_targets = torch.where(unseen, self.targets, IGNORED)

    def best_memory(self, bank: Bank) -> int:
        """Taking off a recording's mean hides who and where it is, but also a class that fills it."""
        return min((0, max(self._lengths)), key=lambda each: self.ridge(bank, each, _TRIAL_COMPONENTS).loss)

    def ridge(self, bank: Bank, memory: int, components: int | None = None) -> Ridge:
        """On the bank's responses to the first components, or to all."""
        responses = []
        for recording, drawn in zip(self._recordings, self._drawn.split(self._lengths), strict=True):
            rows = RunningMean(memory)(recording.values[:, :components])
            responses.append(bank.responses(with_ends(rows, bank.reach), drawn.nonzero()[:, 0]))
        x, drawn = torch.cat(responses), self._drawn
        gains = self._gains[:components].repeat(x.shape[1])
        return Ridge.fit(
            x.flatten(1), gains, self.targets[drawn], self._folds[drawn], self._judged[drawn], self._columns
        )

    def held_out(self, bank: Bank, memory: int, ridge: Ridge) -> tuple[list[Tensor], list[Tensor]]:
        """Each recording's cues, and its log probabilities with such errors as new recordings will have."""
        fits = [*ridge.without, ridge.whole]
        every = Linear(*(torch.cat(each, dim=-1) for each in zip(*fits, strict=True)))
        choices = torch.where(self._lone, len(fits) - 1, self._folds).split(self._lengths)
        cues, scores = [], []
        for recording, choice in zip(self._recordings, choices, strict=True):
            described = Describer(bank, every, memory)(recording.values, last=True)
            assert described
            logits = described.logits.unflatten(1, (len(fits), -1))[torch.arange(len(choice)), choice]
            cues.append(described.cues)
            scores.append(logits.log_softmax(dim=1))
        return cues, scores
