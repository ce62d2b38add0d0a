"""Labelling a long recording with a window that slides over its features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.workflows.clips import ClipFeatures

_HOPS_A_WINDOW = 8
_BATCH = 16


@dataclass(frozen=True)
class Stretch:
    """Neighbouring windows with one answer. `label` is None where they are not confident enough."""

    start: float
    end: float
    label: int | None
    confidence: float


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each window's probabilities. A window speaks for the moments that are nearest to its middle.

    Attributes:
        edges: When each window's turn starts, then when the last one's ends.
        scores: `(windows, classes)`, each averaged with the windows within a quarter of its length.
        threshold: The probability below which a window gives no label.
        multi_label: Whether a window gives every label that reaches it, or only its likeliest.
    """

    edges: np.ndarray
    scores: np.ndarray
    threshold: float
    multi_label: bool = False

    def labelled(self) -> np.ndarray:
        """Whether each window gives each label, `(windows, classes)`."""
        confident = self.scores >= self.threshold
        if self.multi_label:
            return confident
        return confident & (np.arange(self.scores.shape[1]) == self.scores.argmax(axis=1)[:, None])

    def stretches(self) -> list[Stretch]:
        """The whole recording by start, without gaps. Those of labels that occur together overlap."""
        labelled = self.labelled()
        stretches = list(self._runs(None, np.count_nonzero(labelled, axis=1) == 0, self.scores.max(axis=1)))
        for label in np.flatnonzero(labelled.any(axis=0)).tolist():
            stretches += self._runs(label, labelled[:, label], self.scores[:, label])
        return sorted(stretches, key=lambda stretch: stretch.start)

    def _runs(self, label: int | None, given: np.ndarray, scores: np.ndarray) -> Iterator[Stretch]:
        """A stretch for each run of windows that give this answer, with the mean of their scores."""
        changes = np.flatnonzero(np.diff(given, prepend=False, append=False))
        for first, stop in changes.reshape(-1, 2):
            start, end = self.edges[[first, stop]].tolist()
            yield Stretch(start, end, label, float(scores[first:stop].mean()))


@torch.no_grad()
def slide(model: FeatureRecognizer, clip: ClipFeatures, window: float, threshold: float | None) -> Timeline:
    """Score windows of this length, in the clip's unit, with the head alone.

    The default threshold is halfway from chance to certainty, so that it means something for two classes too.
    """
    steps = len(clip.edges) - 1
    step = float(np.median(np.diff(clip.edges)))
    if window < step:
        raise InputError(f"{clip.path} has features every {step:.3g} {clip.unit}. Lengthen --window.")
    # Each window runs from one step to the edge that is nearest to a window's length later.
    stops = np.searchsorted(clip.edges, clip.edges[:-1] + window - step / 2)
    stops = np.clip(stops, np.arange(steps) + 1, steps)
    last = int(np.argmax(stops == steps))
    hop = max(1, int(window / step / _HOPS_A_WINDOW))
    starts = np.array([*range(0, last, hop), last])
    parts = [slice(start, stops[start]) for start in starts]

    batches = []
    for first in range(0, len(parts), _BATCH):
        batch = clip.batch(model, parts[first : first + _BATCH])
        batches.append(model.cls_head.probabilities(batch.map(model.cls_head)).cpu().numpy())
    middles = (clip.edges[starts] + clip.edges[stops[starts]]) / 2
    edges = np.array([clip.edges[0], *(middles[:-1] + middles[1:]) / 2, clip.edges[-1]])
    # A window that catches the ends of two actions can be sure of a third, but its neighbours seldom agree.
    scores, reach = np.concatenate(batches), int(window / step / hop / 4)
    smooth = np.array(
        [scores[max(0, row - reach) : row + reach + 1].mean(axis=0) for row in range(len(scores))]
    )
    default = 0.5 if model.cls_head.multi_class else (1 + 1 / model.cls_head.num_classes) / 2
    return Timeline(edges, smooth, default if threshold is None else threshold, model.cls_head.multi_class)
