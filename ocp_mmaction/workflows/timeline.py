"""A recording's timeline, and how answers about its moments are joined into stretches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class Stretch:
    """Neighbouring moments with one answer.

    Attributes:
        label: The class's name, or None where nothing that the model knows happens.
        confidence: The label's mean probability. Without a label, that of each moment's likeliest class.
    """

    start: float
    end: float
    label: str | None
    confidence: float


class Total(NamedTuple):
    """How often a label is given, and for how long in all."""

    count: int = 0  # type: ignore[assignment]  # hides tuple.count
    time: float = 0.0


def add_to_totals(totals: dict[str, Total], stretches: Iterable[Stretch]) -> None:
    """Count the labelled ones in."""
    for stretch in stretches:
        if stretch.label is not None:
            count, time = totals[stretch.label]
            totals[stretch.label] = Total(count + 1, time + stretch.end - stretch.start)


class Moments(NamedTuple):
    """Answers about some moments in a row: steps, or the turns of a sliding window.

    Attributes:
        edges: When each starts, then when the last one ends.
        scores: `(moments, classes)`, each class's probability.
        given: `(moments, classes)`, whether a moment has the label.
    """

    edges: np.ndarray
    scores: np.ndarray
    given: np.ndarray


@dataclass(frozen=True, eq=False)
class Timeline:
    """What happens when.

    Attributes:
        classes: The model's class names.
        stretches: The whole recording by start, without gaps. Those of labels that occur together overlap.
        edges: When each moment starts, then when the last one ends.
        scores: `(moments, classes)`, each class's probability.
        threshold: The probability that a label needed, if one was set.
    """

    classes: Sequence[str]
    stretches: list[Stretch]
    edges: np.ndarray = field(repr=False)
    scores: np.ndarray = field(repr=False)
    threshold: float | None = None

    @property
    def totals(self) -> dict[str, Total]:
        """Each class's count and total time."""
        totals = dict.fromkeys(self.classes, Total())
        add_to_totals(totals, self.stretches)
        return totals


@dataclass
class _Run:
    """A stretch that may go on. `sums` are of its label's probability, and of the likeliest class's."""

    start: float
    end: float
    moments: int = 0
    sums: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def extend(self, end: float, moments: int, sums: np.ndarray) -> None:
        self.end, self.moments, self.sums = end, self.moments + moments, self.sums + sums


class Judge:
    """Decides whether a stretch keeps its label. This one agrees with every label."""

    def see(self, features: np.ndarray) -> None:
        """These steps have arrived."""

    def extend(self, moments: int, labelled: bool) -> None:
        """The next moments belong to the stretch that is open."""

    def keeps(self, confidence: float) -> bool:
        """The verdict on a labelled stretch that has just ended."""
        return True


class Joiner:
    """Joins moments into stretches as they come, and gives each as it ends.

    One without a label is held until the next label is sure, since a label that is refused lengthens it.
    """

    def __init__(self, classes: Sequence[str], judge: Judge) -> None:
        self._classes, self._judge = classes, judge
        self._open: dict[int, _Run] = {}  # by class number. The number after the last is no label's.
        self._blank: _Run | None = None

    def push(self, moments: Moments) -> list[Stretch]:
        """The stretches that these moments end."""
        edges, count = moments.edges.tolist(), len(moments.scores)
        if not count:
            return []
        answers = np.column_stack([moments.given, ~moments.given.any(axis=1)])
        scores = np.column_stack([moments.scores, moments.scores.max(axis=1)])
        ended = self._close([label for label in self._open if not answers[0, label]])
        # Each answer's runs, as pairs of (answer, moment) at their first moment and after their last.
        runs = np.argwhere(np.diff(answers.T, prepend=False, append=False)).reshape(-1, 4).tolist()
        for label, first, _, stop in sorted(runs, key=lambda run: run[3]):
            run = self._open.setdefault(label, _Run(edges[first], edges[first]))
            run.extend(edges[stop], stop - first, scores[first:stop, [label, -1]].sum(axis=0, dtype=float))
            self._judge.extend(stop - first, labelled=label < len(self._classes))
            if stop < count:
                ended += self._close([label])
        return ended

    def skip(self, start: float, end: float) -> list[Stretch]:
        """The stretches that a break in the recording ends. It gets no label."""
        ended = self._close(list(self._open))
        self._blank = self._blank or _Run(start, start)
        self._blank.end = end
        return ended

    def finish(self) -> list[Stretch]:
        """Those that were still open."""
        return self._close(list(self._open)) + self._end_blank()

    def _close(self, labels: list[int]) -> list[Stretch]:
        ended = []
        for label in sorted(labels):
            run = self._open.pop(label)
            confidence = float(run.sums[0] / run.moments)
            if label < len(self._classes) and self._judge.keeps(confidence):
                ended += [*self._end_blank(), Stretch(run.start, run.end, self._classes[label], confidence)]
            elif self._blank:
                self._blank.extend(run.end, run.moments, run.sums)
            else:
                self._blank = run
        return ended

    def _end_blank(self) -> list[Stretch]:
        run, self._blank = self._blank, None
        return [Stretch(run.start, run.end, None, float(run.sums[1] / max(run.moments, 1)))] if run else []
