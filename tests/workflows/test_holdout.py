from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.datasets.annotations import Clip, LabelledSet
from ocp_mmaction.errors import InputError
from ocp_mmaction.workflows.holdout import hold_out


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
        InputError, match=r"a: clips 2, sources 1\s+b: clips 2, sources 1\s+c: clips 4, sources 4"
    ):
        split(rows)
