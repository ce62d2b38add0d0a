"""Every repair that mmaction2 1.2.0 needs on today's libraries. Importing this module makes them.

It must be imported before `mmaction.models`. `custom_imports` runs early enough for that in training,
testing and `init_recognizer`.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import ModuleType
from typing import IO, Any
from unittest import mock

import mmaction
import mmaction.utils.dependency
import mmengine.dist
import mmengine.fileio.file_client
import mmengine.hooks.checkpoint_hook
import mmengine.runner.runner
import numpy as np
import torch
from mmengine.device import get_device
from mmengine.hooks import CheckpointHook
from mmengine.logging import HistoryBuffer
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import CheckpointLoader, save_checkpoint

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path, remove_abandoned

_LAUNCHERS = {
    "pytorch": ("RANK", "torchrun"),
    "slurm": ("SLURM_PROCID", "srun"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "mpirun"),
}
_save_and_prune = CheckpointHook._save_checkpoint_with_step


def _stand_in_for_drn() -> None:
    """The wheel lacks the folder `localizers/drn`, without which `mmaction.models` does not import."""
    if (Path(mmaction.__file__).parent / "models/localizers/drn").is_dir():
        return

    class DRN:
        def __init__(self, *args: object, **kwargs: object) -> None:
            raise ImportError("mmaction2's wheel lacks the DRN localizer. Install mmaction2 from source.")

    module = ModuleType("mmaction.models.localizers.drn.drn")
    module.DRN = DRN  # type: ignore[attr-defined]
    sys.modules.setdefault(module.__name__, module)


def _turn_off_broken_multimodal_models() -> None:
    """VindLU, which `mmaction.models` imports wherever transformers is, needs names that 4.56 dropped."""
    try:
        installed = tuple(map(int, version("transformers").split(".")[:2]))
    except PackageNotFoundError:
        return
    if installed >= (4, 56):
        mmaction.utils.dependency.WITH_MULTIMODAL = False


def _history_statistic(owner: object, name: str) -> Any:
    """Stands in for `getattr`, with which a checkpoint's log history names its own methods."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise TypeError(f"it asks for the attribute {name!r}")
    return getattr(HistoryBuffer, name)


def read_checkpoint(filename: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """Read a checkpoint without running any code from it.

    `torch.load` is `weights_only` now, and so refuses the log history in mmengine's checkpoints.
    """
    path = Path(filename).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint. Give the path of a .pth file.")
    rebuild_array, rebuild_scalar = np.empty(0).__reduce__()[0], np.float64(0).__reduce__()[0]
    allowed = [
        HistoryBuffer,
        np.ndarray,
        np.dtype,
        *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"),
        rebuild_array,
        rebuild_scalar,
        # The model zoo's checkpoints were written under NumPy 1.
        (rebuild_array, "numpy.core.multiarray._reconstruct"),
        (rebuild_scalar, "numpy.core.multiarray.scalar"),
        (_history_statistic, "builtins.getattr"),
    ]
    try:
        with torch.serialization.safe_globals(allowed):  # type: ignore[arg-type]
            checkpoint = torch.load(path, map_location=map_location, weights_only=True)
        # `Runner.resume` would evaluate this text as Python.
        checkpoint.get("meta", {}).pop("config", None)
    except Exception as error:  # damage surfaces in the zip reader, the unpickler or the tensors
        raise InputError(
            f"{path} is damaged, is no checkpoint, or holds more than weights ({type(error).__name__}). "
            "Copy it again, or use another checkpoint."
        ) from error
    return checkpoint


def load_from_local(filename: str, map_location: Any) -> dict[str, Any]:
    """`read_checkpoint` under the name from which mmengine cuts the backend's for its log."""
    return read_checkpoint(filename, map_location)


def _save_whole_checkpoint(checkpoint: dict[str, Any], filename: str, **options: Any) -> None:
    """mmengine writes in place, so a kill or a full disk would leave half a checkpoint."""
    if "://" in filename:
        save_checkpoint(checkpoint, filename, **options)
        return
    remove_abandoned(Path(filename).parent)
    with atomic_path(Path(filename)) as partial:
        save_checkpoint(checkpoint, str(partial), **options)


@contextmanager
def _open_whole(path: str, mode: str) -> Iterator[IO[str]]:
    """For `last_checkpoint`, which a kill would leave empty, stopping `--resume`."""
    with atomic_path(Path(path)) as partial, partial.open(mode) as file:
        yield file


def _save_then_prune(hook: CheckpointHook, *args: Any, **kwargs: Any) -> None:
    """mmengine deletes the oldest checkpoint first, which may be the only one."""
    outdated: list[str] = []
    with mock.patch.object(hook.file_backend, "remove", outdated.append):
        _save_and_prune(hook, *args, **kwargs)
    for path in outdated:
        if path != hook.last_ckpt:
            hook.file_backend.remove(path)


def init_dist(launcher: str, **options: Any) -> None:
    """mmengine selects a GPU, and stock configs NCCL, even where there is only a CPU."""
    if launcher not in _LAUNCHERS:
        raise InputError(f"There is no launcher {launcher!r}. Choose none, {', '.join(_LAUNCHERS)}.")
    variable, starter = _LAUNCHERS[launcher]
    if variable not in os.environ:
        raise InputError(f"--launcher {launcher} needs {variable} set. Start the command with {starter}.")
    if get_device() != "cpu":
        mmengine.dist.init_dist(launcher, **options)
        return
    with mock.patch.object(torch.cuda, "set_device"):
        mmengine.dist.init_dist(launcher, **options | {"backend": "gloo"})


class _DistributedDataParallel(MMDistributedDataParallel):
    """The runner always passes `device_ids`, which PyTorch refuses for a model on the CPU."""

    def __init__(self, module: torch.nn.Module, device_ids: list[int], **options: Any) -> None:
        super().__init__(module, device_ids=None if get_device() == "cpu" else device_ids, **options)


# mmcv-lite announces on every import that it lacks an operator which no recognizer uses.
warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")
# mmengine's own checkpoint hook uses two classes that it reports as deprecated.
mmengine.fileio.file_client.print_log = lambda *args, **kwargs: None
_stand_in_for_drn()
_turn_off_broken_multimodal_models()
CheckpointLoader.register_scheme("", load_from_local, force=True)
CheckpointHook._save_checkpoint_with_step = _save_then_prune
mmengine.hooks.checkpoint_hook.open = _open_whole
mmengine.runner.runner.save_checkpoint = _save_whole_checkpoint
mmengine.runner.runner.init_dist = init_dist
mmengine.runner.runner.MMDistributedDataParallel = _DistributedDataParallel
