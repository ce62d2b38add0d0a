import numpy as np
import pytest

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.video import write_video

SPANS = [(0.0, 1.0), (1.0, 3.0)]  # seconds
FPS = 10


@pytest.fixture
def listed(tmp_path, table):
    """A list of two files of one recording, which have these lengths in seconds."""

    def save(suffix, lengths, unit=1, spans=SPANS):
        rows = []
        for n, (length, (start, end)) in enumerate(zip(lengths, spans, strict=True)):
            path = tmp_path / f"cam{n}{suffix}"
            if suffix == ".npy":
                np.save(path, np.ones((FPS * length, 4)))
            else:
                write_video(path, np.zeros((FPS * length, 32, 32, 3), np.uint8), FPS)
            rows.append((path.name, f"move{n}", "day1", unit * start, unit * end))
        return table("path,label,recording,start,end", rows)

    return save


@pytest.mark.parametrize("unit", [1, FPS, 1000], ids=["seconds", "frames", "milliseconds"])
@pytest.mark.parametrize("suffix", [".mp4", ".npy"])
def test_files_are_taken_as_cut_only_if_they_are_as_long_as_their_times(listed, suffix, unit):
    assert [clip.span for clip in read_set(listed(suffix, [1, 2], unit)).clips] == [None, None]
    assert read_set(listed(suffix, [3, 3], unit), fps=FPS).clips[1].span == (unit, 3 * unit)


def test_two_cameras_with_the_same_times_are_not_taken_for_cuts(listed):
    assert read_set(listed(".npy", [3, 3], spans=[(1, 2), (1, 2)]), fps=FPS).clips[0].span == (1, 2)


@pytest.mark.parametrize(("length", "span"), [(2, None), (9, (5, 7))], ids=["cut", "uncut"])
def test_kinetics_videos_that_are_named_by_id_alone_are_told_by_their_length(tmp_path, table, length, span):
    for name in ("-aB_1", "cD2"):
        write_video(tmp_path / f"{name}.mp4", np.zeros((FPS * length, 32, 32, 3), np.uint8), FPS)
    rows = [("hop", "-aB_1", 5, 7), ("wave", "cD2", 0, 2)]
    assert read_set(table("label,youtube_id,time_start,time_end", rows)).clips[0].span == span


def test_a_name_that_ends_in_one_rows_times_by_chance_makes_no_cuts(table):
    rows = [("cage_1_2.mp4", 1, 2, "hop"), ("cage_1_2.mp4", 4, 6, "hop"), ("cage_1_3.mp4", 2, 5, "sit")]
    assert [clip.span for clip in read_set(table("file,start,end,label", rows)).clips] == [
        (1, 2),
        (4, 6),
        (2, 5),
    ]
