import pytest

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.errors import InputError


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("start,end", (0.5, 2), (62, 63.25)),
        ("Start (s),Stop (s)", ("0,5", "2"), ("62", "63,25")),
        ("onset,offset", ("0:00.5", "0:02"), ("1:02", "00:01:03,250")),
        ("from,to", ("0.5 s", "2s"), ("62000 ms", "63.25 sec")),
        ("start,end", ("0.5s", "2s"), ("1m2s", "1 min 3.25 s")),
        ("gesture_start,gesture_end", (0.5, 2), (62, 63.25)),
        ("start_ms,end_ms", (500, 2000), (62000, 63250)),
        ("startTimeMs,endTimeMs", (500, 2000), (62000, 63250)),
        ("Beginn (min),Ende (min)", (0.5 / 60, 2 / 60), (62 / 60, 63.25 / 60)),
        ("tmin,tmax", (0.5, 2), (62, 63.25)),
        ("Start (h:mm:ss),End (h:mm:ss)", ("0:00:00.5", "0:00:02"), ("0:01:02", "0:01:03.25")),
        ("onsetms,offsetms", (500, 2000), (62000, 63250)),
        ("start,duration", (0.5, 1.5), (62, 1.25)),
        ("start_s,duration_ms", (0.5, 1500), (62, 1250)),
        ("segment", ("[0.5, 2.0]",), ("1:02 - 1:03.25",)),
        ("start_frame,end_frame,start_time,end_time", (7, 8, 0.5, 2), (9, 10, 62, 63.25)),
    ],
)
def test_times_are_read_in_the_unit_that_is_stated(table, spans, header, first, second):
    found = read_set(table(f"video,{header},label", [("a.mp4", *first, "hop"), ("a.mp4", *second, "sit")]))
    assert (found.unit, spans(found)) == ("seconds", [("a", 0.5, 2, "hop"), ("a", 62, 63.25, "sit")])


@pytest.mark.parametrize(
    ("header", "times", "message"),
    [
        ("start,end", (7, 5), "line 3: the segment ends at 5, before its start at 7"),
        ("start,end", (-2, 5), "line 3: '-2' under 'start' is not a time"),
        ("start,end", (5, ""), "line 3: '' under 'end' is not a time"),
        ("start,end", ("", ""), "line 3: there are no times"),
        ("start,end", ("0:75", "1:30"), "line 3: '0:75'"),
        ("start,end", ("00:00:05:12", "00:00:06:00"), "line 3: '00:00:05:12'"),
        ("start,end", ("1,020", "1,030"), "line 3: '1,020' under 'start' could be 1020 or 1.020"),
        ("start_ms,end_ms", ("1.020", "9.030"), "line 3: '1.020' under 'start_ms' could be 1020"),
        ("start_frame,end_frame", (5.5, 9), "line 3: '5.5' .* whole number"),
        ("start_frame,end_s", (5, 9), "line 2: '3' under 'end_s' is not a time in frames"),
        ("start_sample,end_sample", (5, 9), "unit of 'start_sample' and 'end_sample' is unclear"),
        ("Start (h:mm),End (h:mm)", ("0:05", "0:09"), "is unclear"),
        ("start_step,end_step", (5, 9), "line 2: .* count the rows of feature files"),
        ("start,score", (5, 9), "not both their ends"),
        ("eka,toka", (5, 9), "'eka' and 'toka' seem to mark parts of recordings"),
    ],
)
def test_times_that_cannot_be_right_are_refused_with_their_line(table, header, times, message):
    with pytest.raises(InputError, match=message):
        read_set(table(f"video,{header},label", [("a.mp4", 2, 3, "hop"), ("a.mp4", *times, "sit")]))


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("timestamps", [("[[1, 2], [3, 4]]",), ("[[5, 6]]",)]),
        ("start,end", [(f"2024-01-01 10:00:0{n}", f"2024-01-01 10:00:0{n + 1}") for n in (1, 5)]),
    ],
)
def test_times_in_a_form_that_is_not_read_never_pass_for_whole_files(table, header, rows):
    with pytest.raises(InputError, match=r"line 2: .* is not a time"):
        read_set(table(f"video,{header},label", [("a.mp4", *row, "hop") for row in rows]))


def test_a_time_is_not_taken_for_a_numbered_recording(touch, write, spans):
    touch("1.mp4", "2.mp4", "5.mp4")
    found = read_set(write("My study\nvideo,start,end,label\n1,1,2,a\n1,2,5,b\n1,5,7,a\n"))
    assert spans(found) == [("1", 1, 2, "a"), ("1", 2, 5, "b"), ("1", 5, 7, "a")]


def test_two_pairs_of_times_that_differ_are_not_chosen_between(table):
    rows = [("a.mp4", 0, 9, 2, 4, "hop"), ("a.mp4", 9, 20, 12, 14, "sit")]
    with pytest.raises(InputError, match="could be those under 'start' or 'action_start'"):
        read_set(table("video,start,end,action_start,action_end,label", rows))


def test_times_of_zero_and_one_alone_are_still_times(table, spans):
    found = read_set(table("video,start,end,label", [("a.mp4", 0, 1, "hop"), ("a.mp4", 1, 2, "sit")]))
    assert spans(found) == [("a", 0, 1, "hop"), ("a", 1, 2, "sit")]


@pytest.mark.parametrize("cell", ["2024-03-0{} 10:00:00", "2024-03-0{}T10:00Z", "0{}.03.2024 10:00", "{},75"])
def test_a_clips_date_or_length_is_no_range(table, stated, cell):
    rows = [("a.mp4", cell.format(1), "hop"), ("b.mp4", cell.format(2), "sit")]
    found = read_set(table("video,time,label", rows))
    assert (found.unit, stated(found)) == (None, {"a": "hop", "b": "sit"})
