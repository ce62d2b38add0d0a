"""The feature store: one half-precision array per video and stream.

`<root>/v1/<stream>-<key>/<video>.npy`, where `<key>` is a digest of all that the stream depends on and
`<video>` a digest of the video's bytes. A change to either names another file, so nothing goes stale.
Each file is an ordinary `.npy` followed by its CRC-32, which NumPy ignores.
"""

import hashlib
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path, remove_abandoned
from ocp_mmaction.video import visible_entries

FORMAT_VERSION = 1
_DIGEST_LENGTH = 32  # hexadecimal digits
_BLOCK = 2**20  # bytes read at a time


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
            return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Restore the file or take it off the list.") from error


def stream_folder(root: Path, stream: str, key: str) -> Path:
    """Where the store at `root` keeps a stream's entries."""
    return root / f"v{FORMAT_VERSION}" / f"{stream}-{key}"


def tidy(root: Path) -> None:
    """Delete what killed jobs left half written in the store at `root`."""
    version = root / f"v{FORMAT_VERSION}"
    for folder in (version, *version.glob("*/")):
        remove_abandoned(folder)


def _checksum(file: BinaryIO, size: int) -> bytes:
    """The CRC-32 of a file's first `size` bytes."""
    file.seek(0)
    crc = 0
    for start in range(0, size, _BLOCK):
        crc = zlib.crc32(file.read(min(_BLOCK, size - start)), crc)
    return crc.to_bytes(4, "little")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write a file of the store, such as a full disk, with its remedy."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Make room, or move the store with data.store, "
            "and run the same command again. Finished videos are kept."
        ) from error


def write_entry(path: Path, array: np.ndarray) -> None:
    """Write an entry whole or not at all."""
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    content.write(_checksum(content, content.tell()))
    with writing(path), atomic_path(path) as partial:
        partial.write_bytes(content.getbuffer())


def is_intact(path: Path) -> bool:
    """Whether an entry exists and holds what was written."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        size = file.seek(0, 2) - 4
        return size > 0 and _checksum(file, size) == file.read()
