"""From a recording's steps to its stretches, as the steps arrive. A file's arrive all at once."""

import math
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.clips import ClipFeatures, joined, require_finite, score_parts
from ocp_mmaction.segmenting import Segmenter, Settled
from ocp_mmaction.video.timing import MOST_REPEATS
from ocp_mmaction.workflows.timeline import Joiner, Judge, Moments, Stretch, Timeline
from ocp_mmaction.workflows.windows import WindowScorer


class Labeller:
    """Labels one recording, and remembers only the steps that are not settled.

    Args:
        model: The model.
        path: The recording, for messages.
        unit: That of its times.
        window: The length of a window to slide, in place of the model's segmenter.
        threshold: The probability that a label needs, in place of the model's test of familiarity.
    """

    def __init__(
        self, model: FeatureRecognizer, path: Path, unit: str, window: float | None, threshold: float | None
    ) -> None:
        self._path, self._is_empty = path, True
        self._source: WindowScorer | _Segmenting
        self._judge, self._step, self._longest = Judge(), 0.0, math.inf
        if window is not None:
            self._source = WindowScorer(model, path, unit, window, threshold)
            threshold = self._source.threshold
        else:
            assert model.segmenter
            self._source = _Segmenting(model.segmenter)
            if (encoder := model.description.encoder) and (seconds := encoder.settings.step_seconds):
                self._step, self._longest = seconds, seconds * (2 + MOST_REPEATS / 2 / encoder.settings.step)
            if threshold is not None:
                self._judge = _Confidence(threshold)
            elif model.familiarity:
                self._judge = _Familiarity(model, path, model.familiarity.longest)
        self.threshold = threshold
        self._joiner = Joiner(model.description.classes, self._judge)

    def push(self, features: np.ndarray, edges: np.ndarray) -> tuple[Moments, list[Stretch]]:
        """Take the next steps, one or more. Returns the settled moments, and the stretches they end."""
        self._is_empty = False
        self._judge.see(features)
        moments = self._checked(self._source.push(features, edges))
        return moments, self._join(moments)

    def finish(self) -> tuple[Moments, list[Stretch]]:
        """The same for the rest."""
        if self._is_empty:
            raise InputError(f"{self._path} is empty. Give at least one frame.")
        moments = self._checked(self._source.finish())
        return moments, self._join(moments) + self._joiner.finish()

    def _join(self, moments: Moments) -> list[Stretch]:
        """A step that is far too long holds a break in the recording, and speaks only for its usual time."""
        edges, ended, first = moments.edges, [], 0
        for step in np.flatnonzero(np.diff(edges) > self._longest).tolist():
            rows, end = slice(first, step + 1), float(edges[step]) + self._step
            ended += self._joiner.push(
                Moments(np.append(edges[rows], end), moments.scores[rows], moments.given[rows])
            )
            ended += self._joiner.skip(end, float(edges[step + 1]))
            first = step + 1
        return ended + self._joiner.push(Moments(*(each[first:] for each in moments)))

    def _checked(self, moments: Moments) -> Moments:
        require_finite(moments.scores, self._path)
        return moments


def label_recording(
    model: FeatureRecognizer, clip: ClipFeatures, window: float | None = None, threshold: float | None = None
) -> Timeline:
    """A whole recording's timeline. The arguments are `Labeller`'s."""
    labeller = Labeller(model, clip.path, clip.unit, window, threshold)
    early, first = labeller.push(joined(model, clip.streams), clip.edges)
    late, last = labeller.finish()
    return Timeline(
        model.description.classes,
        sorted(first + last, key=lambda stretch: stretch.start),
        np.concatenate([early.edges[:-1], late.edges[:-1], clip.edges[-1:]]),
        np.concatenate([early.scores, late.scores]),
        labeller.threshold,
    )


class _Segmenting:
    """The model's segmenter, with a window's interface."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._live = segmenter.live()

    def push(self, features: np.ndarray, edges: np.ndarray) -> Moments:
        return self._moments(self._live.push(features, edges))

    def finish(self) -> Moments:
        return self._moments(self._live.finish())

    def _moments(self, settled: Settled) -> Moments:
        classes = np.arange(settled.probabilities.shape[1])
        return Moments(settled.edges, settled.probabilities, settled.labels[:, None] == classes)


class _Confidence(Judge):
    """Keeps a label that is probable enough."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold

    def keeps(self, confidence: float) -> bool:
        return confidence >= self._threshold


class _Familiarity(Judge):
    """Keeps the label of a stretch that is familiar as a clip. A long one is judged by its pieces' mean.

    Args:
        piece: The steps in a piece. The last has up to twice as many.
    """

    def __init__(self, model: FeatureRecognizer, path: Path, piece: int) -> None:
        self._model, self._path, self._piece = model, path, piece
        self._features = np.empty((0, model.description.width), np.float16)
        self._waiting = 0  # how many of those belong to the open stretch
        self._sum = 0.0  # of the familiarity of its other steps

    def see(self, features: np.ndarray) -> None:
        self._features = np.concatenate([self._features, features])

    def extend(self, moments: int, labelled: bool) -> None:
        if not labelled:
            self._features = self._features[moments:]
            return
        self._waiting += moments
        while self._waiting >= 2 * self._piece:
            self._judge(self._piece)

    def keeps(self, confidence: float) -> bool:
        self._judge(self._waiting)
        familiarity, self._sum = self._sum, 0.0
        return familiarity >= 0

    def _judge(self, steps: int) -> None:
        _, [familiarity] = score_parts(self._model, self._path, [self._features[:steps]])
        self._sum += steps * float(familiarity)
        self._features, self._waiting = self._features[steps:], self._waiting - steps
