from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_mmaction.datasets.annotations import Clip
from ocp_mmaction.datasets.sources import check_copies_agree, find_sources, sketch
from ocp_mmaction.errors import InputError


def clip(name, label=0, group=None):
    path = Path(f"/d/{name}.npy")
    return Clip(path, (label,), group or str(path))


def drawn(clips, contents):
    """Digests and sketches, where clips of one whole number are nearly alike and of one value are alike."""
    digests, sketches = {}, {}
    for each, content in zip(clips, contents, strict=True):
        values = np.random.default_rng(int(content)).normal(size=(10, 8))
        digests[each.path], sketches[each.path] = str(content), sketch(each.path, values + content % 1 / 50)
    return digests, sketches


def test_ties_of_every_kind_form_one_chain():
    clips = [
        clip("a", group="anna"),
        clip("rec1_part1", group="anna"),
        clip("rec1_part2"),
        clip("b"),
        clip("c"),
    ]
    clips += [clip(f"other{n}") for n in range(6)]
    found = find_sources(clips, *drawn(clips, [1, 2, 3, 3, 3.5, *range(4, 10)]))
    assert [each.group for each in found.clips] == ["anna"] * 5 + [each.group for each in clips[5:]]
    for words in ("11 clips come from 7 sources", "stated", "identical bytes", "names", "near-identical"):
        assert words in found.understood[0]


def test_a_stated_source_outweighs_a_guess():
    clips = [clip(f"a{n}_s{n % 3}", n % 2, f"pair{n // 2}") for n in range(12)]
    assert find_sources(clips, drawn(clips, range(12))[0], {}).clips == tuple(clips)


def test_sources_never_share_a_name():
    clips = [clip("rec1_part1"), clip("rec1_part2"), clip("x", group="Rec1")]
    groups = [each.group for each in find_sources(clips, drawn(clips, range(3))[0], {}).clips]
    assert groups == ["/d/rec1_part1.npy", "/d/rec1_part1.npy", "Rec1"]


FORMS = [
    "rec{}_part{}",
    "hop/rec{}_{}",
    "subject{}_{}",
    "s{}_t{}",
    "c{}_cam{}",
    "{} copy {}",
    "x/{}__{}",
    "({}-{})",
]
NAMES = st.builds(str.format, st.sampled_from(FORMS), st.integers(0, 5), st.integers(0, 3)) | st.text(
    "a_ .1é"
)
ROWS = st.tuples(NAMES, st.integers(0, 1), st.sampled_from([None, None, "rec1", "b"]), st.integers(0, 60))


@settings(deadline=None, max_examples=50)
@given(st.lists(ROWS, max_size=30, unique_by=lambda row: row[0]))
def test_neither_the_order_nor_a_second_run_changes_the_sources(rows):
    clips = [clip(*row[:3]) for row in rows]
    known = drawn(clips, [row[3] / 2 for row in rows])
    found = find_sources(clips, *known).clips
    assert find_sources(clips[::-1], *known).clips == found[::-1]
    assert find_sources(found, *known).clips == found


def test_one_file_in_two_classes_is_refused_by_both_names():
    clips = [clip("hop/c0"), clip("hop/same"), clip("wave/c1", 1), clip("wave/copy", 1)]
    digests = drawn(clips, [0, 0, 1, 0])[0]
    check_copies_agree(clips[:3], digests)
    with pytest.raises(InputError, match=r"hop/c0.npy and /d/wave/copy.npy are copies"):
        check_copies_agree(clips, digests)
