import pytest

from ocp_mmaction.datasets.annotations import read_split
from ocp_mmaction.errors import InputError


@pytest.fixture(autouse=True)
def benchmarks(touch, write):
    touch("Walk/a.avi", "Walk/b.avi", "Dive/c.avi", "climb/#1;-).avi", "climb/e.avi", "climb_stairs/f.avi")
    write("1 Walk\r\n2 Absent\r\n3 Dive\r\n", "classInd.txt")
    write("Walk/a.avi 1\r\nDive/c.avi 3\r\n", "trainlist02.txt")
    write("Walk/b.avi\r\n", "testlist02.txt")
    write("f.avi 1 \n", "climb_stairs_test_split2.txt")
    write("#1;-).avi 1 \nunused.avi 0 \ne.avi 2 \n", "climb_test_split2.txt")
    write("junk", "._climb_test_split2.txt")


def test_ucf101_keeps_every_class_in_the_official_order(tmp_path, named):
    train, test = read_split("ucf101", tmp_path, tmp_path, 2)
    assert train.classes == test.classes == ("Walk", "Absent", "Dive")
    assert (named(train), named(test)) == (
        {"Walk/a.avi": "Walk", "Dive/c.avi": "Dive"},
        {"Walk/b.avi": "Walk"},
    )


def test_hmdb51_sorts_its_classes_and_skips_unused_clips(tmp_path, named):
    train, test = read_split("hmdb51", tmp_path, tmp_path, 2)
    assert train.classes == test.classes == ("climb", "climb_stairs")
    assert named(train) == {"climb/#1;-).avi": "climb", "climb_stairs/f.avi": "climb_stairs"}
    assert named(test) == {"climb/e.avi": "climb"}


@pytest.mark.parametrize(
    ("layout", "name", "text", "cause"),
    [
        ("ucf101", "trainlist02.txt", "Walk/a.avi 1\nDive/c.avi 4\n", "line 2: the label 4 is out of range"),
        ("ucf101", "testlist02.txt", "Walk/b.avi\nWalk/gone.avi\n", "line 2: Walk/gone.avi"),
        ("ucf101", "classInd.txt", "1 Walk\n1 Dive\n", "line 2"),
        ("hmdb51", "climb_test_split2.txt", "e.avi 3\n", "line 1"),
        ("hmdb51", "climb_test_split2.txt", "e.avi 1\ngone.avi 2\n", "line 2: climb/gone.avi"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, write, layout, name, text, cause):
    write(text, name)
    with pytest.raises(InputError, match=f"{name}, {cause}"):
        read_split(layout, tmp_path, tmp_path, 2)


@pytest.mark.parametrize(
    ("layout", "missing"), [("ucf101", "trainlist03.txt"), ("hmdb51", "_test_split3.txt")]
)
def test_a_missing_split_names_its_files(tmp_path, layout, missing):
    with pytest.raises(InputError, match=missing):
        read_split(layout, tmp_path, tmp_path, 3)


def test_a_class_without_a_file_for_this_split_does_not_shift_the_others(tmp_path, write):
    write("a.avi 1\n", "catch_test_split1.txt")
    with pytest.raises(InputError, match=r"catch_test_split2\.txt"):
        read_split("hmdb51", tmp_path, tmp_path, 2)


@pytest.mark.parametrize(
    ("name", "layout", "sizes"),
    [("ucf101", "ucf101", (9537, 3783, 101)), ("hmdb51", "hmdb51", (3570, 1530, 51))],
)
def test_the_official_lists_have_their_published_sizes(real_data, tmp_path, touch, name, layout, sizes):
    lists = real_data / "data" / "official-splits" / name
    for path in lists.glob("*1.txt"):
        folder = path.name.removesuffix("_test_split1.txt") if layout == "hmdb51" else "."
        touch(*(f"{folder}/{line.split()[0]}" for line in path.read_text().splitlines()))
    train, test = read_split(layout, tmp_path, lists, 1)
    assert (len(train.clips), len(test.clips), len(train.classes)) == sizes
    for clip in train.clips + test.clips:
        assert clip.path.parent.name == train.classes[clip.label] and clip.group != str(clip.path)
