import pytest

from ocp_mmaction.datasets.annotations import read_set, read_sides
from ocp_mmaction.errors import InputError


@pytest.fixture
def listing(touch, write):
    def make(labels, name="train"):
        touch(*(f"{name}{index}.mp4" for index in range(len(labels))))
        return write("".join(f"{name}{i}.mp4 {label}\n" for i, label in enumerate(labels)), f"{name}.txt")

    return make


def labels_of(found):
    return [clip.label for clip in found.clips]


@pytest.mark.parametrize(
    ("train", "test", "options", "classes", "expected"),
    [
        ("012", "12", {}, "012", [1, 2]),
        ("123", "23", {}, "123", [1, 2]),
        ("379", "9", {}, "379", [2]),
        ("cab", "bc", {}, "abc", [1, 2]),
        ("123", "12", {"num_classes": 3}, "123", [0, 1]),
        ("12", "23", {"num_classes": 3}, "123", [1, 2]),
        ("12", "02", {"num_classes": 3}, "012", [0, 2]),
        ("12", "12", {"num_classes": 3}, "012", [1, 2]),
        ("123", "12", {"classes": "xyz"}, "xyz", [0, 1]),
        ("012", "12", {"classes": "xyz"}, "xyz", [1, 2]),
    ],
)
def test_a_test_list_that_lacks_a_class_is_not_shifted(listing, train, test, options, classes, expected):
    sides = read_sides(listing(train), listing(test, "test"), **options)
    assert sides.train.classes == sides.test.classes == tuple(classes)
    assert labels_of(sides.test) == expected


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ("02", {}, [0, 2]),
        ("13", {"num_classes": 3}, [0, 2]),
        ("12", {"classes": "123"}, [0, 1]),
        ("12", {"classes": range(3)}, [1, 2]),
        ("13", {"classes": "xyz"}, [0, 2]),
        (["RUN.", "\uff53it"], {"classes": ["run", "hop", "sit"]}, [0, 2]),
        ("aA", {}, [1, 0]),
    ],
)
def test_a_list_on_its_own_keeps_the_models_labels(listing, labels, options, expected):
    assert labels_of(read_set(listing(labels), **options)) == expected


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        ("013", {"num_classes": 3}, "line 3: the label 3 is out of range"),
        ("137", {"classes": "xyz"}, "line 3: the label 7 is out of range"),
        ([0, 10**12], {}, "line 2: the label 1000000000000 is out of range"),
        ("12", {"num_classes": 3}, "from 0 or from 1"),
        ("12", {"classes": "xyz"}, "from 0 or from 1"),
        ("01", {"classes": "123"}, "line 1: the label 0 is not among"),
        ("xq", {"classes": "xyz"}, "line 2: the label 'q' is not among"),
        ("xz", {"num_classes": 3}, "2 classes .* num_classes is 3"),
    ],
)
def test_labels_that_could_be_shifted_are_refused(listing, labels, options, cause):
    with pytest.raises(InputError, match=cause):
        read_set(listing(labels), **options)


@pytest.mark.parametrize(("train", "test"), [("012", "123"), ("123", "012"), ("ab", "ac"), ("ab", "01")])
def test_lists_that_disagree_are_refused(listing, train, test):
    with pytest.raises(InputError, match=r"test\.txt, line \d: the label .* is not among"):
        read_sides(listing(train), listing(test, "test"))


def test_numbers_take_the_names_of_their_folders(touch, write):
    touch("walk/a.avi", "run/b.avi", "run/c.avi")
    sides = read_sides(write("walk/a.avi 1\nrun/b.avi 2\n"), write("run/c.avi\n", "test.txt"))
    assert (sides.train.classes, labels_of(sides.train), labels_of(sides.test)) == (
        ("walk", "run"),
        [0, 1],
        [1],
    )


def test_numbered_folders_do_not_override_labels(touch, write):
    touch("1/a.avi", "0/b.avi")
    assert labels_of(read_set(write("1/a.avi 0\n0/b.avi 1\n"), classes=["0", "1"])) == [0, 1]


def test_a_number_with_two_names_is_refused(touch, write):
    touch("a.avi", "b.avi")
    with pytest.raises(InputError, match=r"line 3: class 0 is 'walk', but at .*line 2"):
        read_set(write("path,label,class_name\na.avi,0,run\nb.avi,0,walk\n"))
