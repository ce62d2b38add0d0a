from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.workflows.timeline import Joiner, Judge, Moments, Stretch, Timeline


def join(edges, scores, given, cuts=(), judge=None):
    joiner, stretches = Joiner("ab", judge or Judge()), []
    for first, stop in pairwise([0, *sorted(cuts), len(scores)]):
        stretches += joiner.push(Moments(edges[first : stop + 1], scores[first:stop], given[first:stop]))
    return stretches + joiner.finish()


def test_neighbours_with_one_answer_merge_and_doubtful_ones_get_no_label():
    scores = np.array([[0.9, 0.1], [0.8, 0.2], [0.6, 0.4], [0.3, 0.7], [0.25, 0.75]])
    assert join(np.array([0, 2, 3, 4, 5, 7.0]), scores, scores >= 0.75) == [
        Stretch(0, 3, "a", pytest.approx(0.85)),
        Stretch(3, 5, None, pytest.approx(0.65)),
        Stretch(5, 7, "b", 0.75),
    ]


def test_labels_that_occur_together_each_get_their_own_stretches():
    scores = np.array([[0.9, 0.1], [0.9, 0.6], [0.2, 0.8], [0.1, 0.3], [0.7, 0.1]])
    stretches = join(np.arange(6.0), scores, scores >= 0.5)
    assert stretches == [
        Stretch(0, 2, "a", pytest.approx(0.9)),
        Stretch(1, 3, "b", pytest.approx(0.7)),
        Stretch(3, 4, None, 0.3),
        Stretch(4, 5, "a", 0.7),
    ]
    assert Timeline("abc", stretches, np.arange(6.0), scores).totals == dict(a=(2, 3), b=(1, 2), c=(0, 0))


def test_a_label_that_is_refused_joins_the_unlabelled_time_around_it():
    class Strict(Judge):
        def keeps(self, confidence):
            return confidence > 0.8

    scores = np.array([[0.4, 0.1], [0.7, 0.3], [0.4, 0.6], [0.1, 0.3], [0.9, 0.1]])
    assert join(np.arange(6.0), scores, scores >= 0.5, judge=Strict()) == [
        Stretch(0, 4, None, pytest.approx(0.5)),
        Stretch(4, 5, "a", 0.9),
    ]


def test_a_stretch_is_given_with_the_first_moment_after_it():
    joiner, scores = Joiner("ab", Judge()), np.eye(2)[[0, 0, 1]]
    rows = [Moments(np.array([n, n + 1.0]), scores[n : n + 1], scores[n : n + 1] > 0) for n in range(3)]
    assert [joiner.push(each) for each in rows] == [[], [], [Stretch(0, 2, "a", 1)]]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30), st.data())
def test_stretches_give_back_their_moments_however_those_were_pushed(quarters, data):
    scores, edges = np.array(quarters) / 4, np.arange(len(quarters) + 1.0)
    cuts = data.draw(st.lists(st.integers(0, len(scores))))
    stretches = join(edges, scores, scores > 0.5, cuts)
    assert stretches == join(edges, scores, scores > 0.5)
    painted = np.zeros((len(scores), 3), int)
    for each in stretches:
        painted[int(each.start) : int(each.end), ["a", "b", None].index(each.label)] += 1
    np.testing.assert_array_equal(painted, np.column_stack([scores > 0.5, (scores <= 0.5).all(axis=1)]))
