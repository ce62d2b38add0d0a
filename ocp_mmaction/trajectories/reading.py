"""Reading trajectory files, ours or DenseTrackStab's."""

import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import DEFAULTS, TrackSettings
from ocp_mmaction.trajectories.text import split_lines

_REMEDY = "Pass the settings that it was extracted with or, if it is damaged, extract it again."


def read_trajectories(path: str | Path, settings: TrackSettings = DEFAULTS) -> Trajectories:
    """Read raw float32 (.bin), `info` and `desc` arrays (.npz), or text (any other name; .gz is unpacked)."""
    path = Path(path)
    read = {".bin": _read_binary, ".npz": _read_archive}.get(path.suffix.lower(), _read_text)
    try:
        trajectories = Trajectories(read(path, settings.width), settings)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read trajectories from {path}: {error}. {_REMEDY}") from error
    # A binary file of another width can divide evenly, but then its first column holds no frame numbers.
    frames = trajectories.rows[:, 0]
    bad = ~np.isfinite(trajectories.rows).all(axis=1) | (frames < 0) | (frames != np.floor(frames))
    if bad.any():
        raise InputError(
            f"{path}, row {bad.argmax() + 1}: expected a frame number and then finite values. {_REMEDY}"
        )
    return trajectories


def _read_binary(path: Path, width: int) -> np.ndarray:
    if path.stat().st_size % (4 * width):
        raise ValueError(f"its size is no multiple of a row of {width} float32 values")
    return np.fromfile(path, "<f4").reshape(-1, width)


def _read_archive(path: Path, width: int) -> np.ndarray:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        rows = np.hstack([archive["info"], archive["desc"]], dtype=np.float32)
    if rows.shape[1:] != (width,):
        raise ValueError(f"its rows have shape {rows.shape}, not (N, {width})")
    return rows


def _read_text(path: Path, width: int) -> np.ndarray:
    rows = []
    for number, values in split_lines(path):
        try:
            rows.append(np.array(values, np.float32))
        except ValueError as error:
            raise ValueError(f"line {number} holds something other than numbers ({error})") from error
        if len(values) != width:
            raise ValueError(f"line {number} has {len(values)} values, not {width}")
    return np.array(rows, np.float32).reshape(-1, width)
