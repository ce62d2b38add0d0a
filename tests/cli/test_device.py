import pytest

from ocp_mmaction.workflows.configs import CONFIGS


@pytest.mark.parametrize(
    "words",
    [
        ["train", "clips", "--out", "out"],
        ["test", "model.pth", "clips", "--out", "out"],
        ["predict", "model.pth", "clips"],
        ["filters", "model.pth", "clips"],
        ["prepare", CONFIGS / "ocp_jhmdb.py"],
        ["demo"],
    ],
    ids=lambda words: words[0],
)
def test_a_missing_device_is_refused_before_anything_is_read_or_written(ocp, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Cannot use the device 'cuda:99'" in ocp(*words, "--device", "cuda:99", fails=True).err
    assert not list(tmp_path.iterdir())
