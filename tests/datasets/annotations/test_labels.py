import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ocp_mmaction.datasets.annotations import Clip, LabelledSet, read_set, read_sides, write_list
from ocp_mmaction.errors import InputError

LABELS = [(0,), (0, 1), (1,), (1, 2), (2,)]


def rows(cells):
    return [(f"c{n}.mp4", *(cell if isinstance(cell, tuple) else [cell])) for n, cell in enumerate(cells)]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("path,labels", ["hop", "hop;sit", "sit", "sit;wave", "wave"]),
        ("path,label", ["hop", "Hop | sit", "sit", "wave|sit|", "wave"]),
        ("", ["hop", "hop; sit", "sit", "sit|wave", "wave"]),
        ("path,action", ["hop", "hop, sit", "sit", "sit,wave", "wave"]),
        ("path,tags", ["hop", "hop sit", "sit", "sit wave", "wave"]),
        ("path,label", ['["hop"]', '["hop", "sit"]', "sit", "['sit' 'wave']", "['wave']"]),
        ("path,label", ["0", "0 1", "1", "1;2", "2"]),
        ("path,label", ["1", "1,2", "2", "2,3", "3"]),
        ("path,label", ["[0]", "[0, 1]", "[1]", "[1 2]", "[2]"]),
        ("path,label", ["[1, 0, 0]", "[1, 1, 0]", "[0, 1, 0]", "[0. 1. 1.]", "[0, 0, 1]"]),
        ("path,class_ids,classes", [(0, "a"), ("0;1", "a;b"), (1, "b"), ("1;2", "b;c"), (2, "c")]),
        ("", LABELS),
        ("", [(1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1)]),
        ("path,in,start,stop", [(1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1)]),
        ("path,dog,move,wave", [("x", "", ""), ("x", "x", ""), ("", "x", ""), ("", "x", "x"), ("", "", "x")]),
    ],
)  # fmt: skip
def test_every_way_of_writing_several_labels_gives_the_same_set(table, header, cells):
    found = read_set(table(header, rows(cells)))
    assert (found.multi_label, len(found.classes)) == (True, 3)
    assert [clip.labels for clip in found.clips] == LABELS


@pytest.mark.parametrize(("clip", "stored"), [("c{}.mp4", "c{}.mp4"), ("c{} 90", "c{}/img_00001.jpg")])
def test_mmaction2s_multi_class_lists_are_read(touch, write, clip, stored):
    touch(*map(stored.format, range(5)))
    text = "".join(f"{clip.format(n)} {' '.join(map(str, labels))}\n" for n, labels in enumerate(LABELS))
    assert [clip.labels for clip in read_set(write(text)).clips] == LABELS


def test_two_numbers_on_every_line_are_labels_only_if_that_is_known(touch, write):
    touch("a.mp4", "b.mp4")
    source = write("a.mp4 0 2\nb.mp4 1 2\n")
    with pytest.raises(InputError, match="could be any of"):
        read_set(source)
    assert [clip.labels for clip in read_set(source, multi_label=True).clips] == [(0, 2), (1, 2)]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("label", ["sit", "stand", "sit, then stand"]),
        ("labels", ["sit", "stand", "sit, then stand"]),
        ("label", ["walk, fast", "walk, slow", "run, fast", "run, slow"]),
        ("label", ["sit", "stand", "sit stand"]),
        ("labels", ["jump", "rope", "jump rope", "high jump"]),
        ("label", ["wink ;-)", "nod"]),
        ("label", ["[unclear]", "[something] falls", "nod"]),
        ("class_name", ["a", "b", "a;b"]),
    ],
)
def test_a_class_name_is_not_split(table, header, names):
    found = read_set(table(f"path,{header}", rows(names)))
    assert not found.multi_label and [found.classes[clip.label] for clip in found.clips] == names


def test_one_label_in_each_array_or_row_of_flags_is_one_label_to_a_clip(table, stated):
    for header, cells in [("path,label", ['["hop"]', '["sit"]']), ("path,hop,sit", [(1, 0), (0, 1)])]:
        found = read_set(table(header, rows(cells)))
        assert not found.multi_label and stated(found) == {"c0": "hop", "c1": "sit"}


def test_only_among_several_labels_may_a_clip_have_none_or_be_listed_again(table, stated):
    cells = [("a.mp4", "hop;sit"), ("b.mp4", ""), ("c.mp4", "hop"), ("c.mp4", "wave")]
    found = read_set(table("path,labels", cells))
    assert stated(found) == {"a": "hop+sit", "b": "", "c": "hop+wave"}
    assert "list.csv: 1 clip taken as in no class" in found.understood
    with pytest.raises(InputError, match="is labelled 'wave', but 'hop'"):
        read_set(table("path,labels", cells[2:]))


def test_all_sides_and_a_models_classes_settle_what_is_split(table, stated):
    train = table("path,label", rows(["hop", "sit"]), "one.csv")
    test = table("path,label", [("t.mp4", "hop, sit")], "two.csv")
    sides = read_sides(train, test)
    assert sides.train.multi_label and stated(sides.test) == {"t": "hop+sit"}
    assert read_set(test, classes=["hop", "sit"]).clips[0].labels == (0, 1)
    assert read_set(test, classes=["hop", "sit", "hop, sit"]).clips[0].labels == (2,)


def test_a_stray_cell_among_flags_is_named(table):
    with pytest.raises(InputError, match="line 12: '2' under the class 'sit' is not 0 or 1"):
        read_set(table("path,hop,sit", rows([(1, 0), (1, 1)] * 5 + [(0, 2)])))


@settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture],
    max_examples=60,
    derandomize=True,
    deadline=None,
)
@given(st.lists(st.text(min_size=1), min_size=3, max_size=5, unique=True), st.booleans())
@example(["a", "b", "a;b"], False)
@example(["a", "b", "a;b"], True)
@example(["train", "test", "val"], False)
@example(["Anna", "anna", "ANNA."], True)
@example(["7", "7.0", "07"], False)
@example(['["a"]', "[0, 1]", "]"], True)
@example(["c092 11.90 21.20", "N/A", "-"], True)
@example(["0", "1", "a\n[b]"], True)
def test_a_written_list_keeps_any_names_groups_and_labels(tmp_path, touch, names, several):
    touch("0.mp4", "1.mp4", "2.mp4")
    labels = [(0, 1), (), (1,)] if several else [(0,), (2,), (1,)]
    clips = [Clip(tmp_path / f"{n}.mp4", labels[n], names[n]) for n in range(3)]
    for kept in (clips, clips[:1], clips[2:]):
        labelled = LabelledSet(tuple(kept), tuple(names), several)
        write_list(tmp_path / "list.csv", labelled)
        assert read_set(tmp_path / "list.csv") == labelled


def test_minus_one_and_one_are_two_classes(table, stated):
    assert stated(read_set(table("path,label", [("a.mp4", -1), ("b.mp4", 1)]))) == {"a": "-1", "b": "1"}


def test_words_joined_in_other_ways_name_one_class(table):
    names = ["sit down", "sit_down", "Sit-Down", "sit down", "A-", "A+"]
    found = read_set(table("path,class_name", [(f"{n}.mp4", name) for n, name in enumerate(names)]))
    assert found.classes == ("A+", "A-", "sit down")
