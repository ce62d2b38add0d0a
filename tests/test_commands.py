"""The documented commands, as written, on real videos and with a small network."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture
def shell(real_data, small_cnn, tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("ucf101", "jhmdb"):
        (tmp_path / "data" / name).symlink_to(real_data / "data" / f"{name}-mini")
    for name in ("configs", "tools"):
        (tmp_path / name).symlink_to(REPOSITORY / name)
    small = [f"data.appearance.{name}={value}" for name, value in small_cnn.items()]
    small += ["data.video.short_side=120", "data.motion.gaussians=32", "data.motion.channels=512"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(command, *overrides, fails=False):
        words = [*command.split(), "--cfg-options", *small, *overrides]
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout + done.stderr

    return run


def top1(output):
    return float(re.search(r"acc/top1: ([\d.]+) +acc/top5: [\d.]+ +acc/mean1", output)[1])


def test_ucf101_trains_resumes_and_tests_under_mim(shell):
    assert "Preparing videos" in shell("mim train mmaction2 configs/ocp_ucf101.py", "train_cfg.max_epochs=5")
    resumed = shell("mim train mmaction2 configs/ocp_ucf101.py --resume")
    assert "resumed epoch: 5" in resumed
    assert "Preparing videos" not in resumed
    checkpoint = "work_dirs/ocp_ucf101/epoch_10.pth"
    score = top1(shell(f"python tools/test.py configs/ocp_ucf101.py {checkpoint}"))
    assert score == top1(shell(f"mim test mmaction2 configs/ocp_ucf101.py --checkpoint {checkpoint}"))
    assert score >= 0.5  # chance is a third


def test_jhmdb_trains_on_a_chosen_split_and_is_refused_on_another(shell):
    shell("ocp prepare configs/ocp_jhmdb.py", "data.split=2")
    assert "Preparing videos" not in shell("python tools/train.py configs/ocp_jhmdb.py", "data.split=2")
    test = "python tools/test.py configs/ocp_jhmdb.py work_dirs/ocp_jhmdb_split2/epoch_10.pth"
    assert top1(shell(test, "data.split=2")) > 0.5  # chance is a quarter
    refusal = shell(test, "data.split=1", fails=True)
    assert "are training clips too" in refusal
    assert "Traceback" not in refusal
