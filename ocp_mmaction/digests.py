"""Short names for files, arrays and settings, which change whenever those do."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries

BLOCK = 2**18  # bytes read at a time
_DIGEST_LENGTH = 32  # hexadecimal digits
_SETTLED = 3  # seconds. Some file systems keep times to two, so a newer file could change unseen.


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


def stamp_of(path: Path) -> str | None:
    """A name that any write to a file or a folder's files changes, found without reading them.

    None if there is no such file, or if it is too new to tell.
    """
    try:
        states = [(file.name, file.stat()) for file in (visible_entries(path) if path.is_dir() else [path])]
    except OSError:
        return None
    if any(time.time() - max(state.st_mtime, state.st_ctime) < _SETTLED for _, state in states):
        return None
    # As text, since `digest_values` rounds numbers this large.
    marks = [f"{name} {s.st_size} {s.st_ino} {s.st_mtime_ns} {s.st_ctime_ns}" for name, s in states]
    return digest_values(str(path.resolve()), marks)
