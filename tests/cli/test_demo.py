import shutil

from ocp_mmaction.workflows import demo
from ocp_mmaction.workflows.configs import load_config


def test_the_demo_compares_the_poolings_and_explains_a_clip(
    ocp, video_run, drawn_videos, small_cnn, small_options, tmp_path, monkeypatch
):
    shutil.copytree(video_run.out / "features", tmp_path / "features")
    monkeypatch.setattr(demo, "draw_set", lambda to, **_: shutil.copytree(drawn_videos / to.name, to))
    monkeypatch.setattr(demo, "load_config", lambda path: load_config(path, small_options[1:-1]))
    done = ocp("demo", "--out", tmp_path, "--weights", small_cnn["weights"])
    assert "order-aware pooling" in done.out
    assert "average pooling" in done.out
    assert (tmp_path / "explanation.png").is_file()
