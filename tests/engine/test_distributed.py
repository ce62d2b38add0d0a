"""Two ranks on loopback, on seven training clips and three test clips."""

import os
import re
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest
import torch

from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.engine import FeatureRunner
from ocp_mmaction.features.motion import MotionCodebook
from tests.processes import OCP, TEST, TRAIN, Command, start_server, stored, write_config

LOOPBACK = dict(GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo")
TIMEOUT = 15  # seconds that the launcher's own group waits. Both tasks must start within it, on any machine.


@pytest.fixture(scope="module")
def config(small_data, drawn_videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    videos = shutil.copytree(drawn_videos, folder / "videos")
    # Under the wrong label, so that counting any test clip twice changes the accuracy.
    (videos / "train/slide-spin/train3.mp4").rename(videos / "test/spin-slide/wrong.mp4")
    path = write_config(folder, dict(small_data, train=str(videos / "train"), test=str(videos / "test")))
    start_server(path)
    return path


@pytest.fixture(scope="module")
def alone(config, tmp_path_factory):
    """The folder in which one process has prepared and trained."""
    folder = tmp_path_factory.mktemp("alone")
    Command(folder, TRAIN, config, "--cfg-options", "train_cfg.max_epochs=2").wait()
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def torchrun(folder, *words, fault=None):
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    options += ["--start-method=fork", "--run-path"]  # spares each rank its imports
    return Command(
        folder, Path(sys.executable).with_name("torchrun"), *options, *words, fault=fault, **LOOPBACK
    ).wait()


def metrics(command):
    return re.findall(r"acc/(\w+): ([\d.]+)", command.output)


def fit_slowly():
    fit = MotionCodebook.fit
    MotionCodebook.fit = lambda *arguments: time.sleep(TIMEOUT + 1) or fit(*arguments)


def test_two_ranks_prepare_the_features_of_one_and_decode_each_video_once(config, alone, tmp_path):
    prepared = torchrun(tmp_path, OCP, "prepare", config)
    assert stored(tmp_path) == stored(alone)
    assert prepared.decoded == sorted(config.parent.rglob("*.mp4"))


def keep_each_rank_s_parameters():
    train = FeatureRunner.train
    FeatureRunner.train = lambda runner: torch.save(
        {name: each.data for name, each in train(runner).named_parameters()}, f"rank{runner.rank}.pt"
    )


def test_two_ranks_train_and_give_the_test_metrics_of_one(config, alone, tmp_path):
    words = TRAIN, config, "--launcher", "pytorch", "--cfg-options", "train_cfg.max_epochs=2"
    torchrun(tmp_path, *words, fault=keep_each_rank_s_parameters)
    # The ranks see different clips, so only shared gradients keep their parameters the same.
    torch.testing.assert_close(*(torch.load(tmp_path / f"rank{n}.pt") for n in (0, 1)), rtol=0, atol=0)
    assert stored(tmp_path) == stored(alone)
    together, single = (read_checkpoint(each / "run/epoch_2.pth")["state_dict"] for each in (tmp_path, alone))
    # The sampler pads the second rank's share with one clip, so the gradients differ a little.
    torch.testing.assert_close(together, single, rtol=0, atol=1e-2)
    expected = metrics(Command(tmp_path, TEST, config, "run/epoch_2.pth").wait())
    assert expected[0] in [("top1", "0.3333"), ("top1", "0.6667")]
    assert metrics(torchrun(tmp_path, TEST, config, "run/epoch_2.pth", "--launcher", "pytorch")) == expected


def test_slurm_s_tasks_share_the_work_and_outwait_a_slow_fit(config, alone, tmp_path):
    scontrol = tmp_path / "scontrol"
    scontrol.write_text("#!/bin/sh\necho 127.0.0.1\n")
    scontrol.chmod(0o755)
    job = dict(SLURM_NTASKS="2", SLURM_NODELIST="node1", SLURM_CPUS_PER_TASK="1", MASTER_PORT=free_port())
    job |= LOOPBACK | dict(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    words = (
        OCP,
        "prepare",
        config,
        "--launcher=slurm",
        "--cfg-options",
        f"env_cfg.dist_cfg.timeout={TIMEOUT}",
    )
    tasks = [
        Command(tmp_path, *words, fault=fit_slowly, SLURM_PROCID=n, SLURM_LOCALID=n, **job) for n in "01"
    ]
    first, second = (task.wait().decoded for task in tasks)
    assert sorted(first + second) == sorted(config.parent.rglob("*.mp4"))
    # Each tracks two videos for the fit, then takes five, of which those four need no decoding.
    assert min(len(first), len(second)) >= 3
    assert stored(tmp_path) == stored(alone)


@pytest.mark.parametrize(
    ("launcher", "advice"), [("pytorch", "torchrun"), ("slurm", "srun"), ("ssh", "Choose")]
)
def test_a_launcher_that_did_not_start_the_command_is_a_message(config, tmp_path, launcher, advice):
    output = Command(tmp_path, OCP, "prepare", config, "--launcher", launcher).wait(1).output
    assert advice in output
    assert "Traceback" not in output
