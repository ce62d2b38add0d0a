import unicodedata

import pytest

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.datasets.annotations.text import MAX_LIST_BYTES
from ocp_mmaction.errors import InputError


@pytest.fixture(autouse=True)
def clips(touch):
    touch("v/a.mp4", "v/b c.MOV", "v/跑步.avi")


@pytest.mark.parametrize(
    "text",
    [
        "v/a.mp4 1\nv/b c.MOV 0\nv/跑步.avi 1\n",
        "v/a.mp4 2\nv/b c.MOV 1\nv/跑步.avi 2",
        "v/a.mp4\t1\nv/b c.MOV\t0\nv/跑步.avi\t1\n",
        "v/a.mp4\t1\nv/b c.MOV   0\n  v/跑步.avi 1 \n",
        "v/a.mp4,1\nv/b c.MOV,0\nv/跑步.avi,1\n",
        "v/a.mp4 ; 1\nv/b c.MOV ; 0\nv/跑步.avi ; 1\n",
        "\ufeffv/a.mp4 1\r\n\r\nv/b c.MOV 0\r\nv/跑步.avi 1\r\n\r\n",
        "v\\a.mp4 1\r.\\v\\b c.MOV 0\rV\\跑步.AVI 1\r",
        'v/a.mp4 1\n"v/b c.MOV" 0\nv/跑步.avi 1\n',
        "path label\nv/a.mp4 1\nv/b c.MOV 0\nv/跑步.avi 1\n",
        "My video list 2024\n\nv/a.mp4 1\n# v/gone.mp4 0\nv/b c.MOV 0  # dark\nv/跑步.avi 1\n",
        "sep=;\nWeek 2, all;;\n;;\nFile name;Class ID;\nv/a.mp4;1,0;\nv/b c.MOV;0,0;\nv/跑步.avi;1,0;\n;;\n",
        "Datei;Klasse\nv/a.mp4;1\nv/b c.MOV;0\nv/跑步.avi;1\n",
        ',label,video,notes\n0,1.0,v/a.mp4,"two\nlines"\n1,0.0,v/b c.MOV,\n2,1.0,v/跑步.avi,"a,b"\n',
        "0,v/a.mp4,1\n1,v/b c.MOV,0\n2,v/跑步.avi,1\n",
        "1 v/a.mp4\n0 v/b c.MOV\n1 v/跑步.avi\n",
        "path,label\nv/a.mp4,1\nv/b c.MOV,0\npath,label\nv/跑步.avi,1\nv/a.mp4,1\n",
        "v/a.mp4 1.00e+00\nv/b c.MOV 0E+00\nv/跑步.avi 1.00e+00\n",
        "v/a 1\nv/b c 0\nv/跑步 1\n",
        "v/a.mp4 walk slowly\nv/b c.MOV run\nv/跑步.avi walk slowly\n",
        'file,action\nv/a.mp4,"walk, slowly"\nv/b c.MOV,run\nv/跑步.avi,"Walk, Slowly"\n',
        "path,class_id,class\nv/a.mp4,1,apple\nv/b c.MOV,0,pear\nv/跑步.avi,1,apple\n",
    ],
)
def test_every_way_of_writing_a_list_gives_the_same_clips(tmp_path, write, text):
    found = read_set(write(text))
    expected = [("a.mp4", 1), ("b c.MOV", 0), ("跑步.avi", 1)]
    assert [(clip.path, clip.label) for clip in found.clips] == [(tmp_path / "v" / n, k) for n, k in expected]
    assert len(found.classes) == 2


@pytest.mark.parametrize(
    "name", ["#20_x.avi", "a;-)_b.avi", "a,b.avi", "a  b 2.avi", "it's.avi", "a.mp4 b.avi"]
)
def test_names_may_hold_separators(touch, write, named, name):
    touch(name)
    assert named(read_set(write(f"{name} 0\n"))) == {name: "0"}


def test_accents_match_however_the_disk_stores_them(touch, write, named):
    stored = unicodedata.normalize("NFD", "été/café.mp4")
    touch(stored)
    assert named(read_set(write("été/café.mp4 été\n"))) == {stored: "été"}


def test_raw_frame_lists_skip_the_frame_count(touch, write, named):
    touch("f/x 2/img_00001.jpg", "f/y/img_00001.jpg")
    assert named(read_set(write("f/x 2 150 0\nf/y 80 1\n"))) == {"f/x 2": "0", "f/y": "1"}


def test_without_labels_the_folder_is_the_class(touch, write, named):
    touch("run/a.avi", "walk/b.avi")
    assert named(read_set(write("run/a.avi\nwalk\\b.avi\n"))) == {"run/a.avi": "run", "walk/b.avi": "walk"}


@pytest.mark.parametrize("entry", ["run/x.mp4", "run/x"])
@pytest.mark.parametrize(
    "stored", ["run/x.npy", "run/x.npz", "run/x.mp4.pkl", "run/x_clip.npy", "x_r21d.npy"]
)
def test_a_video_resolves_to_its_features_under_root(tmp_path, touch, write, named, entry, stored):
    touch(f"features/{stored}", "features/run/x_fps.npy", "features/run/x_timestamps_ms.npy")
    assert named(read_set(write(f"{entry} 0\n"), root=tmp_path / "features")) == {f"features/{stored}": "0"}


def test_numbered_feature_files_are_not_taken_for_labels(touch, write, named):
    touch("0.npy", "1.npy", "2.npy")
    assert named(read_set(write("0,1\n1,0\n2,0\n"))) == {"0.npy": "1", "1.npy": "0", "2.npy": "0"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("v/a.mp4 0\nv/b c.MOV\n", "line 2: the clip has no label"),
        ("path,label\nv/a.mp4,run\n\nv/b c.MOV,#N/A\n", "line 4: the clip has no label"),
        ("v/a.mp4 0\nv/b c.MOV -1\n", "line 2: the label '-1'"),
        ("v/a.mp4 run\nv/跑步.avi run\nv/b c.MOV -1\n", "line 3: the label '-1'"),
        ("v/a.mp4,0\nv/b c.MOV,1.5\n", "line 2: the label '1.5'"),
        ("v/a.mp4 0\nv/跑步.avi 1\nv/b c.MOV l\n", "line 3: the label 'l'"),
        ("v/a.mp4 0 7\nv/b c.MOV 1 2\n", "line 1: the label could be any of"),
        ("v/a.mp4,run,anna\n", "line 1: the label could be any of"),
        ("path,label\nv/a.mp4,run,fast\n", "line 2: there are more cells"),
        ("path,label,category\nv/a.mp4,run,indoor\n", "line 1: the label could be 'label' or 'category'"),
        ("path,label\nv/a.mp4,0\n,1\n", "line 3: there is no path"),
        ('v/a.mp4,run\nv/b c.MOV,"walk\nv/跑步.avi,run\n', "line 2: .*quotation marks"),
        ("v/a.mp4 0\nv/./a.mp4 1\n", "line 2: .* is labelled '1', but '0' at .*line 1"),
        ("v/gone.mp4 0\nv/a.mp4 1\n", "line 1: v/gone.mp4"),
        ("gone 0\nv/a 1\n", "line 1: gone"),
        ("gone,walk\nv/a,run\n", "line 1: gone"),
        ("v/a.mp4 0\nv/gone too.mp4 1\n", "line 2: v/gone too.mp4"),
        ("run\nwalk\n", "line 1: .*video"),
        ("\n\n", "is empty"),
    ],
)
def test_a_wrong_or_ambiguous_list_names_file_line_and_cause(write, text, cause):
    with pytest.raises(InputError, match=rf"list\.txt,? {cause}"):
        read_set(write(text))


def test_missing_clips_are_reported_together(write):
    with pytest.raises(InputError, match=r"(?s)25 of 26 .*line 2: 0\.mp4.*line 11: 9\.mp4\n  and 15 more"):
        read_set(write("v/a.mp4 0\n" + "".join(f"{index}.mp4 1\n" for index in range(25))))


def test_an_entry_that_fits_two_files_is_refused(touch, write):
    touch("x_rgb.npy", "x_flow.npy")
    with pytest.raises(InputError, match=r"x_flow\.npy or x_rgb\.npy"):
        read_set(write("x.mp4 0\n"))


@pytest.mark.parametrize("contents", ["v/a.mp4 0\n".encode("utf-32"), bytes(range(256))])
def test_another_encoding_is_refused_with_the_remedy(tmp_path, contents):
    (tmp_path / "list.txt").write_bytes(contents)
    with pytest.raises(InputError, match="Save the list as UTF-8"):
        read_set(tmp_path / "list.txt")


def test_a_split_files_sides_are_not_taken_for_labels(write):
    with pytest.raises(InputError, match="not labels"):
        read_set(write("v/a.mp4 1\n", "run_test_split1.txt"))


def test_a_list_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "list.txt").open("wb") as file:
        file.truncate(MAX_LIST_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read_set(tmp_path / "list.txt")
