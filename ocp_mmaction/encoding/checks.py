"""Refusing settings and arrays that the encoders cannot use."""

from collections.abc import Mapping

import numpy as np

from ocp_mmaction.errors import InputError

_LARGEST = 1e12  # its square, summed over a descriptor, still fits float32


def check_finite(name: str, values: np.ndarray) -> None:
    if values.size and not -_LARGEST < float(values.min()) <= float(values.max()) < _LARGEST:
        raise InputError(f"{name}: a value is NaN, infinite or beyond {_LARGEST:g}. Compute them again.")


def check_matrix(name: str, values: np.ndarray, width: int | None = None) -> None:
    """`values` must be rows of numbers, of `width` each if that is given."""
    if values.ndim != 2 or values.dtype.kind not in "fiu" or values.shape[1] == 0:
        raise InputError(
            f"{name} must be a 2-D array of numbers, not {values.dtype} of shape {values.shape}."
        )
    if width not in (None, values.shape[1]):
        raise InputError(
            f"{name} have {values.shape[1]} values each, but {width} are expected. "
            "Compute them with the settings used for fitting."
        )


def stored_array(arrays: Mapping[str, np.ndarray], key: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """`arrays[key]`, which must be finite, not empty and of `shape`, where None allows any size."""
    if key not in arrays:
        raise InputError(f"The stored arrays lack {key!r}. Pass everything that to_arrays() gave.")
    array = np.asarray(arrays[key])
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    if not (fits and array.size and array.dtype.kind in "fiu" and np.isfinite(array).all()):
        raise damaged(key)
    return array


def damaged(key: str) -> InputError:
    return InputError(f"The stored array {key!r} is damaged. Restore its file, or fit again.")
