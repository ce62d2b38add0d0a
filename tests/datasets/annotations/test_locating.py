import os

import pytest

from ocp_mmaction.datasets.annotations import read_set, read_sides
from ocp_mmaction.errors import InputError

LABELS = {"1.avi": "hop", "2.avi": "wave"}
TEXT = "video_name,tag\n1.avi,hop\n2.avi,wave\n"


@pytest.mark.parametrize("lists", [".", "annotations"])
@pytest.mark.parametrize(
    "layout", ["{side}", "videos/{side}", "{side}_videos/{label}", "data/{side}/{label}"]
)
def test_each_list_finds_its_own_clips_among_namesakes(tmp_path, touch, write, named, lists, layout):
    places = {
        side: {f"{layout.format(side=side, label=label)}/{name}": label for name, label in LABELS.items()}
        for side in ("train", "test")
    }
    touch(*places["train"], *places["test"], f"{lists}/train.csv")
    sides = read_sides(write(TEXT, f"{lists}/train.csv"), write(TEXT, f"{lists}/test.csv"))
    assert dict(train=named(sides.train), test=named(sides.test)) == places


def test_the_label_tells_namesakes_in_class_folders_apart(touch, write, named):
    touch("hop/1.avi", "wave/1.avi")
    assert named(read_set(write("1.avi hop\n1.avi wave\n"))) == {"hop/1.avi": "hop", "wave/1.avi": "wave"}


def test_the_source_tells_namesakes_in_peoples_folders_apart(touch, write, named):
    touch("anna/1.avi", "bob/1.avi")
    found = read_set(write("subject,file,label\nAnna,1.avi,hop\nBob,1.avi,wave\n"))
    assert named(found) == {"anna/1.avi": "hop", "bob/1.avi": "wave"}


def test_a_test_clip_does_not_stand_in_for_a_missing_training_clip(touch, write):
    touch("train/1.avi", "test/1.avi", "test/2.avi")
    with pytest.raises(InputError, match=r"(?s)1 of 2 listed clips is missing.*line 3: 2\.avi"):
        read_set(write(TEXT, "train.csv"))


def test_a_missing_clip_is_not_sought_elsewhere_when_the_others_are_in_place(touch, write):
    touch("1.avi", "old/2.avi")
    with pytest.raises(InputError, match="1 of 2 listed clips is missing"):
        read_set(write(TEXT))


def test_two_folders_that_fit_are_both_named(tmp_path, touch, write, named):
    touch("rgb/1.avi", "rgb/2.avi", "depth/1.avi", "depth/2.avi")
    with pytest.raises(InputError, match=r"line 2: '1.avi' could be depth/1.avi or rgb/1.avi.*--root"):
        read_set(write(TEXT))
    assert named(read_set(write(TEXT), root=tmp_path / "rgb")) == {"rgb/1.avi": "hop", "rgb/2.avi": "wave"}


def test_row_numbers_are_not_taken_for_numbered_clips(touch, write, stated):
    touch("0.npy", "1.npy", "2.npy")
    found = read_set(write(",id,label\n0,2,hop\n1,0,wave\n2,1,wave\n"))
    assert stated(found) == {"2": "hop", "0": "wave", "1": "wave"}


def test_the_disk_is_asked_in_proportion_to_the_list(tmp_path, touch, write, monkeypatch):
    calls = []
    stat = os.stat
    monkeypatch.setattr(os, "stat", lambda *args, **kwargs: calls.append(args) or stat(*args, **kwargs))

    def asked(count):
        touch(*(f"{count}/videos/k{n // 5}/c{n}.mp4" for n in range(count)))
        source = write("".join(f"c{n}.mp4,k{n // 5}\n" for n in range(count)), f"{count}/list.csv")
        calls.clear()
        assert len(read_sides(source).train.clips) == count
        return len(calls)

    assert asked(800) < 5 * asked(200)


@pytest.mark.parametrize("start", ["C:\\Users\\anna\\data\\", "/content/My Drive/data/", "../input/signs/"])
@pytest.mark.parametrize(("folder", "root"), [("", None), ("data/", None), ("far/away/", "far/away")])
def test_paths_from_another_machine_are_found_by_their_ends(
    tmp_path, touch, write, named, start, folder, root
):
    touch(f"{folder}hop/1.mp4", f"{folder}wave/1.mp4")
    source = write(f"path,label\n{start}hop/1.mp4,a\n{start}wave/1.mp4,b\n")
    found = read_set(source, root=root and tmp_path / root)
    assert named(found) == {f"{folder}hop/1.mp4": "a", f"{folder}wave/1.mp4": "b"}


def test_a_shorter_end_of_a_path_does_not_stand_in_for_a_missing_clip(touch, write):
    touch("hop/1.mp4", "hop/2.mp4", "3.mp4")
    with pytest.raises(InputError, match="1 of 3 listed clips is missing"):
        read_set(write("".join(f"/gone/hop/{n}.mp4 0\n" for n in (1, 2, 3))))


def test_numbers_whose_zeros_a_spreadsheet_dropped_find_their_clips(touch, write, named):
    touch("00042.mp4", "00420.mp4")
    assert named(read_set(write("id,label\n42,hop\n420,wave\n"))) == {"00042.mp4": "hop", "00420.mp4": "wave"}


def test_row_numbers_do_not_stand_in_for_paths_from_elsewhere(touch, write, named):
    touch("1.mp4", "2.mp4")
    found = read_set(write("id,video,label\n1,/upload/2.mp4,hop\n2,/upload/1.mp4,wave\n"))
    assert named(found) == {"2.mp4": "hop", "1.mp4": "wave"}
