"""One rank on each of up to two GPUs, under NCCL."""

import os
import subprocess
import sys

import pytest
import torch

from ocp_mmaction.workflows.configs import CONFIGS
from tests.engine.test_distributed import free_port
from tests.processes import TEST, TRAIN


def train_and_test(ranks, write_ramps, folder):
    """What testing prints."""
    train, test = (write_ramps(folder / str(size), sizes=(size, size)) for size in (10, 2))
    launch = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    options = [
        "--launcher",
        "pytorch",
        "--work-dir",
        folder / "run",
        "--cfg-options",
        "train_cfg.max_epochs=2",
    ]
    options += [f"data.train={train}", f"data.test={test}", f"data.store={folder / 'store'}"]
    config = CONFIGS / "_base_/paper.py"
    environment = os.environ | dict(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    for script in ([TRAIN, config], [TEST, config, folder / "run/epoch_2.pth"]):
        run = subprocess.run([*launch, *script, *options], env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_ranks_train_and_test(gpu, write_ramps, tmp_path):
    if torch.device(gpu).type != "cuda":
        pytest.skip("NCCL needs NVIDIA's GPUs")
    assert "acc/top1: 1.0000" in train_and_test(min(2, torch.cuda.device_count()), write_ramps, tmp_path)
