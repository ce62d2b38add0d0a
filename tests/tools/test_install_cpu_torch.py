"""The script with the real pip, in a dry run, against an index of two empty wheels."""

import os
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "tools" / "install_cpu_torch.sh"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux gets CUDA from PyPI")


@pytest.fixture
def index(tmp_path):
    for name in ("torch", "torchvision"):
        (tmp_path / name).mkdir()
        wheel = f"{name}-9+cpu-py3-none-any.whl"
        (tmp_path / name / "index.html").write_text(f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>')
        with zipfile.ZipFile(tmp_path / name / wheel, "w") as archive:
            info = f"{name}-9+cpu.dist-info"
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 9+cpu\n")
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
    return tmp_path.as_uri()


def install(folder, index, gpu=False):
    (folder / "nvidia-smi").write_text("#!/bin/sh\n" + ("true" if gpu else "false"))
    (folder / "nvidia-smi").chmod(0o755)
    environment = dict(
        PATH=f"{folder}{os.pathsep}{os.environ['PATH']}",
        TORCH_INDEX=index,
        PIP_CONFIG_FILE=os.devnull,
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        PIP_DRY_RUN="1",
        PIP_IGNORE_INSTALLED="1",
    )
    command = [SCRIPT, sys.executable]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def test_a_machine_without_a_gpu_gets_the_cpu_build(tmp_path, index):
    assert "Would install torch-9+cpu torchvision-9+cpu" in install(tmp_path, index)


def test_a_gpu_or_an_empty_index_leaves_torch_to_pypi(tmp_path, index):
    assert install(tmp_path, index, gpu=True) == install(tmp_path, "") == ""


def test_an_index_that_is_out_of_reach_does_not_stop_the_install(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "out of reach" in install(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}")
