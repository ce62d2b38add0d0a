from pathlib import Path

import pytest

from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories import read_boxes
from ocp_mmaction.trajectories.boxes import BoxFile, find_box_file, refuse_shared_boxes


@pytest.mark.parametrize(
    ("video", "present", "expected"),
    [
        ("train/wave/a.1.avi", ["a.1.bb", "run/a.1.bb", "wave/a.bb"], "a.1.bb"),
        ("train/wave/a.avi", ["a.bb", "wave/a.bb"], "wave/a.bb"),
        ("train/wave/a.avi", ["a.bb", "wave/a.bb", "train/wave/a.bb"], "train/wave/a.bb"),
        ("train/wave/../a.avi", ["wave/a.bb", "train/a.bb"], "train/a.bb"),
        ("train/wave/a.avi", ["run/a.bb"], "a.bb"),
        ("frames.1", ["frames.bb", "frames.1.bb"], "frames.1.bb"),
        ("frames.1", ["frames.bb"], "frames.bb"),
    ],
)
def test_the_file_that_repeats_most_of_the_videos_path_is_taken(tmp_path, video, present, expected):
    (tmp_path / "frames.1").mkdir()
    for path in (tmp_path / "boxes" / name for name in present):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert find_box_file(tmp_path / video, tmp_path / "boxes") == tmp_path / "boxes" / expected


def test_a_file_serves_one_video_and_its_copies(tmp_path):
    (boxes := tmp_path / "any.bb").touch()
    found = {video: find_box_file(video, boxes) for video in (Path("x/a.avi"), Path("y/a.avi"))}
    refuse_shared_boxes(found, lambda video: video.name)
    with pytest.raises(InputError, match=r"any\.bb would serve both x/a\.avi and y/a\.avi"):
        refuse_shared_boxes(found)


def test_boxes_are_scaled_along_each_axis_and_must_reach_the_frame(tmp_path):
    (tmp_path / "a.bb").write_text("0\n1 10 20 30 40 1\n")
    source = BoxFile(tmp_path / "a.bb")
    assert source.scaled(1, (0.5, 2)).tolist() == [[5, 40, 15, 80]]
    with pytest.raises(InputError, match=r"a\.bb ends before frame 2"):
        source.scaled(2, (1, 1))


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2 30.5 40 0.9 5 6 7 8 -1\n1\n2 0 0 9 9 1\n",
        "\ufeffframe x1 y1 x2 y2\r\n1\t1\t2\t30.5\t40\t.9\t5\t6\t7\t8\t1\r\n\r\n2\t\t\r\n3.0 0 0 9e0 9 1",
        "0,1,2,30.5,40,0.9,5,6,7,8,1\r1,,,,,\r2, 0, 0, 9, 9, 1\r",
        '"0";"1";"2";"30.5";"40";"1";"5";"6";"7";"8";"1"\n"1";\n;;\n"2";0;0;9;9;1\n',
    ],
)
def test_boxes_go_to_frames_by_line(tmp_path, text):
    (tmp_path / "a.bb").write_bytes(text.encode())
    found = [boxes.tolist() for boxes in read_boxes(tmp_path / "a.bb")]
    assert found == [[[1, 2, 30.5, 40], [5, 6, 7, 8]], [], [[0, 0, 9, 9]]]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_boxes_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.bb").write_text("Vid\u00e9o 1\n0 1 2 3 4 1\n", encoding=encoding)
    assert [boxes.tolist() for boxes in read_boxes(tmp_path / "a.bb")] == [[[1, 2, 3, 4]]]


@pytest.mark.parametrize(
    "line",
    [
        "0 1 2 3 4 1",
        "2",
        "1 1 2 3 4",
        "1;1,5;2;3;4;1",
        "1,000 2 3 4 1",
        "1 1,5 2 3 4 1",
        "1 nan 2 3 4 1",
        "1 50 50 9 9 1",
    ],
)
def test_an_ambiguous_line_of_boxes_is_named(tmp_path, line):
    (tmp_path / "a.bb").write_text(f"0\n{line}\n")
    with pytest.raises(InputError, match=r"a\.bb, line 2"):
        read_boxes(tmp_path / "a.bb")
