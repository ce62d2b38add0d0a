from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold

from ocp_mmaction.datasets.annotations import Clip, LabelledSet, Span
from ocp_mmaction.datasets.splits import fold_numbers, hold_out, split_fold
from ocp_mmaction.errors import InputError


def split(rows, seed=0):
    """Each row is a clip's label, group and bytes."""
    clips = [Clip(Path(str(number)), (label,), str(group)) for number, (label, group, _) in enumerate(rows)]
    digests = {clip.path: str(row[2]) for clip, row in zip(clips, rows, strict=True)}
    sides = hold_out(LabelledSet(tuple(clips), ("a", "b", "c")), digests, seed)
    return [[rows[int(clip.path.name)] for clip in side.clips] for side in sides]


def lone_clips(*sizes):
    labels = [label for label, size in enumerate(sizes) for _ in range(size)]
    return [(label, f"lone{number}", f"lone{number}") for number, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("sizes", "held"), [((200, 10, 2), (40, 2, 1)), ((2, 2, 3), (1, 1, 1)), ((5, 1, 5), (1, 0, 1))]
)
def test_a_fifth_of_each_class_is_held_out_but_never_its_last_clip(sizes, held):
    counts = Counter(row[0] for row in split(lone_clips(*sizes))[1])
    assert tuple(counts[label] for label in range(3)) == held


def test_the_split_follows_the_seed_and_not_the_order():
    rows = lone_clips(20, 20, 20)
    assert set(split(rows)[1]) == set(split(rows[::-1])[1]) != set(split(rows, seed=1)[1])


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 15), st.integers(0, 40)), min_size=10),
    st.integers(0),
)
def test_sources_and_copies_stay_on_one_side_and_every_class_is_trained_and_tested(tangled, seed):
    rows = tangled + lone_clips(2, 2, 2)
    train, test = split(rows, seed)
    assert Counter(train + test) == Counter(rows)
    for column in (1, 2):
        assert not {row[column] for row in train} & {row[column] for row in test}
    assert {row[0] for row in train} == {row[0] for row in test} == {0, 1, 2}


def test_two_people_who_each_do_everything_go_one_to_a_side():
    rows = [(label, number % 2, f"{label}{number}") for label in range(3) for number in range(12)]
    assert list(map(len, split(rows))) == [18, 18]


def test_too_few_sources_are_counted_for_each_class():
    rows = [(0, "one", 1), (0, "one", 2), (1, "x", "same"), (1, "y", "same"), *lone_clips(0, 0, 4)]
    with pytest.raises(
        InputError, match=r"a: 2 clips from 1 source\s+b: 2 clips from 1 source\s+c: 4 clips from 4 sources"
    ):
        split(rows)


def labelled(labels, groups):
    rows = enumerate(zip(labels, groups, strict=True))
    return LabelledSet(
        tuple(Clip(Path(str(n)), own, str(group)) for n, (own, group) in rows), ("a", "b", "c")
    )


def test_a_class_that_is_never_a_clips_first_label_is_on_both_sides():
    labels = [(0,)] * 40 + [(1,)] * 40 + [(0, 2)] * 2 + [()] * 5
    clips = labelled(labels, range(len(labels)))
    for seed in range(5):
        held = hold_out(clips, {clip.path: clip.group for clip in clips.clips}, seed)[1]
        for side in (held, split_fold(clips, 1, 2, seed)[1]):
            counts = Counter(clip.labels for clip in side.clips)
            assert counts[0, 2] == 1 and counts[()] > 0


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(-5, 20))), st.integers(2, 9), st.integers(0))
def test_a_group_lies_in_one_fold_and_no_fold_is_empty_while_groups_last(rows, folds, seed):
    labels, groups = np.array(rows, int).reshape(-1, 2).T
    numbers = fold_numbers(labels, groups, folds, seed)
    assert len(set(zip(groups, numbers, strict=True))) == len(set(groups))
    assert set(numbers) == set(range(min(folds, len(set(groups)))))


@given(st.lists(st.integers(0, 3), min_size=1), st.integers(2, 6))
def test_lone_clips_of_a_class_are_dealt_to_within_one(labels, folds):
    labels = np.array(labels)
    numbers = fold_numbers(labels, np.arange(len(labels)), folds)
    for label in set(labels):
        assert np.ptp(np.bincount(numbers[labels == label], minlength=folds)) <= 1


def test_folds_are_as_even_as_scikit_learns():
    rng = np.random.default_rng(0)
    labels, groups = rng.choice(4, 600, p=[0.6, 0.25, 0.1, 0.05]), rng.geometric(0.03, 600)
    theirs = np.zeros(600, int)
    for fold, (_, rows) in enumerate(StratifiedGroupKFold(5).split(labels, labels, groups)):
        theirs[rows] = fold

    def unevenness(numbers):
        return np.mean([np.bincount(numbers[labels == c]).std() / (labels == c).sum() for c in range(4)])

    assert unevenness(fold_numbers(labels, groups, 5)) <= 1.1 * unevenness(theirs)


def test_folds_follow_the_seed():
    first, again, other = (fold_numbers(np.arange(40) % 2, np.arange(40), 4, seed) for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()


def test_as_many_folds_as_subjects_leave_out_one_at_a_time_and_more_are_refused():
    subjects = [subject for subject in range(8) for _ in range(1 + subject**2)]
    clips = labelled([(number % 3,) for number in range(len(subjects))], subjects)
    held = [{clip.group for clip in split_fold(clips, fold, 8)[1].clips} for fold in range(1, 9)]
    assert sorted(map(sorted, held)) == [[str(subject)] for subject in range(8)]
    with pytest.raises(InputError, match="9 folds need 9 sources, but the set has 148 clips from 8"):
        split_fold(clips, 1, 9)


def test_too_few_sources_of_segments_are_counted_as_segments():
    clips = tuple(Clip(Path("a.mp4"), (n % 2,), "anna", Span(n, n + 1)) for n in range(3))
    segments = LabelledSet(clips, ("a", "b"), unit="seconds")
    with pytest.raises(InputError, match=r"has 3 segments of 1 recording from 1 source\."):
        split_fold(segments, 1, 8)
    with pytest.raises(InputError, match=r"a: 2 segments from 1 source\s+b: 1 segment from"):
        hold_out(segments, {Path("a.mp4"): "bytes"}, 0)
