import csv

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ocp_mmaction.datasets.annotations import Clip, LabelledSet, read_set, read_sides, write_list
from ocp_mmaction.datasets.annotations.records import loose
from ocp_mmaction.errors import InputError


def test_class_folders_give_videos_and_frame_folders_without_junk(tmp_path, touch, named):
    touch("run/a.MP4", "run/day 2/b.avi", "走る/c/1.jpg", "走る/c/2.jpg")
    touch(".DS_Store", "run/._a.MP4", "run/Thumbs.db", "run/cover.jpg", "__MACOSX/run/a.mp4", "notes/a.txt")
    assert named(read_set(tmp_path)) == {"run/a.MP4": "run", "run/day 2/b.avi": "run", "走る/c": "走る"}


def test_class_folders_give_feature_files_without_their_rates_and_times(tmp_path, touch, named):
    touch("10/a_clip.npy", "10/a_fps.npy", "10/a_timestamps_ms.npy", "2/b.mp4.pkl", "2/plot.png")
    found = read_set(tmp_path)
    assert (found.classes, named(found)) == (("2", "10"), {"10/a_clip.npy": "10", "2/b.mp4.pkl": "2"})


def test_a_test_folder_that_lacks_a_class_is_not_shifted(tmp_path, touch):
    touch("train/a/1.mp4", "train/b/2.mp4", "test/b/3.mp4")
    test = read_sides(tmp_path / "train", tmp_path / "test").test
    assert (test.classes, test.clips[0].label) == (("a", "b"), 1)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "no clips"),
        (["run/1.jpg", "walk/1.jpg"], "no clips"),
        (["run/a.mp4", "b.mp4"], r"b\.mp4 is in no class"),
        (["train/run/a.mp4", "test/run/b.mp4"], "holds training and test clips"),
        (["videos/run/a.mp4", "annotations/a.txt"], "videos, not classes"),
        (["run/a.mp4", "walk/b.npy"], "one kind"),
        (["run/a_rgb.npy", "run/a_flow.npy"], "two streams"),
    ],
)
def test_a_folder_that_is_not_one_folder_per_class_is_refused(tmp_path, touch, names, cause):
    touch(*names)
    with pytest.raises(InputError, match=cause):
        read_set(tmp_path)


@pytest.mark.parametrize(
    ("name", "pattern", "group"),
    [
        ("v_Archery_g08_c01.avi", None, "v_Archery_g08"),
        ("v_Archery_g08_c02.avi.pkl", None, "v_Archery_g08"),
        ("The_Film_2_sit_f_nm_np1_fr_med_0.avi", None, "The_Film_2"),
        ("The_Film_2_ride_horse_u_cm_np2_le_goo_13.npy", None, "The_Film_2"),
        ("anna_take2.mp4", r"^(\w+)_take", "anna"),
        ("take2_p07.mp4", r"p\d+", "p07"),
        ("anna/take2.mp4", r"run/(\w+)/", "anna"),
    ],
)
def test_the_source_video_is_read_from_the_name(tmp_path, touch, name, pattern, group):
    touch(f"run/{name}")
    assert read_set(tmp_path, group_pattern=pattern).clips[0].group == group


def test_a_group_column_comes_first_and_other_clips_stand_alone(touch, write):
    touch("v_A_g01_c01.avi", "a/1.mp4", "b/1.mp4")
    found = read_set(write("path label group\nv_A_g01_c01.avi 0 anna\na/1.mp4 0\nb/1.mp4 1\n"))
    first, second, third = (clip.group for clip in found.clips)
    assert first == "anna" and second != third


def test_spellings_of_one_group_are_one_source(touch, write):
    groups = ["Zoë", "ZOË", "Zoe\u0308.", "Zoe"]
    touch(*(f"{n}.mp4" for n in range(4)))
    found = read_set(write("path,label,group\n" + "".join(f"{n}.mp4,0,{g}\n" for n, g in enumerate(groups))))
    assert [clip.group for clip in found.clips] == ["Zoë", "Zoë", "Zoë", "Zoe"]


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(", "not a regular expression"), (r"p\d\d", "does not match")]
)
def test_an_unusable_group_pattern_is_refused(tmp_path, touch, pattern, cause):
    touch("run/a.mp4")
    with pytest.raises(InputError, match=cause):
        read_set(tmp_path, group_pattern=pattern)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.lists(st.text(min_size=1), min_size=2, max_size=5, unique=True))
@example(["=1+1", "-1", "@a", " run ", "Run", "run", "N/A", "7", "07", "a;=b", '\'"x"', "a\r\n# b", "1.mp4"])
@example(["1.mp4", "2.mp4", "label", "path"])
def test_a_written_list_reads_back_exactly_and_holds_no_formula(tmp_path, touch, names):
    files = ['=a, "b";.mp4', "back\\slash.mp4", " 视频 .avi"]
    touch(*files)
    groups = {loose(name): name for name in names}  # one spelling each
    clips = [
        Clip(tmp_path / file, (-i % len(names),), groups[loose(names[-i])]) for i, file in enumerate(files)
    ]
    labelled = LabelledSet(tuple(clips), tuple(names))
    write_list(tmp_path / "out" / "list.csv", labelled)
    assert read_set(tmp_path / "out" / "list.csv") == labelled
    for delimiter in ",;":
        with (tmp_path / "out" / "list.csv").open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
