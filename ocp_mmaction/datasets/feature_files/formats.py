"""The table of readers. Each gives a file's array, its arrays by name, or a `Table`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from ocp_mmaction.pickles import load_pickle, load_torch

from .tables import read_table

_MAPPED_FROM = 1 << 17  # bytes; a smaller file is read faster than it is mapped


def read_npy(path: Path) -> np.ndarray:
    """A file's array. A large one is memory-mapped, copy-on-write. The file does not stay open."""
    with path.open("rb") as file:
        if path.stat().st_size < _MAPPED_FROM:
            array = np.lib.format.read_array(file, allow_pickle=False)
        else:
            layout = np.lib.format.open_memmap(path, mode="r")
            end = file.seek(layout.offset + layout.nbytes)
            # NumPy's map would hold a file descriptor, and a batch can need more than macOS's 256.
            content = torch.from_file(os.fsencode(path), False, end, dtype=torch.uint8, device="cpu").numpy()  # type: ignore[arg-type]
            array = np.ndarray(layout.shape, layout.dtype, content, layout.offset, layout.strides)
        if file.read(8).startswith(np.lib.format.MAGIC_PREFIX):  # saved frame by frame into one open file
            raise ValueError("it holds several arrays, one after another")
    return array


def _npz(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))


def _pickle(path: Path) -> Any:
    return load_pickle(path.read_bytes())


def _torch(path: Path) -> Any:
    return load_torch(path.read_bytes())


def _matlab(path: Path) -> dict[str, Any]:
    from pymatreader import read_mat

    return {name: value for name, value in read_mat(path).items() if not name.startswith("__")}


def _hdf5(path: Path) -> dict[str, Any]:
    """The datasets, unread: the file may hold far more than the features. It closes with the last of them."""
    import h5py

    datasets = {}

    def collect(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            if item.external or item.is_virtual:
                raise ValueError(f"its dataset {name!r} points to other files")
            fields = item.dtype.names  # as in the tables of pandas and DeepLabCut
            datasets.update({f"{name}/{field}": item[field] for field in fields} if fields else {name: item})

    h5py.File(path, "r").visititems(collect)
    return datasets


# Where one clip is saved in several formats, the first is read.
READERS: dict[str, Callable[[Path], Any]] = {
    ".npy": read_npy,
    ".npz": _npz,
    ".pkl": _pickle,
    ".pt": _torch,
    ".pth": _torch,
    ".safetensors": safetensors.torch.load_file,
    ".mat": _matlab,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
}
FEATURE_SUFFIXES = frozenset(READERS)
TABLE_SUFFIXES = frozenset(suffix for suffix, reader in READERS.items() if reader is read_table)
