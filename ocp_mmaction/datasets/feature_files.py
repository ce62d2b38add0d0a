"""Reading frame features that other tools wrote, as (time, channels).

Only mmaction2's extractor, which pickles tensors, writes (channels, time) as well. Any other file is taken as
(time, channels) and refused if that does not fit: turning those that look turned would miss the square ones.
"""

import io
import pickle
from collections import Counter, OrderedDict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ocp_mmaction.errors import InputError

FEATURE_SUFFIXES = frozenset({".npy", ".npz", ".pkl"})

_FEATURE_KEYS = {"feature", "features", "feat", "feats"}
# The widths of mmaction2's 3-D backbones, and the most steps that they give a clip.
_WIDTHS_3D, _MAX_STEPS_3D = {192, 256, 384, 432, 512, 768, 1024, 1280, 1408, 2048}, 64
_SAVE_AGAIN = "Save it as a (time, channels) array with numpy.save."


def is_feature_file(path: Path | str) -> bool:
    """Whether the name is that of a feature file, and not of the rate or times that video_features adds."""
    path = Path(path)
    if path.suffix.lower() not in FEATURE_SUFFIXES or path.stem.endswith("_timestamps_ms"):
        return False
    stem = path.stem.removesuffix("_fps")
    return stem == path.stem or not path.with_stem(f"{stem}_timestamps_ms").exists()


def read_features(path: Path | str, channels: int | None = None) -> np.ndarray:
    """Read one clip's features from `.npy`, `.npz` or `.pkl`. No code in the file is run.

    Args:
        path: The file.
        channels: The width it must have; `common_width` finds that of a set.

    Returns:
        Finite, contiguous (time, channels) values: float16 if stored so, else float32. A float16 `.npy` is
        memory-mapped, copy-on-write, and so holds a file descriptor while it is alive.
    """
    path = Path(path)
    array, either_way = _read_matrix(path)
    rows, columns = array.shape
    if channels is None:
        channels = _likely_width(path, rows, columns) if either_way else columns
    if either_way and rows == channels:
        if columns == channels > 1:
            raise _unknown_time_axis(path, rows, columns)
        array = array.T
    elif columns != channels:
        remedy = "Extract all features with one model, and set the width to theirs."
        if rows == channels:
            remedy = f"It looks transposed. {_SAVE_AGAIN}"
        raise InputError(f"{path} has shape {array.shape}, but (time, {channels}) is needed. {remedy}")

    with np.errstate(over="ignore"):
        if array.dtype == np.float16:
            array = np.ascontiguousarray(array)
        else:
            array = np.array(array, np.float32, order="C")
    if not np.isfinite(array).all():
        step, channel = np.argwhere(~np.isfinite(array))[0]
        raise InputError(
            f"{path} has a value that is not finite in float32 (step {step}, channel {channel}). "
            "Extract it again, or leave it out."
        )
    return array


def common_width(paths: Iterable[Path | str]) -> int:
    """The number of channels that the files share: the axis that stays the same while lengths differ.

    Files that cannot be read are left for `read_features` to name, unless there is no other.
    """
    shapes: dict[Path, tuple[int, ...]] = {}
    possible: dict[Path, set[int]] = {}
    failure = None
    for path in map(Path, paths):
        try:
            array, either_way = _read_matrix(path)
        except InputError as error:
            failure = failure or error
            continue
        shapes[path], possible[path] = array.shape, set(array.shape if either_way else array.shape[1:])
    if not shapes:
        raise failure or InputError("There are no feature files to take a width from. Give at least one.")
    first = next(iter(shapes))
    shared = set.intersection(*possible.values())
    if shared:
        return shared.pop() if len(shared) == 1 else _likely_width(first, *shapes[first])

    [(width, _)] = Counter(size for sizes in possible.values() for size in sizes).most_common(1)
    odd = [path for path in shapes if width not in possible[path]]
    usual = next(path for path in shapes if width in possible[path])
    remedy = "Extract all features with one model."
    if len({shape[0] for shape in shapes.values()}) == 1 or shapes[odd[0]][0] == width:
        remedy += " If files are transposed, save them as (time, channels)."
    raise InputError(
        f"{odd[0]} has shape {shapes[odd[0]]}, but {usual} has {shapes[usual]}: {len(odd)} of "
        f"{len(shapes)} files do not have {width} channels. {remedy}"
    )


def _likely_width(path: Path, rows: int, columns: int) -> int:
    """The extractor samples every video to one length, so only its backbones' widths tell the axes apart."""
    if rows not in _WIDTHS_3D:
        return columns
    if columns <= _MAX_STEPS_3D:
        return rows
    raise _unknown_time_axis(path, rows, columns)


def _unknown_time_axis(path: Path, rows: int, columns: int) -> InputError:
    return InputError(f"{path} has shape {(rows, columns)}, and either axis could be time. {_SAVE_AGAIN}")


def _read_matrix(path: Path) -> tuple[np.ndarray, bool]:
    """The file's 2-D array, and whether it may be (channels, time)."""
    try:
        content = _load(path)
        if isinstance(content, dict):
            content = _pick_features(content)
        either_way = isinstance(content, torch.Tensor)
        if either_way:
            content = (content.float() if content.dtype == torch.bfloat16 else content).detach().numpy()
        array = np.asarray(content)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error
    except Exception as error:  # a damaged pickle or archive can raise nearly anything
        raise InputError(f"{path} is not a readable feature file: {error}. {_SAVE_AGAIN}") from error

    if array.dtype.kind not in "fiub":
        raise InputError(f"{path} holds {array.dtype} values, not real numbers. {_SAVE_AGAIN}")
    if array.size == 0:
        raise InputError(f"{path} is empty: its shape is {array.shape}. Extract it again, or leave it out.")
    if array.ndim < 2:
        raise InputError(
            f"{path} has shape {array.shape}, with no time axis. Extract features for every frame "
            "(mmaction2's extractor needs --temporal-type keep); a single channel has shape (time, 1)."
        )
    while array.ndim > 2 and 1 in (array.shape[0], array.shape[-1]):  # a batch of one, or a pooled 1x1 map
        array = array[..., 0] if array.shape[-1] == 1 else array[0]
    if array.ndim == 3 and array.shape[1] == 1:  # a single crop
        array = array[:, 0]
    if array.ndim > 2:
        raise InputError(f"{path} has shape {array.shape}. Average over crops and space. {_SAVE_AGAIN}")
    return array, either_way


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        if path.suffix.lower() == ".pkl":
            return _ArrayUnpickler(file).load()
        if path.suffix.lower() == ".npz":
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        array = np.lib.format.open_memmap(path, mode="c")
        file.seek(array.offset + array.nbytes)
        if file.read(8).startswith(np.lib.format.MAGIC_PREFIX):  # saved frame by frame into one open file
            raise ValueError("it holds several arrays, one after another")
        return array


def _pick_features(arrays: dict[str, Any]) -> Any:
    keys = [key for key in arrays if str(key).lower() in _FEATURE_KEYS]
    keys = keys or [key for key in arrays if np.ndim(arrays[key]) >= 2] or list(arrays)
    if len(keys) != 1:
        raise ValueError(f"it holds {list(arrays)}, and not just one array or one named 'features'")
    return arrays[keys[0]]


def _load_storage(data: bytes) -> Any:
    """Stands in for torch's `_load_from_bytes`, which unpickles without restriction."""
    return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)


class _ArrayUnpickler(pickle.Unpickler):
    """Builds tensors and arrays, and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "collections.OrderedDict": OrderedDict,
            "torch.storage._load_from_bytes": _load_storage,
            "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
            "numpy.ndarray": np.ndarray,
            "numpy.dtype": np.dtype,
            "numpy._core.multiarray._reconstruct": np.empty(0).__reduce__()[0],
            "numpy._core.multiarray.scalar": np.float32(0).__reduce__()[0],
            "numpy._core.numeric._frombuffer": np.empty(1).__reduce_ex__(5)[0],
            "_codecs.encode": str.encode,  # how protocol 2, mmengine's default, spells bytes
        }
        key = f"{module}.{name}".replace("numpy.core.", "numpy._core.")  # as NumPy 1 wrote it
        if key not in allowed:
            raise pickle.UnpicklingError(f"loading it would run {key}")
        return allowed[key]
