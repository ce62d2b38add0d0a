"""Every repair that mmaction2 1.2.0 needs on today's libraries. Importing this module makes them.

It must be imported before `mmaction.models`. `custom_imports` runs early enough for that in training,
testing and `init_recognizer`.
"""

import sys
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import mmaction
import mmaction.utils.dependency
import mmengine.dist
import mmengine.runner.runner
import numpy as np
import torch
from mmengine.device import get_device
from mmengine.logging import HistoryBuffer
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import CheckpointLoader

from ocp_mmaction.errors import InputError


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


def init_dist(launcher: str, **options: Any) -> None:
    """mmengine selects a GPU, and stock configs NCCL, even where there is only a CPU."""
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
_stand_in_for_drn()
_turn_off_broken_multimodal_models()
CheckpointLoader.register_scheme("", read_checkpoint, force=True)
mmengine.runner.runner.init_dist = init_dist
mmengine.runner.runner.MMDistributedDataParallel = _DistributedDataParallel
