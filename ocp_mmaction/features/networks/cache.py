"""What is kept of networks between runs, so that starting one needs neither its library nor its weights.

All of it can be made again, so the folder may be deleted at any time. It is beside PyTorch's own downloads.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ocp_mmaction.digests import digest_file, digest_values
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks import engines
from ocp_mmaction.files import atomic_path, remove_abandoned

_VERSION = 1  # of what is exported. Raise it when `FrameFeatures`, an adapter or `Int8Linear` changes.


class Exported(NamedTuple):
    """An ONNX file, the frames in a window of it, and the values in a row."""

    path: Path
    frames: int
    width: int

    def start(self, precision: str, threads: int) -> engines.Engine:
        """Load it, for calls that take so many threads each."""
        return engines.start_engine(self.path, precision, threads)


def cache_folder() -> Path:
    """`$TORCH_HOME/hub/ocp_mmaction`."""
    return Path(torch.hub.get_dir()) / "ocp_mmaction"


def recall(*key: object) -> Any:
    """What was noted under a key, or None."""
    with suppress(OSError, ValueError, KeyError):
        note = json.loads(_file(key, ".json").read_bytes())
        return note["value"] if note["check"] == digest_values(note["value"]) else None
    return None


def note(value: Any, *key: object) -> None:
    """Keep plain values under a key, if the folder can be written."""
    with suppress(OSError), atomic_path(_file(key, ".json")) as partial:
        partial.write_text(json.dumps(dict(value=value, check=digest_values(value))))


def find_exported(*key: object) -> Exported | None:
    """The network that was exported under a key, if its file is still whole."""
    remove_abandoned(cache_folder())
    path = _file(key, ".onnx")
    with suppress(InputError):
        if (noted := recall(*key)) and noted["digest"] == digest_file(path):
            return Exported(path, noted["frames"], noted["width"])
    return None


def keep_exported(write: Callable[[Path], None], frames: int, width: int, *key: object) -> Exported:
    """Have a network written under a key."""
    with atomic_path(path := _file(key, ".onnx")) as partial:
        write(partial)
        digest = digest_file(partial)
    note(dict(digest=digest, frames=frames, width=width), *key)
    return Exported(path, frames, width)


def _file(key: tuple[object, ...], suffix: str) -> Path:
    return cache_folder() / f"{digest_values(_VERSION, *key)}{suffix}"
