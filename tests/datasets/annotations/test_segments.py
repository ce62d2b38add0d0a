import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.datasets.annotations import (
    Clip,
    LabelledSet,
    Span,
    read_set,
    read_sides,
    spreadsheet_text,
    write_list,
)
from ocp_mmaction.errors import InputError


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([(0, 9), (10, 29)], [(0, 1), (1, 3)]),
        ([(0, 10), (10, 30)], [(0, 1), (1, 3)]),
        ([(1, 10), (11, 30)], [(0, 1), (1, 3)]),
        ([(5, 9), (20, 20)], [(0.5, 1), (2, 2.1)]),
    ],
    ids=["inclusive", "exclusive", "from 1", "apart"],
)
def test_frames_count_as_the_table_shows(table, spans, frames, expected):
    rows = [("a.npy", *pair, label) for pair, label in zip(frames, "xy", strict=True)]
    found = read_set(table("file,start_frame,end_frame,label", rows), fps=10)
    assert [span[1:3] for span in spans(found)] == expected


def test_a_videos_frames_have_their_own_times_unless_a_rate_is_stated(tmp_path, write, spans):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=16, height=16)
        for tenths in (0, 1, 2, 10, 11, 12):  # the camera stalls
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            frame.pts, frame.time_base = tenths, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    source = write("file,first_frame,last_frame,label\na.mkv,3,4,hop\n")
    assert spans(read_set(source)) == [("a", 1, 1.2, "hop")]
    assert spans(read_set(source, label_fps=5)) == [("a", 0.6, 1, "hop")]
    assert spans(read_set(write("file,first_frame,last_frame,label,FPS\na.mkv,3,4,hop,20\n")))[0][1] == 0.15


def test_files_without_times_need_a_rate_unless_the_table_counts_their_rows(table, touch, spans):
    touch("b/1.jpg")
    steps = table("file,start_step,end_step,label", [("a.npy", 1, 4, "x"), ("a.npy", 5, 9, "y")], "steps.csv")
    assert (read_set(steps).unit, spans(read_set(steps))) == ("steps", [("a", 1, 4, "x"), ("a", 5, 9, "y")])
    assert spans(read_set(steps, fps=2))[1] == ("a", 2.5, 4.5, "y")
    assert spans(read_set(table("file,start_frame,end_frame,label", [("b", 15, 29, "x")]))) == [
        ("b", 0.5, 1, "x")
    ]
    for name in ("a.npy", "b"):
        with pytest.raises(InputError, match=f"line 2: .*{name}.*--fps"):
            read_set(table("file,start,end,label", [(name, 2, 4, "x")]))


def test_rows_that_are_not_plain_segments_are_all_accounted_for(table, spans):
    rows = [(0, 4, "hop;sit"), (0, 4, "hop"), (4, 6, ""), (7, 7, "blink"), (8, 9, "sit"), ("", "", "")]
    found = read_set(table("file,start,end,label", [("a.mp4", *row) for row in rows]))
    assert spans(found) == [("a", 0, 4, "hop"), ("a", 0, 4, "sit"), ("a", 4, 6, ""), ("a", 8, 9, "sit")]
    assert (found.classes, found.multi_label) == (("hop", "sit"), False)
    told = "\n".join(found.understood)
    for words in (
        "2 segments overlap",
        "no length: 1 row (blink)",
        "no times and no label: 1 row",
        "already",
    ):
        assert words in told
    assert "3 segments of 1 recording;" in told


def test_people_who_share_a_recording_are_one_source(table):
    people = [("a", "anna"), ("a", "ben"), ("b", "ben"), ("c", "cleo"), ("c", ""), ("d", "")]
    rows = [(f"{name}.mp4", 2 * n, 2 * n + 1, "hop", who) for n, (name, who) in enumerate(people)]
    clips = read_set(table("file,start,end,label,subject", rows)).clips
    assert [clip.group for clip in clips] == [*["anna"] * 3, "cleo", "cleo", str(clips[-1].path)]


def test_a_recording_is_on_one_side_and_all_sides_are_of_one_kind(table):
    rows = [("a.mp4", 2, 3, "hop", "train"), ("a.mp4", 4, 5, "hop", "test")]
    with pytest.raises(InputError, match=r"line 3.*each recording on one side"):
        read_sides(table("file,start,end,label,split", rows))
    with pytest.raises(InputError, match=r"segments of recordings, but .* whole clips"):
        read_sides(
            table("file,start,end,label,split", rows[:1]), table("file,label", [("b.mp4", "hop")], "b.csv")
        )


@given(
    st.lists(
        st.tuples(st.floats(0, 1e5), st.floats(0.01, 99), st.sampled_from([(), (0,), (2,)])), max_size=4
    ),
    st.sampled_from(["seconds", "steps"]),
)
def test_a_written_list_of_segments_reads_back_exactly(drawn, unit):
    whole = (lambda time: float(np.ceil(time))) if unit == "steps" else float
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.npy")).touch()
        clips = [
            Clip(path, labels, "anna", Span(whole(start), whole(start) + whole(length)))
            for start, length, labels in [(0, 1, (0,)), *drawn]
        ]
        written = LabelledSet(tuple(dict.fromkeys(clips)), ("=1+1", "unused", "a;b"), unit=unit)
        write_list(Path(folder, "list.csv"), written)
        assert read_set(Path(folder, "list.csv"), fps=7 if unit == "seconds" else None) == written


@pytest.mark.parametrize("labels", [("=up", "down"), ("3", "7")])
@pytest.mark.parametrize(("header", "fps"), [("start,end", 1), ("start_step,end_step", None)])
def test_a_predicted_timeline_reads_back(table, touch, spans, labels, header, fps):
    touch("-a.npy")
    stretches = [(0, 1, ""), (1, 4, labels[0]), (4, 5, ""), (5, 9, labels[1])]
    rows = [
        (spreadsheet_text("-a.npy"), a, b, spreadsheet_text(name), 0.9 if name else "")
        for a, b, name in stretches
    ]
    found = read_set(table(f"file,{header},label,confidence", rows), fps=fps)
    assert spans(found) == [("-a", *stretch) for stretch in stretches]


def sensor(path, header, times):
    path.write_text(
        f"{header},ax,ay\n" + "".join(f"{time:.3f},{n % 3},{n % 5}\n" for n, time in enumerate(times))
    )


@pytest.mark.parametrize(("header", "tick"), [("time", 0.02), ("timestamp_ms", 20)])
def test_a_sensors_clock_suggests_the_rate(tmp_path, table, header, tick):
    sensor(tmp_path / "imu.csv", header, tick * np.arange(50))
    with pytest.raises(InputError, match=f"'{header}' suggests 50 a second.* --fps 50 "):
        read_set(table("file,start,end,label", [("imu.csv", 0.2, 0.4, "x")]))


def test_times_that_could_be_on_a_sensors_own_clock_are_refused(tmp_path, table, spans):
    source = table("file,start,end,label", [("imu.csv", 6, 8, "x")])
    for origin in (0, 0.1, 1.7e9):
        sensor(tmp_path / "imu.csv", "time", origin + np.arange(100) / 10)
        assert spans(read_set(source, fps=10)) == [("imu", 6, 8, "x")]
    write_list(tmp_path / "own.csv", read_set(source, fps=10))
    sensor(tmp_path / "imu.csv", "time", 5 + np.arange(100) / 10)
    with pytest.raises(InputError, match=r"imu\.csv could count from its first row.* starts at 5 s"):
        read_set(source, fps=10)
    assert spans(read_set(tmp_path / "own.csv", fps=10)) == [("imu", 6, 8, "x")]


@pytest.mark.parametrize("rate", ["30000/1001", "0", "-25"])
def test_a_stated_rate_that_is_none_is_refused(table, rate):
    with pytest.raises(InputError, match=f"line 2: '{rate}' under 'fps' is not a rate"):
        read_set(table("file,start_frame,end_frame,fps,label", [("a.mp4", 3, 9, rate, "x")]))
