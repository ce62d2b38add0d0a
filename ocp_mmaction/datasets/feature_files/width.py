"""The width of a set, and whether it looks as if its channels came first."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocp_mmaction.errors import InputError

from .matrices import read_matrix
from .reading import SAY_TIME_AXIS, WIDTHS_3D, likely_width, possible_widths, require_columns

_SAMPLE = 200  # files whose shapes settle the width
_SAMPLE_OF_VALUES, _CORNER = 8, 512  # files whose values are looked at, and how far along each axis


class _Outline(NamedTuple):
    shape: tuple[int, ...]
    widths: set[int]
    time_is_assumed: bool
    person_width: int | None
    names: tuple[str, ...]


def common_width(paths: Iterable[Path | str], time_axis: int | None = None) -> int:
    """The number of channels that the files share. For keypoints, that of the clip with the most people.

    A large set of plain arrays is judged by a sample. Files that cannot be read, and odd ones outside the
    sample, are left for `read_features` to name.

    Raises:
        InputError: Widths differ, or `time_axis` is None and the set looks like (channels, time).
    """
    paths = list(paths)
    outlines, failure = _outlines(paths[:: max(1, len(paths) // _SAMPLE)], time_axis)
    if len(paths) >= 2 * _SAMPLE and (
        not outlines or any(o.person_width or o.names for o in outlines.values())
    ):
        outlines, failure = _outlines(paths, time_axis)
    if not outlines:
        raise failure or InputError("There are no feature files to take a width from. Give at least one.")
    columns = next((outline.names for outline in outlines.values() if outline.names), ())
    for path, outline in outlines.items():
        if len(outline.names) == len(columns):
            require_columns(path, outline.names, columns)

    first, outline = next(iter(outlines.items()))
    if outline.person_width and all(o.person_width == outline.person_width for o in outlines.values()):
        return max(o.shape[1] for o in outlines.values())
    shared = set.intersection(*(o.widths for o in outlines.values()))
    if not shared:
        raise _widths_differ(outlines)
    if len(shared) > 1:
        return likely_width(first, *outline.shape)
    if all(o.time_is_assumed and o.shape == outline.shape for o in outlines.values()) and _looks_turned(
        outlines
    ):
        raise InputError(
            f"{first} has shape {outline.shape}, like the others, and looks like {outline.shape[0]:,} "
            f"channels of {outline.shape[1]:,} steps. {SAY_TIME_AXIS}"
        )
    return shared.pop()


def _outlines(
    paths: list[Path | str], time_axis: int | None
) -> tuple[dict[Path, _Outline], InputError | None]:
    """Those of the files that can be read, and the first failure."""
    outlines, failure = {}, None
    for path in map(Path, paths):
        try:
            matrix = read_matrix(path)
        except InputError as error:
            failure = failure or error
            continue
        assumed = time_axis is None and 1 in matrix.time_axes and not matrix.either_way
        widths = possible_widths(matrix, time_axis)
        outlines[path] = _Outline(matrix.values.shape, widths, assumed, matrix.person_width, matrix.names)
    return outlines, failure


def _widths_differ(outlines: dict[Path, _Outline]) -> InputError:
    [(width, _)] = Counter(size for o in outlines.values() for size in o.widths).most_common(1)
    odd = [path for path in outlines if width not in outlines[path].widths]
    usual = next(path for path in outlines if width in outlines[path].widths)
    remedy = "Extract all features with one model."
    if set.intersection(*(set(o.shape) for o in outlines.values())):
        remedy += f" If files are transposed, save all one way. {SAY_TIME_AXIS}"
    return InputError(
        f"{odd[0]} has shape {outlines[odd[0]].shape}, but {usual} has {outlines[usual].shape}: "
        f"{len(odd)} of {len(outlines)} files do not have {width} channels. {remedy}"
    )


def _looks_turned(outlines: dict[Path, _Outline]) -> bool:
    """Whether files of one shape show signs of time running along their second axis.

    Neighbouring steps are alike, and a network's neighbouring channels are not. So 1,024 rows that change
    smoothly are a recording, and 1,024 that do not are more likely a network's channels.
    """
    rows, columns = next(iter(outlines.values())).shape
    if rows < 2 or columns < 4:
        return False
    sample = list(outlines)[:: max(1, len(outlines) // _SAMPLE_OF_VALUES)]
    down, across = np.median([_smoothness(read_matrix(path).values) for path in sample], axis=0)
    if rows > columns and (rows in WIDTHS_3D or (rows > 128 and rows % 64 == 0)):
        return bool(down < 0.3)
    return bool(down < 0.1 and across > (0.5 if rows > columns else 0.85))


def _smoothness(values: np.ndarray) -> tuple[float, float]:
    """The correlation of neighbours along each axis, once the means of rows and columns are taken out."""
    top = max(0, len(values) - _CORNER) // 2
    rest = np.nan_to_num(values[top : top + _CORNER, :_CORNER].astype(np.float32), posinf=0, neginf=0)
    rest = rest - rest.mean(axis=0, dtype=np.float64)
    rest -= rest.mean(axis=1, keepdims=True)
    variance = np.mean(rest**2)
    if variance == 0:
        return 1, 1
    return np.mean(rest[1:] * rest[:-1]) / variance, np.mean(rest[:, 1:] * rest[:, :-1]) / variance
