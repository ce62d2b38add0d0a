"""Writing trajectories as they arrive, in constant memory."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path
from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import DEFAULTS, INFO, TrackSettings

FORMATS = ("txt", "bin", "npz")
Writer = Callable[[Trajectories], None]

_BLOCK = 256  # rows formatted at once
_LARGEST = 1e8
_WIDEST = len("-99999999.1234567\t")
_DIGITS = np.frombuffer("".join(f"{number:04}" for number in range(10_000)).encode(), np.uint8).reshape(-1, 4)
_TAB, _NEWLINE, _MINUS, _POINT, _ZERO = b"\t\n-.0"


def write_trajectories(
    path: str | Path, chunks: Trajectories | Iterable[Trajectories], settings: TrackSettings = DEFAULTS
) -> None:
    """Save as DenseTrackStab's text (.txt), raw float32 (.bin), or arrays `info` and `desc` (.npz)."""
    if isinstance(chunks, Trajectories):
        settings, chunks = chunks.settings, [chunks]
    with file_writer(Path(path), settings) as write:
        for chunk in chunks:
            write(chunk)


def format_of(path: Path) -> str:
    if (name := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"Cannot write trajectories to {path}. End its name with .txt, .bin or .npz.")
    return name


@contextmanager
def file_writer(path: Path, settings: TrackSettings) -> Iterator[Writer]:
    """Yield a function that appends a chunk. The file appears only once the block has succeeded."""
    name = format_of(path)
    try:
        with atomic_path(path) as partial, partial.open("wb") as file:
            if name == "npz":
                with _archive_writer(file, path.parent, settings) as write:
                    yield write
            else:
                yield stream_writer(file, name)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def stream_writer(file: BinaryIO, name: str) -> Writer:
    """A function that appends a chunk to an open file, as "txt" or "bin"."""

    def write_binary(chunk: Trajectories) -> None:
        file.write(np.ascontiguousarray(chunk.rows, "<f4").data)

    def write_text(chunk: Trajectories) -> None:
        for start in range(0, len(chunk), _BLOCK):
            rows = np.ascontiguousarray(chunk.rows[start : start + _BLOCK])
            if not np.abs(rows).max() < _LARGEST:
                raise InputError(
                    f"Text holds finite values below {_LARGEST:.0f}. Save these as .bin or .npz."
                )
            text = np.empty(rows.size * _WIDEST, np.uint8)
            file.write(text[: _format(rows, chunk.settings.columns["hog"].start, _DIGITS, text)].data)

    return {"txt": write_text, "bin": write_binary}[name]


@contextmanager
def _archive_writer(file: BinaryIO, folder: Path, settings: TrackSettings) -> Iterator[Writer]:
    """An array's header states its length, so the rows wait on disk until the last has come."""
    with TemporaryFile(dir=folder) as info, TemporaryFile(dir=folder) as desc:

        def write(chunk: Trajectories) -> None:
            rows = Trajectories(chunk.rows, settings).rows.astype("<f4", copy=False)
            info.write(rows[:, : len(INFO)].tobytes())
            desc.write(rows[:, len(INFO) :].tobytes())

        yield write
        count = info.tell() // (4 * len(INFO))
        with ZipFile(file, "w") as archive:
            for name, spool, width in (("info", info, len(INFO)), ("desc", desc, settings.width - len(INFO))):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {"descr": "<f4", "fortran_order": False, "shape": (count, width)}
                    np.lib.format.write_array_header_1_0(member, header)
                    spool.seek(0)
                    shutil.copyfileobj(spool, member)


@kernel
def _format(rows: np.ndarray, first_histogram: int, digits: np.ndarray, text: np.ndarray) -> int:
    """What C's printf gives for %d in column 0, %f up to the histograms and %.7f in them. Returns the length.

    A float32 times 10^7 is exact in float64, so rounding that product rounds the decimal correctly.
    """
    u = np.uint64  # spares every index a test for a negative value
    at = 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            value = np.float64(rows[row, column])
            text[u(at)] = _MINUS
            at += np.signbit(value)
            decimals = 7 if column >= first_histogram else 6
            scaled = u(np.rint(abs(value) * 1e7) if decimals == 7 else np.rint(abs(value) * 1e6) * 10)
            whole, fraction = scaled // u(10**7), scaled % u(10**7)
            if whole < u(10):
                text[u(at)] = _ZERO + whole
                at += 1
            else:
                rest = whole
                while rest:
                    at, rest = at + 1, rest // u(10)
                back = at
                while whole:
                    back -= 1
                    text[u(back)], whole = _ZERO + whole % u(10), whole // u(10)
            if column:
                for k in range(4):
                    text[u(at + k)] = digits[fraction // u(10**4), k]
                    text[u(at + 4 + k)] = digits[fraction % u(10**4), k]
                text[u(at)] = _POINT
                at += 1 + decimals
            text[u(at)] = _TAB
            at += 1
        text[u(at)] = _NEWLINE
        at += 1
    return at
