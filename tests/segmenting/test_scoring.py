from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_mmaction.segmenting import BACKGROUND, IGNORED, Runs
from ocp_mmaction.segmenting.scoring import edit_score, ratios

A, B, C = range(3)


def timeline(*runs):
    """From each run's label and end."""
    labels, ends = zip(*runs, strict=True)
    return Runs(np.array([0, *ends], float), np.array(labels))


def figures(truth, predicted):
    return {name: top / bottom for name, (top, bottom) in ratios(truth, predicted).items()}


def test_a_case_worked_by_hand():
    """The one in docs/recordings.md."""
    truth = timeline((A, 10), (B, 20), (BACKGROUND, 30), (C, 40))
    predicted = timeline((A, 16), (B, 20), (BACKGROUND, 24), (A, 26), (BACKGROUND, 38), (C, 40))
    # A overlaps by 10/16, B by 4/10 and C by 2/10. The second A is false: 3 true and 4 found segments.
    assert figures(truth, predicted) == pytest.approx(
        dict(
            frame_accuracy=(10 + 4 + 2) / 30,
            frame_accuracy_with_background=(10 + 4 + 8 + 2) / 40,
            edit=1 - 1 / 4,
            f1_10=6 / 7,
            f1_25=4 / 7,
            f1_50=2 / 7,
        )
    )


def test_a_segment_that_is_found_twice_counts_once():
    scores = figures(timeline((A, 10)), timeline((A, 4), (BACKGROUND, 5), (A, 10)))
    assert (scores["f1_25"], scores["edit"]) == pytest.approx((2 / 3, 1 / 2))


def test_an_overlap_of_exactly_half_is_a_hit_whatever_the_rounding():
    truth = timeline((BACKGROUND, 0.1), (A, 0.7), (BACKGROUND, 1))
    assert figures(truth, timeline((BACKGROUND, 0.4), (A, 0.7), (BACKGROUND, 1)))["f1_50"] == 1


def test_ignored_time_is_not_scored_but_parts_two_segments():
    truth = timeline((A, 2), (IGNORED, 20), (A, 22), (B, 25))
    predicted = timeline((A, 5), (C, 9), (A, 22), (B, 25))
    assert set(figures(truth, predicted).values()) == {1}
    assert ratios(truth, predicted)["f1_50"] == (6, 6)


def test_a_recording_in_which_nothing_happens_counts_only_its_false_alarms():
    scores = ratios(timeline((BACKGROUND, 9)), timeline((BACKGROUND, 3), (A, 4), (BACKGROUND, 9)))
    assert (scores["frame_accuracy"], scores["f1_10"], scores["edit"]) == ((0, 0), (0, 1), (0, 1))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(*[st.lists(st.integers(0, 2), max_size=7)] * 2)
def test_the_edit_score_is_levenshteins(true, found):
    @cache
    def distance(i, j):
        if not (i and j):
            return i + j
        replacing = distance(i - 1, j - 1) + (0 if true[i - 1] == found[j - 1] else 1)
        return min(replacing, distance(i - 1, j) + 1, distance(i, j - 1) + 1)

    expected = 1 - distance(len(true), len(found)) / max(len(true), len(found), 1)
    assert edit_score(np.array(true), np.array(found)) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(*[st.sampled_from([A, B, BACKGROUND])] * 2, st.integers(1, 4)), min_size=1))
def test_f1_is_that_of_matching_sets_of_frames(runs):
    true, given, lengths = map(np.array, zip(*runs, strict=True))
    true, given = true.repeat(lengths), given.repeat(lengths)

    def segments(labels):
        parts = np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1)
        return [(labels[part[0]], set(part)) for part in parts if labels[part[0]] != BACKGROUND]

    hit = set()
    for label, frames in segments(given):
        shares = [len(frames & own) / len(frames | own) if label == its else 0 for its, own in segments(true)]
        if max(shares, default=0) >= 0.25:
            hit.add(np.argmax(shares))
    count = len(segments(true)) + len(segments(given))
    assert ratios(Runs.of(true), Runs.of(given))["f1_25"] == (2 * len(hit), count)
