import numpy as np
import pytest

from ocp_mmaction.segmenting import BACKGROUND, IGNORED, Runs
from ocp_mmaction.segmenting.chains import Chains
from ocp_mmaction.segmenting.decoding import Decoder


def runs(labels, lengths):
    return Runs.of(np.repeat(labels, lengths))


def best_path(chains, scores):
    """The textbook's Viterbi, on a dense matrix of all states."""
    states, lasts = len(chains.staying), chains.firsts[1:] - 1
    within, between = np.diag(chains.staying), np.zeros((states, states))
    for state in set(range(states)) - set(lasts):
        within[state, state + 1] = 1 - chains.staying[state]
    between[np.ix_(lasts, chains.firsts[:-1])] = (1 - chains.staying[lasts, None]) * chains.transitions
    best, paths = np.ones(states), [[] for _ in range(states)]
    for score in scores:
        moves = best[:, None] * np.maximum(within, between)
        paths = [[*paths[origin], state] for state, origin in enumerate(moves.argmax(axis=0))]
        best = moves.max(axis=0) * np.exp(score[chains.columns])
    return chains.labels[chains.columns[paths[best.argmax()]]]


@pytest.mark.parametrize("lag", [0, 3, 100])
def test_each_step_has_its_label_on_the_best_path_a_lag_later(lag):
    random = np.random.default_rng(lag)
    timeline = runs(random.choice([0, 1, 2, BACKGROUND], 40), random.integers(2, 9, 40))
    chains = Chains.fit([timeline], 3, in_order=True)
    scores = 3 * random.normal(size=(30, len(chains.labels)))
    decoder = Decoder(chains, lag)
    pushed = [decoder.push(scores[part]) for part in np.split(np.arange(30), [1, 1, 2, 17])]
    expected = [best_path(chains, scores[: t + lag + 1])[t] for t in range(30)]
    assert np.concatenate([*pushed, decoder.finish()]).tolist() == expected
    assert len(set(expected)) > 2


def test_a_chain_lasts_as_long_as_its_class_and_chances_add_up():
    chains = Chains.fit([runs([0, 1, BACKGROUND] * 2 + [0], [20, 2, 9, 30, 4, 9, 40])], 2, in_order=True)
    durations = np.add.reduceat(1 / (1 - chains.staying), chains.firsts[:-1])
    assert durations[:2] == pytest.approx([30, 3])
    assert chains.transitions.sum(axis=1) == pytest.approx(1)


def test_what_came_before_a_pause_decides_what_follows_it():
    chains = Chains.fit([runs([0, BACKGROUND, 1, BACKGROUND, 2, BACKGROUND] * 9, 2)], 3, in_order=True)
    for first, second in ((0, 1), (1, 2)):
        shown = np.repeat([[first] * 2, [BACKGROUND] * 2, [1, 2]], 2, axis=0)  # the last could be either
        scores = np.where([np.isin(chains.labels, each) for each in shown], 0, -20)
        decoder = Decoder(chains, lag=10)
        decoder.push(scores)
        assert decoder.finish().tolist() == [first] * 2 + [BACKGROUND] * 2 + [second] * 2


def test_a_segments_thirds_are_its_phases_and_ignored_steps_have_none():
    timeline = runs([0, IGNORED, 1, BACKGROUND], [6, 2, 1, 2])
    targets = Chains.fit([timeline], 2, in_order=True).targets(timeline)
    assert targets.tolist() == [0, 0, 1, 1, 2, 2, IGNORED, IGNORED, 3, 4, 4]
