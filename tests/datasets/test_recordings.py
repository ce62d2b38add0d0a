from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.datasets.annotations import Clip, Span
from ocp_mmaction.datasets.recordings import IGNORED, Recording, Segment, require_within
from ocp_mmaction.errors import InputError

NONE = 9  # the background


def recording(segments, steps=10, step=1.0, unlabelled=NONE):
    segments = tuple(sorted(Segment(*each) for each in segments))
    return Recording(Path("a"), "a", (), step * np.arange(steps + 1), "seconds", segments, NONE, unlabelled)


def test_the_shorter_of_overlapping_segments_has_the_time():
    found = recording([(2, 8, 0), (4, 5, 1), (0, 10, NONE)])
    assert found.timeline == ((0, 2, NONE), (2, 4, 0), (4, 5, 1), (5, 8, 0), (8, 10, NONE))
    assert found.labels.tolist() == [9, 9, 0, 0, 1, 0, 0, 0, 9, 9]


def test_ignoring_unlabelled_time_keeps_the_stretches_that_are_marked_as_empty():
    found = recording([(2, 4, 0), (4, 6, NONE)], unlabelled=IGNORED)
    assert found.labels.tolist() == [-1, -1, 0, 0, 9, 9, -1, -1, -1, -1]


def test_gaps_that_are_only_rounding_are_no_background():
    found = recording([(0.03, 0.9, 0), (1.0, 2.0, 0), (2.5, 2.96, 1)], steps=90, step=1 / 30)
    expected = [(0, 0.95, 0), (0.95, 2, 0), (2, 2.5, NONE), (2.5, 3, 1)]
    np.testing.assert_allclose(found.timeline, expected)


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.integers(1, 10)), min_size=1, max_size=5, unique_by=lambda s: s[1]
    )
)
def test_each_step_has_the_label_of_the_shortest_segment_over_it(drawn):
    segments = [(2 * start, 2 * (start + length), label) for label, (start, length) in enumerate(drawn)]
    over = [[(end - start, label) for start, end, label in segments if start <= t < end] for t in range(40)]
    assert recording(segments, steps=40).labels.tolist() == [min(each, default=(0, NONE))[1] for each in over]


@pytest.mark.parametrize(
    ("span", "fits"),
    [
        ((1, 3.45), True),
        ((1, 4), True),
        ((1, np.inf), True),
        ((1, 3.9), False),
        ((1, 5), False),
        ((3.4, 3.45), False),
    ],
)
def test_a_segment_may_pass_the_end_by_rounding_only(span, fits):
    arguments = (
        [Clip(Path("a.mp4"), (0,), "a", Span(*span), "list.csv, line 7")],
        {Path("a.mp4"): 3.4},
        "seconds",
    )
    if fits:
        require_within(*arguments)
    else:
        with pytest.raises(InputError, match=r"line 7: .* past the end of a\.mp4, which lasts 3\.4 seconds"):
            require_within(*arguments)
