"""Labelling a recording with a window of the user's length, which slides over its features."""

from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.clips import score_parts
from ocp_mmaction.workflows.timeline import Moments

_HOPS_A_WINDOW = 8


class WindowScorer:
    """Scores windows with the head alone. A window speaks for the moments that are nearest to its middle.

    A window that catches the ends of two actions can be sure of a third, but its neighbours seldom agree.
    So each is averaged with those within a quarter of its length.

    Args:
        model: The model.
        path: The recording, for messages.
        unit: That of its times.
        length: The window's, in that unit.
        threshold: The probability that a label needs. By default it is halfway from chance to certainty, so
            that it means something for two classes too, and the window must also be familiar.
    """

    def __init__(
        self, model: FeatureRecognizer, path: Path, unit: str, length: float, threshold: float | None
    ) -> None:
        head = model.cls_head
        default = 0.5 if head.multi_class else (1 + 1 / head.num_classes) / 2
        self.threshold = default if threshold is None else threshold
        self._model, self._path, self._unit, self._length = model, path, unit, length
        self._needs_familiar = threshold is None
        self._step = 0.0  # the usual one's length, once a window has arrived
        # The steps from the last window's start on, and where among them the next one starts.
        self._features, self._edges = np.empty((0, model.description.width), np.float16), np.empty(0)
        self._next = 0
        # Recent windows: their middles, and rows of probabilities and familiarity. The first few have spoken.
        self._middles, self._rows, self._spoken = np.empty(0), np.empty((0, head.num_classes + 1)), 0
        self._turn = 0.0  # when the next window's turn starts

    def push(self, features: np.ndarray, edges: np.ndarray) -> Moments:
        """Take the next steps, and return the turns that are settled."""
        self._features = np.concatenate([self._features, features])
        self._edges = np.concatenate([self._edges[:-1], edges])
        if not self._step and self._edges[-1] - self._edges[0] >= self._length:
            self._measure_step()
        if self._step:
            self._score(self._stops() < len(self._features))
        return self._speak(len(self._rows) - max(self._reach, 1))

    def finish(self) -> Moments:
        """The remaining turns. The last window ends with the recording."""
        if not self._step:
            self._measure_step()
        self._next = int(np.argmax(self._stops() == len(self._features)))
        self._score(np.arange(len(self._features)) == self._next)
        return self._speak(len(self._rows))

    @property
    def _hop(self) -> int:
        return max(1, int(self._length / self._step / _HOPS_A_WINDOW))

    @property
    def _reach(self) -> int:
        return int(self._length / self._step / self._hop / 4) if self._step else 0

    def _measure_step(self) -> None:
        first = self._edges[: np.searchsorted(self._edges, self._edges[0] + self._length) + 1]
        # A hair less, or the last bit of a time would decide how many steps a hop is.
        self._step, self._turn = float(np.median(np.diff(first))) * (1 - 1e-9), float(first[0])
        if self._length < self._step:
            raise InputError(
                f"{self._path} has features every {self._step:.3g} {self._unit}. Lengthen --window."
            )

    def _stops(self) -> np.ndarray:
        """A window runs from a step to the edge that is nearest to its length later."""
        stops = np.searchsorted(self._edges, self._edges[:-1] + self._length - self._step / 2)
        return np.clip(stops, np.arange(len(stops)) + 1, len(stops))

    def _score(self, wanted: np.ndarray) -> None:
        """Score the windows that are due, as far as they start at wanted steps."""
        starts = np.arange(self._next, len(wanted), self._hop)
        starts = starts[wanted[starts]]
        if not len(starts):
            return
        stops = self._stops()[starts]
        parts = [self._features[start:stop] for start, stop in zip(starts, stops, strict=True)]
        self._rows = np.vstack([self._rows, np.column_stack(score_parts(self._model, self._path, parts))])
        self._middles = np.append(self._middles, (self._edges[starts] + self._edges[stops]) / 2)
        self._features, self._edges = self._features[starts[-1] :], self._edges[starts[-1] :]
        self._next = self._hop

    def _speak(self, stop: int) -> Moments:
        """The turns of the windows before this one that have not had theirs."""
        windows, reach = range(self._spoken, stop), self._reach
        ends = np.append((self._middles[:-1] + self._middles[1:]) / 2, self._edges[-1])
        edges = np.append(self._turn, ends[list(windows)])
        smooth = np.array([self._rows[max(0, row - reach) : row + reach + 1].mean(axis=0) for row in windows])
        smooth = smooth.reshape(-1, self._rows.shape[1])
        scores, familiarity = smooth[:, :-1], smooth[:, -1:]
        given = scores >= self.threshold
        if not self._model.cls_head.multi_class:
            given &= np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
        if self._needs_familiar:
            given &= familiarity >= 0
        if windows:
            done = max(0, stop - reach)
            self._rows, self._middles = self._rows[done:], self._middles[done:]
            self._turn, self._spoken = edges[-1], stop - done
        return Moments(edges, scores, given)
