"""Loading pickles and PyTorch's files without running anything that they name.

`weights_only` is not enough. Before PyTorch 2.6 it runs TorchScript and unpacks tar archives
(CVE-2025-32434). Before 2.10 it assigns to items of tensors, and believes the size that a file gives a
storage (CVE-2026-24747).
"""

import argparse
import io
import pickle
import tarfile
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import torch

_USUAL: dict[int, Callable] = pickle._Unpickler.dispatch  # what each opcode does


class MoreThanDataError(pickle.UnpicklingError):
    """The file is well formed, but loading it could run code."""


def load_pickle(data: bytes) -> Any:
    """The arrays, tensors and plain values in a pickle."""
    return _DataUnpickler(io.BytesIO(data)).load()


def load_torch(data: bytes, map_location: Any = "cpu", also: Mapping[str, Any] | None = None) -> Any:
    """The arrays, tensors and plain values that `torch.save` wrote.

    Args:
        data: The file's content.
        map_location: As for `torch.load`.
        also: Further classes and functions that the file may use, by their full names.
    """
    with suppress(tarfile.TarError), tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
        if tar.next():
            raise MoreThanDataError("it is a tar archive")
    is_zip = data.startswith(b"PK\3\4")  # if not, the format before 1.6, which pickled tensors still use

    class Unpickler(_DataUnpickler):
        allowed = _DataUnpickler.allowed | dict(also or {})
        archive = torch.PyTorchFileReader(io.BytesIO(data)) if is_zip else None

    # `torch.load` ends in these two calls, but takes no unpickler under TORCH_FORCE_WEIGHTS_ONLY_LOAD.
    module = SimpleNamespace(Unpickler=Unpickler, load=lambda file, **_: Unpickler(file).load())
    if Unpickler.archive is None:
        return torch.serialization._legacy_load(io.BytesIO(data), map_location, module, encoding="utf-8")
    if "constants.pkl" in Unpickler.archive.get_all_records():
        raise MoreThanDataError("it is a TorchScript program")
    try:
        return torch.serialization._load(Unpickler.archive, map_location, module, encoding="utf-8")
    finally:
        Unpickler.archive = None  # a class outlives this call, and would keep the whole file in memory


def require_only_weights(path: str | Path) -> None:
    """Raise unless another library may be left to open this file of weights."""
    if not str(path).endswith(".safetensors"):
        # timm's training script stores its arguments beside the weights.
        load_torch(Path(path).read_bytes(), also={"argparse.Namespace": argparse.Namespace})


def _acting_on(kind: type, opcode: bytes, target: Callable[[Any], Any]) -> dict[int, Callable]:
    """An entry for an unpickler's `dispatch`: the opcode as usual, if what it changes is of this kind."""

    def load(unpickler: Any) -> None:
        if not isinstance(target(unpickler), kind):
            raise MoreThanDataError(f"it writes into an object of type {type(target(unpickler)).__name__}")
        _USUAL[opcode[0]](unpickler)

    return {opcode[0]: load}


class _DataUnpickler(pickle._Unpickler):
    """Builds tensors and arrays, and nothing else. Only the Python unpickler lets opcodes be replaced."""

    archive: ClassVar[Any] = None
    allowed: ClassVar[dict[str, Any]] = {
        "builtins.bytes": bytes,
        "builtins.complex": complex,
        "builtins.set": set,
        "_codecs.encode": str.encode,  # how protocol 2, the default of mmengine and PyTorch, spells bytes
        "collections.Counter": Counter,
        "collections.OrderedDict": OrderedDict,
        "numpy.dtype": np.dtype,
        "numpy.ndarray": None,  # only ever an argument of the next; called, it takes bytes for pointers
        "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0),
        "numpy._core.multiarray.scalar": np.float32(0).__reduce__()[0],
        "numpy._core.numeric._frombuffer": np.empty(1).__reduce_ex__(5)[0],
        "torch.Size": torch.Size,
        "torch.device": torch.device,
        "torch.Tensor": None,  # only ever an argument of the next, which would also set a tensor's attributes
        "torch._tensor._rebuild_from_type_v2": lambda rebuild, _, arguments, __: rebuild(*arguments),
        "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
        "torch._utils._rebuild_parameter_with_state": lambda *args: torch._utils._rebuild_parameter(
            *args[:3]
        ),
        "torch._utils._rebuild_tensor": torch._utils._rebuild_tensor,
        "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
        "torch._utils._rebuild_tensor_v3": torch._utils._rebuild_tensor_v3,
        "torch.storage.UntypedStorage": SimpleNamespace(dtype=torch.uint8),
        "torch.storage._load_from_bytes": lambda data: load_torch(data),  # the original has no restriction
        **{str(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)},
    }
    stack: list[Any]

    def find_class(self, module: str, name: str) -> Any:
        # NumPy 1 and protocol 2 have other names for two modules.
        key = f"{module}.{name}".replace("numpy.core.", "numpy._core.").replace("__builtin__.", "builtins.")
        if key not in self.allowed:
            raise MoreThanDataError(f"it names {key}")
        return self.allowed[key]

    def _load_state(self) -> None:
        target = self.stack[-2]
        if not isinstance(target, np.dtype | np.ndarray) and type(target) not in self.allowed.values():
            raise MoreThanDataError(f"it sets the state of an object of type {type(target).__name__}")
        _USUAL[pickle.BUILD[0]](self)

    def _load_storage(self) -> None:
        kind, storage, key, _, count = self.stack[-1][:5]
        if kind != "storage":
            raise MoreThanDataError("it holds the source of a class")
        if self.archive and len(self.archive.get_record(f"data/{key}")) != count * storage.dtype.itemsize:
            raise pickle.UnpicklingError("a tensor is not of the size that the file gives it")
        _USUAL[pickle.BINPERSID[0]](self)

    dispatch: ClassVar[dict[int, Callable]] = {
        **_USUAL,
        **_acting_on(dict, pickle.SETITEM, lambda self: self.stack[-3]),
        **_acting_on(dict, pickle.SETITEMS, lambda self: self.metastack[-1][-1]),
        **_acting_on(list, pickle.APPEND, lambda self: self.stack[-2]),
        **_acting_on(list, pickle.APPENDS, lambda self: self.metastack[-1][-1]),
        pickle.BUILD[0]: _load_state,
        pickle.BINPERSID[0]: _load_storage,
    }
