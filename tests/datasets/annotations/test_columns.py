import pytest

from ocp_mmaction.datasets.annotations import read_set, read_sides
from ocp_mmaction.errors import InputError

MOVES = ["hop", "wave"]
EXPECTED = {f"c{n}": MOVES[n % 2] for n in range(12)}


def rows(*more):
    return [(f"c{n}.mp4", MOVES[n % 2], *(cell(n) for cell in more)) for n in range(12)]


def together(found):
    """The numbers of each source's clips."""
    groups = {}
    for clip in found.clips:
        groups.setdefault(clip.group, []).append(int(clip.path.stem[1:]))
    return sorted(groups.values())


def runs(length):
    return [list(range(first, first + length)) for first in range(0, 12, length)]


@pytest.mark.parametrize(
    "header",
    ["Participant ID", "signer_id", "ANIMAL", "Patient No.", "session", "subjectName", "Actor", "speaker-id",
     "user", "Recording", "Video ID", "youtube_id", "source_video", "Person #", "anon_user_id",
     "Cow tag", "video_name", "Study participant", "Versuchsperson", "paciente", "被试", "MRN",
     "Cage"],
)  # fmt: skip
def test_a_source_column_is_known_by_any_usual_name(table, header):
    found = read_set(table(f"Video file,label,{header}", rows(lambda n: f"P{n // 3}")))
    assert together(found) == runs(3)
    assert f"Sources from {header!r}: 4 sources" in found.understood


@pytest.mark.parametrize("session", [lambda n: n, lambda n: n % 3], ids=["each its own", "numbered anew"])
def test_a_person_stays_whole_across_sessions(table, session):
    found = read_set(table("path,label,session,subject", rows(session, lambda n: n // 3)))
    assert together(found) == runs(3)
    assert "Column left out: 'session', since each 'subject' stays on one side" in found.understood


def test_two_people_in_one_recording_stay_together(table):
    found = read_set(table("path,label,recording,actor", rows(lambda n: max(n, 3), lambda n: n // 3)))
    assert together(found) == [list(range(6)), [6, 7, 8], [9, 10, 11]]


def test_with_one_person_the_sessions_are_the_sources(table):
    found = read_sides(table("path,label,subject,session", rows(lambda n: "me", lambda n: n // 4))).train
    assert together(found) == runs(4)


def test_one_source_for_all_clips_is_said_and_set_aside(table):
    source = table("path,label,participant", rows(lambda n: "me"))
    found = read_sides(source)
    assert together(found.train) == runs(1) and together(read_set(source, side="test")) == runs(12)
    assert "All clips have one 'participant', so an accuracy says nothing of others" in found.understood


def test_two_subjects_numbered_from_zero_are_not_a_class(table):
    found = read_set(table("path,fell,subject", [(f"c{n}.mp4", n % 2, n // 6) for n in range(12)]))
    assert (found.classes, together(found)) == (("0", "1"), runs(6))


def test_sources_match_across_lists_however_they_are_headed_and_spelt(table):
    train = table("path,label,subject", [("a.mp4", "hop", "Anna"), ("b.mp4", "wave", "7")], "one.csv")
    test = table("path,label,Subject ID", [("c.mp4", "hop", "anna"), ("d.mp4", "hop", "7.0")], "two.csv")
    sides = read_sides(train, test)
    assert [clip.group for clip in sides.test.clips] == ["Anna", "7"]


def test_a_video_id_that_only_counts_rows_ties_no_lists_together(table):
    train = table("path,label,video_id", [("a.mp4", "hop", 1), ("b.mp4", "wave", 2)], "one.csv")
    sides = read_sides(train, table("path,label,video_id", [("c.mp4", "hop", 1)], "two.csv"))
    assert len({clip.group for clip in sides.train.clips + sides.test.clips}) == 3


def test_a_source_that_is_written_once_for_its_rows_is_refused(table):
    with pytest.raises(InputError, match="line 3: the empty cell could mean the source above"):
        read_set(table("path,label,subject", rows(lambda n: "" if n % 3 else n)))


@pytest.mark.parametrize(("name", "length"), [("Cage", 4), ("4", 4), ("none", 1), (None, 3)])
def test_the_group_column_can_be_chosen_or_turned_off(table, name, length):
    source = table("path,label,animal,cage", rows(lambda n: n // 3, lambda n: n // 4))
    assert together(read_set(source, group_column=name)) == runs(length)


@pytest.mark.parametrize(
    ("header", "more"),
    [
        ("path,gesture,signer", [lambda n: n // 3]),
        ("path,Bewegung,duration,fold", [lambda n: n % 5, lambda n: n % 2]),
        ("path,label,emotion", [lambda n: "glad" if n < 5 else "sad"]),
        ("path,action,action_id,class", [lambda n: n % 2, lambda n: MOVES[n % 2].upper()]),
        ("path,label,blurred,indoor", [lambda n: n % 2, lambda n: int(n < 3)]),
    ],
)
def test_the_label_column_is_found_among_others(table, stated, header, more):
    assert stated(read_set(table(header, rows(*more)))) == EXPECTED


@pytest.mark.parametrize(
    ("header", "both", "choice"),
    [
        ("path,action,category", "'action' or 'category'", "action"),
        ("path,verb,noun", "'verb' or 'noun'", "Verb"),
        ("path,what,place", "'what' or 'place'", "what"),
        ("", r"any of \['hop', 'in'\]", 2),
    ],
)
def test_two_plausible_label_columns_are_both_named(table, stated, header, both, choice):
    source = table(header, rows(lambda n: "in" if n < 5 else "out"))
    with pytest.raises(InputError, match=f"line 1: the label could be {both}.*--label-column"):
        read_set(source)
    assert stated(read_set(source, label_column=choice)) == EXPECTED


def test_an_unknown_column_that_disagrees_with_the_folders_is_not_guessed(table, stated):
    source = table("path,site,fps", [(f"{MOVES[n % 2]}/c{n}.mp4", "xy"[n // 6], 30) for n in range(12)])
    with pytest.raises(InputError, match="could be 'site' or each clip's 'folder'"):
        read_set(source)
    assert stated(read_set(source, label_column="folder")) == EXPECTED


def test_a_row_of_units_is_not_the_header(table, stated):
    found = read_set(table("path,hop,wave", [("", "-", "-"), ("a.mp4", 1, 0), ("b.mp4", 1, 1)]))
    assert stated(found) == {"a": "hop", "b": "hop+wave"} and "Left out, as titles: '- -'" in found.understood


@pytest.mark.parametrize("option", ["label_column", "group_column"])
def test_a_column_that_is_not_there_is_refused(tmp_path, table, option):
    source = table("path,label", [("hop/a.mp4", "hop")])
    with pytest.raises(InputError, match=r"no column 'kind'.* one of 'label'"):
        read_set(source, **{option: "kind"})
    with pytest.raises(InputError, match="is a folder, so it has no column 'kind'"):
        read_set(tmp_path, **{option: "kind"})


def test_an_empty_label_column_does_not_hand_over_to_the_folders(table):
    with pytest.raises(InputError, match="line 2: the clip has no label"):
        read_set(table("path,label", [("clips/a.mp4", ""), ("clips/b.mp4", "")]))


def test_the_reading_is_reported_with_all_that_is_left_out(tmp_path, touch, table):
    touch("extra.mp4")
    cells = rows(lambda n: n // 3, lambda n: "train" if n < 9 else "test", lambda n: "ok")
    assert read_sides(table("file,tag,user,split,notes", [*cells, cells[0]])).understood == (
        f"list.csv: clips from 'file', in {tmp_path}",
        "Labels from 'tag'",
        "Sides from 'split'",
        "Columns left out: 'notes'",
        "Left out, as not listed: 1 .mp4 file (extra.mp4)",
        "Sources from 'user': 4 sources",
        "list.csv: 1 line with a clip that is listed already",
        "9 training clips, 3 test clips; 2 classes: hop, wave",
    )


@pytest.mark.parametrize("header", ["Name", "ID", "case_id", "dyadID"])
def test_a_name_or_id_that_clips_share_is_their_source(table, header):
    assert together(read_set(table(f"path,label,{header}", rows(lambda n: f"k{n // 3}")))) == runs(3)


def test_an_id_that_only_repeats_the_class_is_no_source(table):
    found = read_set(table("path,label,task_id", [(f"{n}.mp4", "abcd"[n % 4], n % 4) for n in range(12)]))
    assert len({clip.group for clip in found.clips}) == 12


def test_a_numbered_source_is_one_however_it_is_typed_and_unknown_is_none(table):
    cells = ["P01", "p1", "P-1", "P 10", "p10", "P_010", "unknown", "unknown", "N/A", "N/A", "1-11", "11-1"]
    found = read_set(table("path,label,subject", rows(cells.__getitem__)))
    assert together(found) == [[0, 1, 2], [3, 4, 5], *([n] for n in range(6, 12))]
