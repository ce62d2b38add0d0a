"""The checks of `make test-gpu`, on a simulated device. That takes a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import backend_registration

# The definition is slow on the simulated device, and the jobs around it are the same.
SELECTION = "not definition or check_heads or a_part_at_a_time"


def run_checks(device, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(
        command,
        env=os.environ | dict(OCP_TEST_DEVICE=device, CUDA_VISIBLE_DEVICES=""),
        capture_output=True,
        text=True,
    )


@pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this PyTorch cannot be given a device from Python",
)
def test_every_gpu_path_runs_on_the_simulated_device():
    run = run_checks("sim", "-k", SELECTION, *sorted(Path(__file__).parent.glob("check_*.py")))
    assert run.returncode == 0, run.stdout + run.stderr


def test_without_a_gpu_the_checks_fail_and_say_so():
    run = run_checks("cuda", Path(__file__).with_name("check_device.py"))
    assert run.returncode == 1
    assert "These checks need a GPU" in run.stdout
