"""Short names for files, arrays and settings, which change whenever those do."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries

BLOCK = 2**18  # bytes read at a time
_DIGEST_LENGTH = 32  # hexadecimal digits


def _digest(parts: Iterable[bytes | np.ndarray]) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(part)  # type: ignore[arg-type]
    return state.hexdigest()[:_DIGEST_LENGTH]


def digest_values(*values: object) -> str:
    """A digest of anything that JSON can hold. 30 and 30.0 are the same value."""
    plain = json.loads(json.dumps(values), parse_int=float)
    return _digest([json.dumps(plain, sort_keys=True).encode()])


def digest_arrays(arrays: Mapping[str, np.ndarray]) -> str:
    """A digest of named arrays."""
    return _digest(part for name in sorted(arrays) for part in (name.encode(), np.ravel(arrays[name])))


def digest_file(path: Path) -> str:
    """A digest of a file's bytes, or of the names and bytes of a folder's visible files."""
    try:
        if path.is_dir():
            files = [file for file in visible_entries(path) if file.is_file()]
            return digest_values([(file.name, digest_file(file)) for file in files])
        with path.open("rb") as file:
            return _digest(iter(partial(file.read, BLOCK), b""))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Restore the file or take it off the list.") from error
