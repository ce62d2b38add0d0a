"""Viterbi's algorithm with a fixed lag, so that memory is flat and an answer never changes."""

import numpy as np

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.segmenting.chains import Chains


class Decoder:
    """Gives a step the label that it has on the best path through the `lag` steps after it."""

    def __init__(self, chains: Chains, lag: int) -> None:
        with np.errstate(divide="ignore"):
            logs = np.log(chains.staying), np.log1p(-chains.staying), np.log(chains.transitions.T).copy()
        self._model, self._labels = (chains.firsts, chains.columns, *logs), chains.labels[chains.columns]
        self._best = np.zeros(len(chains.columns))  # a recording may start in any state
        self._came_from = np.zeros((lag + 1, len(chains.columns)), np.int32)
        self._count, self._lag = 0, lag

    def push(self, scores: np.ndarray) -> np.ndarray:
        """The labels that are settled by `(steps, columns)` more log likelihoods."""
        scores = np.ascontiguousarray(scores, np.float64)
        states = _advance(scores, *self._model, self._best, self._came_from, self._count)
        early = max(self._lag - self._count, 0)
        self._count += len(scores)
        return self._labels[states[early:]]

    def finish(self) -> np.ndarray:
        """The labels of the remaining steps."""
        states, state = [], self._best.argmax()
        for step in reversed(range(max(self._count - self._lag, 0), self._count)):
            states.append(state)
            state = self._came_from[step % len(self._came_from), state]
        return self._labels[np.array(states[::-1], int)]


@kernel
def _advance(
    scores: np.ndarray,
    firsts: np.ndarray,
    columns: np.ndarray,
    staying: np.ndarray,
    leaving: np.ndarray,
    entering: np.ndarray,
    best: np.ndarray,
    came_from: np.ndarray,
    count: int,
) -> np.ndarray:
    """Update each state's `best` score and the ring `came_from`. Returns each step's state a lag earlier."""
    chains, ring = len(entering), len(came_from)
    settled, before, exits = np.empty(len(scores), np.int64), np.empty(len(best)), np.empty(chains)
    leader = 0
    for step in range(len(scores)):
        origins = came_from[(count + step) % ring]
        for state in range(len(best)):
            before[state] = best[state]
        for chain in range(chains):
            last = firsts[chain + 1] - 1
            exits[chain] = before[last] + leaving[last]
        for chain in range(chains):
            for state in range(firsts[chain], firsts[chain + 1]):
                score, origin = before[state] + staying[state], state
                if state > firsts[chain]:
                    if before[state - 1] + leaving[state - 1] > score:
                        score, origin = before[state - 1] + leaving[state - 1], state - 1
                else:
                    for other in range(chains):
                        if exits[other] + entering[chain, other] > score:
                            score, origin = exits[other] + entering[chain, other], firsts[other + 1] - 1
                best[state], origins[state] = score + scores[step, columns[state]], origin
                if state == 0 or best[state] > best[leader]:
                    leader = state
        settled[step] = leader
        for back in range(min(ring - 1, count + step)):
            settled[step] = came_from[(count + step - back) % ring, settled[step]]
    return settled
