"""What training shows of durations and transitions, as a hidden Markov model.

A class is a chain of states that are passed in order. Its length and the chance of staying in a state give
the class's durations their mean and variance. The states read the scores of the class's *phases*: its
beginning, middle and end. The background has a chain after each class, so that a pause does not hide what
came before it, and one more for when nothing has happened for long.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from typing_extensions import Self

from ocp_mmaction.segmenting.runs import BACKGROUND, IGNORED, Runs

_PHASES, _MOST_STATES = 3, 6
_STEPS_A_PHASE = 1.5  # at least, in three of four segments
_LEAST_STAYING = 0.1
_FORGETTING = 0.05  # the chance that a pause turns into long idleness


class Chains(NamedTuple):
    """The states of all chains, numbered through: first the classes', then the background's.

    Attributes:
        firsts: `(chains + 1,)`: each chain's first state, then the number of states.
        staying: `(states,)`: the chance of staying for another step.
        transitions: `(chains, chains)`: the chance that one follows another.
        columns: `(states,)`: which of a step's scores each state reads.
        labels: `(columns,)`: the class that each score is a phase of, or `BACKGROUND`.
    """

    firsts: np.ndarray
    staying: np.ndarray
    transitions: np.ndarray
    columns: np.ndarray
    labels: np.ndarray

    @classmethod
    def fit(cls, timelines: Sequence[Runs], classes: int, in_order: bool) -> Self:
        """From timelines in steps. Unless their runs are `in_order`, any class may follow any other."""
        labels = np.concatenate([each.labels for each in timelines])
        lengths = np.concatenate([each.lengths for each in timelines])
        before = np.concatenate([np.append(IGNORED, each.labels[:-1]) for each in timelines])
        idle = labels == BACKGROUND
        following = _following(timelines, classes) if in_order else np.full((classes, classes), 1 / classes)
        firsts, staying, columns, phase_labels = [0], list[float](), list[int](), list[int]()

        def add_chain(states: int, mean: float, own_columns: np.ndarray) -> None:
            firsts.append(firsts[-1] + states)
            staying.extend([max(1 - states / mean, _LEAST_STAYING)] * states)
            columns.extend(own_columns)

        for label in range(classes):
            own = lengths[labels == label] if label in labels else lengths[labels >= 0]
            phases = int(np.clip(np.quantile(own, 0.25) / _STEPS_A_PHASE, 1, _PHASES))
            states = max(_states_for(own), phases)
            add_chain(states, own.mean(), len(phase_labels) + _parts(np.arange(states), states, phases))
            phase_labels += [label] * phases
        if idle.any():
            pauses = [lengths[idle & (before == label)] for label in range(classes)]
            for own in (*pauses, lengths[idle]):
                # One state: pauses are too uneven for any length to be ruled out.
                add_chain(1, (own if len(own) else lengths[idle]).mean(), np.array([len(phase_labels)]))
            phase_labels.append(BACKGROUND)
            ends = np.bincount(before[before >= 0], minlength=classes)
            following = _with_pauses(following, np.array([len(each) for each in pauses]), ends)
        return cls(np.array(firsts), np.array(staying), following, np.array(columns), np.array(phase_labels))

    def targets(self, timeline: Runs) -> np.ndarray:
        """`(steps,)`: the column that each step of a timeline should score highest, or `IGNORED`."""
        targets = np.full(timeline.edges[-1], IGNORED)
        for start, length, label in zip(timeline.edges, timeline.lengths, timeline.labels, strict=False):
            if len(own := np.flatnonzero(self.labels == label)):
                targets[start : start + length] = own[_parts(np.arange(length), length, len(own))]
        return targets


def _parts(places: np.ndarray, length: int, parts: int) -> np.ndarray:
    """Which of some equal parts of a length the middle of each place lies in."""
    return (2 * places + 1) * parts // (2 * length)


def _states_for(lengths: np.ndarray) -> int:
    """How many geometric durations add up to these lengths' mean and variance. Few lengths leave doubt."""
    mean = lengths.mean()
    variance = (lengths.var() * len(lengths) + mean**2 / 2) / (len(lengths) + 1)
    return int(np.clip(round(mean**2 / (variance + mean)), 1, _MOST_STATES))


def _following(timelines: Sequence[Runs], classes: int) -> np.ndarray:
    """The chance of each next class. A new one is as likely as new ones have been (Witten and Bell)."""
    counts = np.zeros((classes, classes))
    for timeline in timelines:
        order = timeline.labels[timeline.labels >= 0]
        np.add.at(counts, (order[:-1], order[1:]), 1)
    counts += np.count_nonzero(counts, axis=1, keepdims=True).clip(min=1) / classes
    return counts / counts.sum(axis=1, keepdims=True)


def _with_pauses(following: np.ndarray, pauses: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The transitions among the classes, the pauses after each, and idleness."""
    classes = len(following)
    pausing = (pauses + 0.5) / (ends + 1)
    transitions = np.zeros((2 * classes + 1, 2 * classes + 1))
    transitions[:classes, :classes] = (1 - pausing[:, None]) * following
    transitions[:classes, classes:-1] = np.diag(pausing)
    transitions[classes:-1, :classes] = (1 - _FORGETTING) * following
    transitions[classes:-1, -1] = _FORGETTING
    transitions[-1, :classes] = 1 / classes
    return transitions
