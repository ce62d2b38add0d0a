import json
import re
import shutil

import pytest

from ocp_mmaction.workflows import demo
from ocp_mmaction.workflows.configs import load_config


@pytest.fixture
def small_demo(ocp, video_run, drawn_videos, small_cnn, small_options, tmp_path, monkeypatch):
    """Runs the demo on the tests' videos."""
    shutil.copytree(video_run.out / "features", tmp_path / "features")

    def paths(folder, *_):
        return [folder / path.parent.name / path.name for path in (drawn_videos / folder.name).glob("*/*")]

    def draw(folder, *_):
        shutil.copytree(drawn_videos / folder.name, folder, dirs_exist_ok=True)

    monkeypatch.setattr(demo, "set_paths", paths)
    monkeypatch.setattr(demo, "draw_set", draw)
    monkeypatch.setattr(demo, "load_config", lambda path: load_config(path, small_options[1:-1]))
    return lambda **more: ocp("demo", "--out", tmp_path, "--weights", small_cnn["weights"], **more)


def test_the_demo_learns_the_order_explains_a_clip_and_can_run_again(small_demo, tmp_path):
    done = small_demo()
    metrics = json.loads((tmp_path / "demo_model/metrics.json").read_text())
    assert metrics["top1"] == 1
    assert re.search(r"order-aware pooling +100\.0%", done.out)
    assert re.search(rf"average pooling +{metrics['average_pooling']['top1']:.1%}", done.out)
    assert (tmp_path / "explanation.png").is_file()
    assert small_demo().out == done.out


@pytest.mark.parametrize(
    "own", ["videos/train/mine/a.mp4", "videos/b.mp4", "demo_model/model.pth", "explanation.png"]
)
def test_a_folder_with_the_user_s_own_files_is_refused(small_demo, tmp_path, own):
    (tmp_path / own).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / own).write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    assert f"{own} is not the demo's" in small_demo(fails=True).err
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / own).read_text() == "mine"
