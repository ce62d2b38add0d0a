"""Loading pickles and PyTorch's files without running anything that they name."""

import io
import pickle
from collections import OrderedDict
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch


def load_pickle(data: bytes) -> Any:
    """The arrays, tensors and plain values in a pickle."""
    return _ArrayUnpickler(io.BytesIO(data)).load()


def load_torch(data: bytes) -> Any:
    """The arrays, tensors and plain values that `torch.save` wrote.

    Before 2.6, `weights_only` lets two things run code: TorchScript, and tar archives. PyTorch looks for
    the latter only in a file on disk, hence the bytes.
    """
    if not data.startswith(b"PK\3\4"):  # the format before 1.6, which pickled tensors still use
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    if b"constants.pkl" in data:
        raise pickle.UnpicklingError("it is a TorchScript program")
    # Our list is shorter than that of `weights_only`, but has NumPy's arrays.
    restricted = SimpleNamespace(Unpickler=_ArrayUnpickler, __name__=__name__)
    return torch.load(io.BytesIO(data), map_location="cpu", pickle_module=restricted, weights_only=False)


_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "torch.Size": torch.Size,
    "torch.storage._load_from_bytes": load_torch,  # the original unpickles without restriction
    "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "numpy._core.multiarray._reconstruct": np.empty(0).__reduce__()[0],
    "numpy._core.multiarray.scalar": np.float32(0).__reduce__()[0],
    "numpy._core.numeric._frombuffer": np.empty(1).__reduce_ex__(5)[0],
    "_codecs.encode": str.encode,  # how protocol 2, mmengine's default, spells bytes
}


class _ArrayUnpickler(pickle.Unpickler):
    """Builds tensors and arrays, and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy.core.", "numpy._core.")  # as NumPy 1 wrote it
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"loading it would run {key}")
        return _ALLOWED[key]
