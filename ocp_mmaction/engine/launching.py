"""Distributed runs on any device. mmengine selects a GPU, and stock configs NCCL, even without one."""

import os
import subprocess
from datetime import timedelta
from typing import Any

import mmengine.dist
from mmaction.registry import MODEL_WRAPPERS
from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel
from torch import distributed, nn

from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.devices import requested_device

# The command that starts each launcher, and its variables for the rank, the world size and the local rank.
_LAUNCHERS = {
    "pytorch": ("torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK"),
    "slurm": ("srun", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"),
    "mpi": ("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
}


@MODEL_WRAPPERS.register_module()
class AnyDeviceDataParallel(MMDistributedDataParallel):
    """The runner always passes `device_ids`, which PyTorch refuses for a model on the CPU."""

    def __init__(self, module: nn.Module, device_ids: list[int], **options: Any) -> None:
        super().__init__(module, device_ids=None if get_device() == "cpu" else device_ids, **options)


def launch_on_any_device(cfg: Any) -> None:
    """Join the other ranks, if the config has a launcher, before the runner would try to."""
    if cfg.get("launcher", "none") == "none":
        return
    if not mmengine.dist.is_distributed():
        join_ranks(cfg["launcher"], **cfg.get("env_cfg", {}).get("dist_cfg", {}))
    if not cfg.get("model_wrapper_cfg"):
        cfg["model_wrapper_cfg"] = dict(
            type="mmaction.AnyDeviceDataParallel",
            broadcast_buffers=False,
            find_unused_parameters=cfg.get("find_unused_parameters", False),
        )


def join_ranks(launcher: str, **options: Any) -> None:
    """Start the process group. The options are a config's `env_cfg.dist_cfg`."""
    if launcher not in _LAUNCHERS:
        raise InputError(f"There is no launcher {launcher!r}. Choose none, {', '.join(_LAUNCHERS)}.")
    starter, *variables = _LAUNCHERS[launcher]
    if variables[0] not in os.environ:
        raise InputError(f"--launcher {launcher} needs {variables[0]} set. Start the command with {starter}.")
    if str(requested_device() or get_device()) != "cpu":
        mmengine.dist.init_dist(launcher, **options)
        return
    for name, variable in zip(_LAUNCHERS["pytorch"][1:], variables, strict=True):
        os.environ[name] = os.environ.get(variable, "0")
    os.environ["MASTER_PORT"] = str(options.get("port") or os.environ.get("MASTER_PORT", 29500))
    if launcher == "slurm" and "MASTER_ADDR" not in os.environ:
        nodes = ["scontrol", "show", "hostname", os.environ["SLURM_NODELIST"]]
        os.environ["MASTER_ADDR"] = subprocess.check_output(nodes, text=True).split()[0]
    timeout = options.get("timeout")
    distributed.init_process_group("gloo", timeout=timedelta(seconds=timeout) if timeout else None)
