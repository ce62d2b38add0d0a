import pytest

from ocp_mmaction.datasets.annotations import read_set, read_sides, write_list
from ocp_mmaction.errors import InputError

CLIPS = [("a", "hop", 0), ("b", "wave", 0), ("c", "hop", 1), ("d", "wave", 2), ("e", "hop", 2)]
EXPECTED = [{"a": "hop", "b": "wave"}, {"c": "hop"}, {"d": "wave", "e": "hop"}]
USUAL = ("train", "val", "test")


def rows(sides=USUAL):
    return [(f"{name}.mp4", label, *sides[side].split(",")) for name, label, side in CLIPS]


@pytest.mark.parametrize(
    ("header", "sides"),
    [
        ("filepath,label,split", ("train", "val", "holdout")),
        ("File,Class,Data Split", ("Training", "Validation", "TESTING")),
        ("path,label,subset", ("train", "dev", "eval")),
        ("path,label,usage", ("train", "eval", "test")),
        ("path,label,set", ("Training set", "valid", "held-out")),
        ("path,label,set", ("tr", "va", "te")),
        ("path,label,split", ("train", "val_seen", "test_unseen")),
        ("fichier,étiquette,ensemble", ("Entraînement", "validation", "test")),
        ("archivo,clase,conjunto", ("entrenamiento", "validación", "prueba")),
        ("文件,标签,划分", ("训练集", "验证集", "测试集")),
        ("path,label,group", USUAL),
        ("path,label,fold", USUAL),
        ("", USUAL),
        ("path,label,is_train,is_val", ("1,0", "0,1", "0,0")),
        ("path,label,validation,Is Test", ("FALSE,FALSE", "TRUE,FALSE", "FALSE,TRUE")),
        ("path,label,train,val,test", ("x,,", ",x,", ",,x")),
    ],
)
def test_a_split_column_gives_the_sides(table, by_side, header, sides):
    found = read_sides(table(header, rows(sides)))
    assert by_side(found) == EXPECTED
    assert found.understood[-1] == "2 training clips, 1 validation clip, 2 test clips; 2 classes: hop, wave"


@pytest.mark.parametrize("header", ["path,split", ""])
def test_beside_a_split_column_the_folders_are_the_classes(table, by_side, header):
    source = table(header, [(f"{label}/{name}.npy", USUAL[side]) for name, label, side in CLIPS])
    assert by_side(read_sides(source)) == EXPECTED


@pytest.mark.parametrize(
    ("layout", "sides"),
    [
        ("{side}/{label}", ("train", "dev", "test")),
        ("{side}/{label}/day 1", ("Train", "Validation", "Testing")),
        ("{side}/{label}", ("train_videos", "2 - val", "test set")),
        ("{side}/{label}", ("asl_alphabet_train", "asl_alphabet_val", "asl_alphabet_test")),
        ("{side}/{label}", ("Trainingsdaten", "Validierung", "Testdaten")),
        ("{side}/{side}/{label}", ("seg_train", "seg_val", "seg_test")),
        ("{side}/videos/{label}", USUAL),
        ("{side}/signer1/{label}", USUAL),
        ("{label}/{side}", USUAL),
        ("videos/{side}/{label}", USUAL),
        ("videos/{label}/{side}", USUAL),
    ],
)
@pytest.mark.parametrize("listed", [False, True])
def test_folders_give_the_sides(tmp_path, touch, table, by_side, layout, sides, listed):
    clips = [(f"{layout.format(side=sides[side], label=k)}/{name}.mp4", k) for name, k, side in CLIPS]
    source = table("file_name,label", clips, "metadata.csv")
    assert by_side(read_sides(source if listed else tmp_path)) == EXPECTED


def test_a_list_made_as_one_side_keeps_clips_from_any_folder(tmp_path, table, stated):
    clips = [("train/a.mp4", "hop"), ("test/b.mp4", "wave")]
    found = read_sides(table("path,label", clips, "my_train.csv"))
    assert (stated(found.train), found.test) == ({"a": "hop", "b": "wave"}, None)
    write_list(tmp_path / "saved.csv", found.train)
    assert read_set(tmp_path / "saved.csv") == found.train


def test_a_class_may_be_called_train(tmp_path, touch, table, by_side):
    labels = ["train", "train", "car"]
    source = table("", [(f"{label}/{n}.mp4", label) for n, label in enumerate(labels)])
    expected = [{"0": "train", "1": "train", "2": "car"}, None, None]
    assert by_side(read_sides(source)) == by_side(read_sides(tmp_path)) == expected


@pytest.mark.parametrize(
    ("header", "sides"), [("fold", "012"), ("kfold", "101"), ("split", ("train",) * 3), ("is_train", "111")]
)
def test_folds_and_training_rows_alone_give_no_test_side(table, header, sides):
    found = read_sides(table(f"path,label,{header}", rows(sides)))
    assert (len(found.train.clips), found.val, found.test) == (5, None, None)


def test_unused_rows_are_left_out_aloud_and_need_no_file(table, write, by_side):
    source = table("path,label,split", rows())
    found = read_sides(write(source.read_text() + "gone.mp4,hop,unused\n", "list.csv"))
    assert by_side(found) == EXPECTED and "Left out, as on no side: 1 row" in found.understood


@pytest.mark.parametrize(
    ("header", "sides", "cause"),
    [
        ("split", ("train", "tset", "test"), "line 4: 'tset' under 'split' is not a side"),
        ("set", ("train", "", "test"), "line 4: '' under 'set' is not a side"),
        ("split", "012", "could be sides or folds"),
        ("split", ("test",) * 3, "no training clips"),
        ("split1,split2", ("train,test", "train,train", "test,train"), "could be 'split1' or 'split2'"),
        ("is_train,is_test", ("1,0", "1,1", "0,1"), "line 4: the clip is marked as test and train"),
    ],
)
def test_unclear_sides_are_refused(table, header, sides, cause):
    with pytest.raises(InputError, match=cause):
        read_sides(table(f"path,label,{header}", rows(sides)))


def test_a_clip_on_two_sides_is_refused(table):
    with pytest.raises(InputError, match=r"line 7: .*a\.mp4 is marked as test, but as train at .*line 2"):
        read_sides(table("path,label,split", [*rows(), ("a.mp4", "hop", "test")]))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["train/hop/a", "train/wave/b", "val/c"], r"c\.mp4 is in no class"),
        (["train/a", "test/b"], r"is in no class"),
        (["train/hop/a", "train/wave/b", "extra/c"], "could be a side's folder"),
        (["hop/train/a", "hop/test/b", "wave/c"], "could be a side's folder"),
        ([f"{a}/train/{b}/x" for a in ("rgb", "flow") for b in ("hop", "wave")], "could be 'flow' or 'hop'"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, touch, names, cause):
    touch(*(f"{name}.mp4" for name in names))
    with pytest.raises(InputError, match=cause):
        read_sides(tmp_path)


def test_a_separate_test_list_must_agree_with_the_split_column(table, by_side):
    whole = table("path,label,split", rows())
    same = table("path,label", [row[:2] for row in rows()[3:]], "same.csv")
    without = table("path,label,split", rows()[:3], "without.csv")
    for train, test in [(whole, whole), (whole, same), (without, same), (without, whole)]:
        assert by_side(read_sides(train, test)) == EXPECTED
    with pytest.raises(InputError, match=r"could be the 2 in .*list\.csv or the 1 in .*other\.csv"):
        read_sides(whole, table("path,label", [("f.mp4", "hop")], "other.csv"))
    with pytest.raises(InputError, match="marks all as training"):
        read_sides(without, table("path,label,split", [("f.mp4", "hop", "train")], "other.csv"))


def test_validation_clips_that_are_tested_on_choose_nothing(tmp_path, touch, by_side):
    touch("train/hop/a.mp4", "train/wave/b.mp4", "val/hop/c.mp4")
    assert by_side(read_sides(tmp_path, tmp_path / "val")) == [EXPECTED[0], None, EXPECTED[1]]
    assert by_side(read_sides(tmp_path / "train", val=tmp_path / "val")) == [*EXPECTED[:2], None]


def test_one_set_never_mixes_sides(table, stated):
    source = table("path,label,split", rows())
    picked = [read_set(source, side=side) for side in USUAL]
    assert list(map(stated, picked)) == EXPECTED and {each.classes for each in picked} == {("hop", "wave")}
    assert "Left out, as not test clips: 3 clips" in picked[2].understood
    with pytest.raises(InputError, match="holds training and validation and test clips"):
        read_set(source)
    with pytest.raises(InputError, match="but no test clips"):
        read_set(table("path,label,split", rows()[:3]), side="test")


def test_what_a_folder_holds_besides_is_named(tmp_path, touch):
    touch("train/hop/a.mp4", "train/wave/b.mp4", "test/hop/c.mp4", "raw/d.mp4", "docs/x.pdf")
    touch(*(f"train/hop/{n}.srt" for n in range(5)))
    assert read_sides(tmp_path).understood[2:-1] == (
        "Sides from the folders train, test",
        "Left out, as in no side's folder: 1 .mp4 file (raw/d.mp4)",
        "Left out, as no clips: 1 folder (docs)",
        "Left out, as no clips: 5 .srt files (train/hop/0.srt, train/hop/1.srt, train/hop/2.srt and 2 more)",
    )


def test_classes_may_have_a_side_among_their_words(tmp_path, touch):
    touch("training dog/a.mp4", "taking a test/b.mp4", "waving/c.mp4")
    assert read_sides(tmp_path).train.classes == ("taking a test", "training dog", "waving")


def test_test_clips_without_classes_are_left_out_aloud(tmp_path, touch, by_side):
    touch("train/hop/a.mp4", "train/wave/b.mp4", "test/c.mp4")
    found = read_sides(tmp_path)
    assert by_side(found) == [EXPECTED[0], None, None]
    assert "Left out, as test clips in no class: 1 .mp4 file (test/c.mp4)" in found.understood


@pytest.mark.parametrize("above", ["subject{}", "P0{}", "Mouse {}/session1", "fold_{}"])
def test_numbered_people_above_the_classes_are_not_the_classes(tmp_path, touch, above):
    touch(*(f"{above.format(n)}/{label}/a.mp4" for n in range(3) for label in ("hop", "wave")))
    assert read_sides(tmp_path).train.classes == ("hop", "wave")
    assert len(read_sides(tmp_path, label_column=1).train.classes) == 3


def test_two_levels_that_could_be_the_classes_are_both_named(tmp_path, touch):
    touch(*(f"{who}/{label}/a.mp4" for who in ("anna", "ben") for label in ("hop", "wave")))
    assert "hop, wave. If those are the classes, give --label-column 2" in read_sides(tmp_path).understood[2]
    assert read_sides(tmp_path, label_column=2).train.classes == ("hop", "wave")
