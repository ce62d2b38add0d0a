import cv2
import pytest


@pytest.mark.parametrize("name", ["feature_run", "video_run"])
def test_the_filters_are_drawn_and_no_file_is_replaced_unasked(ocp, request, name, tmp_path):
    run, picture = request.getfixturevalue(name), tmp_path / "filters.png"
    words = ["filters", run.out / "model.pth", run.clips, "--out", picture]
    picture.write_text("mine")
    assert "--overwrite" in ocp(*words, fails=True).err
    assert picture.read_text() == "mine"
    ocp(*words, "--overwrite")
    assert cv2.imread(str(picture)).std() > 10


def test_one_clip_is_too_few(ocp, feature_run, tmp_path):
    words = [
        feature_run.out / "model.pth",
        next(feature_run.clips.rglob("*.npy")),
        "--out",
        tmp_path / "a.png",
    ]
    assert "Give several" in ocp("filters", *words, fails=True).err
