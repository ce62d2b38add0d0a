"""One clip's features, with time first."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.wording import counted

from .clocks import Clock
from .formats import TABLE_SUFFIXES
from .matrices import Matrix, read_matrix

SAY_TIME_AXIS = (
    "Give --time-axis 1 if files are (channels, time), or --time-axis 0 if they are (time, channels); "
    "in a config, data.time_axis."
)
# The widths of mmaction2's 3-D backbones, and the most steps that they give a clip.
WIDTHS_3D, _MAX_STEPS_3D = {192, 256, 384, 432, 512, 768, 1024, 1280, 1408, 2048}, 64
_CHECKED_AT_ONCE = 1 << 20  # values
# Variances are sums of squares in float32, which ends at 1e-38 and 3e38.
_SMALLEST, _LARGEST = 1e-15, 1e15


def read_features(
    path: Path | str,
    channels: int | None = None,
    time_axis: int | None = None,
    columns: Sequence[str] = (),
    fps: float | None = None,
) -> np.ndarray:
    """Read one clip's features from a file, or from a folder of one array a frame. No code in it is run.

    Args:
        path: The file or folder.
        channels: The width it must have; `common_width` finds that of a set. Keypoints of fewer people are
            filled up to it with zeros.
        time_axis: 1 for (channels, time), 0 for (time, channels). None is 0 too, except for the tensors of
            mmaction2's extractor: turning whatever looks turned would miss the square ones. Keypoints,
            folders and tables with a header show their own.
        columns: The headers that the channels are known by. A table that has them elsewhere is refused.
        fps: The rate that its rows are taken to have. A table whose times say otherwise is refused.

    Returns:
        Finite, contiguous (time, channels) values: float16 if stored so, else float32. A large float16 `.npy`
        is memory-mapped, copy-on-write.
    """
    path = Path(path)
    matrix = read_matrix(path)
    array = _time_first(path, matrix, channels, time_axis)
    require_columns(path, matrix.names, columns)
    if fps and matrix.clock:
        matrix.clock.require_rate(path, fps)
    array = finite_features(array, path)
    if array.dtype == np.float32 and 0 < max(array.max(), -array.min()) < _SMALLEST:
        raise InputError(
            f"{path} has no value as large as {_SMALLEST:g}, and such small ones are lost in training. "
            "Multiply all files by one number."
        )
    return array


def finite_features(array: np.ndarray, path: Path) -> np.ndarray:
    """`(time, channels)` values as `read_features` returns them. `path` names them in a message."""
    with np.errstate(over="ignore"):
        if array.dtype == np.float16:
            array = np.ascontiguousarray(array)
        else:
            array = np.array(array, np.float32, order="C")
    steps = max(1, _CHECKED_AT_ONCE // array.shape[1])
    for start in range(0, len(array), steps):
        part = array[start : start + steps]
        usable = np.isfinite(part) if part.dtype == np.float16 else np.abs(part) <= _LARGEST
        if not usable.all():
            step, channel = np.argwhere(~usable)[0]
            raise _unusable(path, part[step, channel], f"step {start + step}, channel {channel}")
    return array


def _unusable(path: Path, value: float, place: str) -> InputError:
    if np.isfinite(value):
        return InputError(
            f"{path} has the value {value:.3g} ({place}), and those past {_LARGEST:g} overflow in training. "
            "If it marks a gap, fill that in, and if it is a time, remove it. Or scale all files down."
        )
    return InputError(
        f"{path} has a value that is not finite in float32 ({place}). Fill it in, extract the file again, or "
        "leave it out."
    )


def columns_of(path: Path) -> tuple[str, ...]:
    """The headers of a clip's channels, if it is a table that has them."""
    return read_matrix(path).names


def clock_of(path: Path) -> Clock | None:
    """The column of times or row numbers, if the clip is a readable table that has one."""
    with suppress(InputError):  # the file is named later, with all others that cannot be used
        return read_matrix(path).clock if path.suffix.lower() in TABLE_SUFFIXES else None
    return None


def require_columns(path: Path, names: Sequence[str], expected: Sequence[str]) -> None:
    """Refuse a table that has one of the expected headers in another place."""
    names, known = [name.casefold() for name in names], [name.casefold() for name in expected]
    elsewhere = set(known) - {""}
    for number, (name, right) in enumerate(zip(names, known, strict=False), 1):
        if name != right and name in elsewhere:
            raise InputError(
                f"{path} has its columns in another order: channel {number} is {name!r}, not {right!r}. "
                f"Save all files in one order: {', '.join(expected[:12])}{', ...' if expected[12:] else '.'}"
            )


def describe(path: Path | str, channels: int | None = None, time_axis: int | None = None) -> str:
    """One line on how `read_features` reads this clip, and on what it leaves out."""
    path = Path(path)
    matrix = read_matrix(path)
    steps, width = _time_first(path, matrix, channels, time_axis).shape
    notes = list(matrix.notes)
    if _is_turned(path, matrix, channels, time_axis):
        notes.append("stored as (channels, time)")
    elif width > matrix.values.shape[1]:
        notes.append("zeros for the people that other clips have")
    if time_axis is not None and time_axis not in matrix.time_axes:
        notes.append("its layout shows which axis is time, so the time axis given does not apply")
    return "; ".join([f"{path.name}: {counted(steps, 'step')} of {counted(width, 'channel')}", *notes])


def possible_widths(matrix: Matrix, time_axis: int | None) -> set[int]:
    """The sizes that may be the number of channels."""
    if isinstance(time_axis, bool) or time_axis not in (None, 0, 1):
        raise InputError(f"The time axis is {time_axis!r}. {SAY_TIME_AXIS}")
    rows, columns = matrix.values.shape
    if time_axis is None and matrix.either_way:
        return {rows, columns}
    return {rows if time_axis == 1 and 1 in matrix.time_axes else columns}


def likely_width(path: Path, rows: int, columns: int) -> int:
    """The extractor samples every video to one length, so only its backbones' widths tell the axes apart."""
    if rows not in WIDTHS_3D:
        return columns
    if columns <= _MAX_STEPS_3D:
        return rows
    raise _unknown_time_axis(path, rows, columns)


def _unknown_time_axis(path: Path, rows: int, columns: int) -> InputError:
    return InputError(f"{path} has shape {(rows, columns)}, and either axis could be time. {SAY_TIME_AXIS}")


def _is_turned(path: Path, matrix: Matrix, channels: int | None, time_axis: int | None) -> bool:
    if time_axis is not None or not matrix.either_way:
        return time_axis == 1 and 1 in matrix.time_axes
    rows, columns = matrix.values.shape
    channels = channels or likely_width(path, rows, columns)
    if rows == columns == channels > 1:
        raise _unknown_time_axis(path, rows, columns)
    return rows == channels


def _time_first(path: Path, matrix: Matrix, channels: int | None, time_axis: int | None) -> np.ndarray:
    widths = possible_widths(matrix, time_axis)
    array = matrix.values.T if _is_turned(path, matrix, channels, time_axis) else matrix.values
    if channels is None or channels in widths:
        return array
    remedy = "Extract all features with one model, and set the width to theirs."
    if matrix.person_width and channels % matrix.person_width == 0:
        if channels > array.shape[1]:
            return np.pad(array, [(0, 0), (0, channels - array.shape[1])])
        remedy = f"Keep the keypoints of at most {channels // matrix.person_width} of its people."
    elif len(array) == channels and 1 in matrix.time_axes:
        remedy = f"It looks transposed. Save all files one way. {SAY_TIME_AXIS}"
    needed = f"({channels}, time)" if time_axis == 1 else f"(time, {channels})"
    raise InputError(f"{path} has shape {matrix.values.shape}, but {needed} is needed. {remedy}")
