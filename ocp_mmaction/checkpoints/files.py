"""Reading and writing checkpoint files. Reading runs no code from them."""

import io
import os
import re
import zipfile
from pathlib import Path
from typing import Any

import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path
from ocp_mmaction.pickles import MoreThanDataError, load_torch
from ocp_mmaction.wording import some

_OUR_TENSOR = re.compile(r"cls_head\.(normalise|scaling)\.")


class MoreThanWeightsError(InputError):
    """Loading the checkpoint would build objects that could run code."""


def read_checkpoint(filename: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """Read one of this package's checkpoints, and check it against the archive's checksums."""
    path = _checkpoint_at(filename)
    return _checked(path, _load_weights(path, map_location))


def load_from_local(filename: str, map_location: Any) -> Any:
    """mmengine's loader of local files, whose name it logs. On any PyTorch, its switch lets code run."""
    path = _checkpoint_at(filename)
    try:
        content = _load_weights(path, map_location)
    except MoreThanWeightsError:
        if os.environ.get("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "").lower() not in ("1", "y", "yes", "true"):
            raise
        return torch.load(path, map_location=map_location, weights_only=False)
    state = content.get("state_dict") if isinstance(content, dict) else None
    is_ours = isinstance(state, dict) and any(_OUR_TENSOR.search(str(name)) for name in state)
    return _checked(path, content) if is_ours else content


def write_checkpoint(path: Path, checkpoint: dict[str, Any]) -> None:
    """Write a checkpoint whole or not at all."""
    content = io.BytesIO()  # on a full disk, `torch.save` would not say what is wrong
    torch.save(checkpoint, content)
    with atomic_path(path) as partial:
        partial.write_bytes(content.getbuffer())


def _runner_methods() -> dict[type, tuple[str, ...]]:
    """The methods that mmengine's own log history and schedules name in a checkpoint."""
    from mmengine.logging import HistoryBuffer
    from mmengine.optim import OneCycleParamScheduler

    return {
        HistoryBuffer: ("min", "max", "mean", "current"),
        OneCycleParamScheduler: ("_annealing_cos", "_annealing_linear"),
    }


def _known_method(owner: type, name: str) -> Any:
    """Stands in for `getattr`."""
    if name not in _runner_methods().get(owner, ()):
        raise MoreThanDataError(f"it names {getattr(owner, '__name__', 'object')}.{name}")
    return getattr(owner, name)


def _checkpoint_at(name: str | Path) -> Path:
    """The file itself, or the model in a folder of `ocp train`. Among a run's epochs the user chooses."""
    path = Path(name).expanduser()
    for file in (path, path / "model.pth"):
        if file.is_file():
            return file
    if not path.is_dir():
        raise InputError(f"{path}: no such checkpoint. Give the path of a .pth file.")
    held = sorted(path.glob("*.pth"), key=lambda file: -file.stat().st_mtime)
    remedy = f"Name one of its checkpoints: {some(held)}" if held else "Give the checkpoint, a .pth file."
    raise InputError(f"{path} is a folder without a model.pth. {remedy}")


def _load_weights(path: Path, map_location: Any) -> Any:
    data = path.read_bytes()
    try:
        return load_torch(data, map_location, also=_allowed(data))
    except MoreThanDataError as error:
        raise MoreThanWeightsError(
            f"{path} holds more than weights: {error}, and loading that could run code. If you trust the "
            "file, load it with torch.load(..., weights_only=False) and save its state_dict alone."
        ) from error
    except Exception as error:  # damage surfaces in the zip reader, the unpickler or the tensors
        raise _damaged(path) from error


def _allowed(data: bytes) -> dict[str, Any]:
    """What mmengine's checkpoints name, and what the user has told PyTorch to trust."""
    allowed: dict[str, Any] = {"builtins.getattr": _known_method}
    # Those take over a second to import, and the checkpoints of `ocp train` name none.
    runner_classes = _runner_methods() if b"mmengine." in data else {}
    for each in (*runner_classes, *torch.serialization.get_safe_globals()):
        value, name = each if isinstance(each, tuple) else (each, f"{each.__module__}.{each.__qualname__}")
        allowed.setdefault(name, value)
    return allowed


def _checked(path: Path, content: Any) -> dict[str, Any]:
    """PyTorch writes a checksum for each tensor, but never reads them."""
    try:
        with zipfile.ZipFile(path) as archive:
            is_whole = archive.testzip() is None
        # `Runner.resume` would evaluate this text as Python.
        content.get("meta", {}).pop("config", None)
    except Exception as error:  # a damaged header can raise nearly anything
        raise _damaged(path) from error
    if not is_whole:
        raise _damaged(path)
    return content


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is no checkpoint. Copy it again, or use another checkpoint.")
