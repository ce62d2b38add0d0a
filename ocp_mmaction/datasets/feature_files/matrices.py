"""From whatever a file or a folder of frames holds to one matrix."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import visible_entries

from .clocks import Clock
from .formats import FEATURE_SUFFIXES, READERS, TABLE_SUFFIXES
from .tables import Table

SAVE_AGAIN = "Save it as a (time, channels) array with numpy.save."

_FEATURE_KEYS = {"feature", "features", "feat", "feats", "keypoint", "keypoints"}
_COORDINATES = (2, 3, 4)  # x and y, then depth or a score
_MOST_PEOPLE, _FEWEST_JOINTS = 6, 5  # past these, four axes are images or feature maps
# COCO's body and whole body, MediaPipe's hand, body and whole body: nobody cuts clips to these lengths.
_SKELETONS = {17, 133, 21, 33, 543}
_OTHER_SKELETONS = {18, 25}  # OpenPose's and Kinect's
_MAX_NAMED = 8


@dataclass(frozen=True, eq=False)
class Matrix:
    """A clip's values on two axes.

    Attributes:
        values: As stored, and mapped rather than read where the format allows.
        time_axes: Those that may be time. The first is, unless the caller says otherwise.
        either_way: Whether it is from mmaction2's extractor, which writes (channels, time) as well.
        person_width: For keypoints, the channels of one person.
        names: The channels' headers, in a table that has them.
        notes: What was picked, joined or left out.
        clock: A table's column of times or row numbers.
    """

    values: np.ndarray
    time_axes: tuple[int, ...] = (0, 1)
    either_way: bool = False
    person_width: int | None = None
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    clock: Clock | None = None


def read_matrix(path: Path) -> Matrix:
    """The matrix in a file, or in a folder of one array a frame."""
    if path.is_dir():
        return _stack_frames(path)
    content = _load(path)
    if isinstance(content, Table):
        return Matrix(
            content.values,
            (0,) if content.names else (0, 1),
            names=content.names,
            notes=content.notes,
            clock=content.clock,
        )
    array, scores, notes = _pick(path, content)
    if scores is not None:
        array = np.concatenate([array, scores[..., None]], axis=-1)
    if isinstance(content, Mapping) and "keypoint" in content and array.ndim == 4:  # mmaction2's layout
        matrix = _keypoints(array.swapaxes(0, 1))
    else:
        matrix = _on_two_axes(path, array)
    [picked] = _candidates(content).values() if isinstance(content, Mapping) else [content]
    extracted = path.suffix.lower() == ".pkl" and isinstance(picked, torch.Tensor) and not matrix.person_width
    return replace(matrix, either_way=extracted, notes=(*notes, *matrix.notes))


def frame_arrays(folder: Path) -> list[Path]:
    """The files that make `folder` one clip, in order; none if it is not that.

    Their names differ in one number alone, and they hold one step each.
    """
    entries = visible_entries(folder)
    files = [path for path in entries if path.suffix.lower() in FEATURE_SUFFIXES - TABLE_SUFFIXES]
    if len(files) < 2 or len({re.sub(r"\d+", "0", path.name) for path in files}) > 1:
        return []
    numbers = zip(*(re.findall(r"\d+", path.name) for path in files), strict=True)
    if sum(len(set(place)) > 1 for place in numbers) > 1:  # such as the take's and the frame's
        return []
    shapes = set()
    for path in (files[0], files[len(files) // 2], files[-1]):
        try:
            shapes.add(_read_frame(path).shape)
        except InputError:  # named when the clip is read
            continue
        if not all(map(_is_one_step, shapes)):
            return []
    return files if len(shapes) == 1 and not any(path.is_dir() for path in entries) else []


def _is_one_step(shape: tuple[int, ...]) -> bool:
    sizes = [size for size in shape if size > 1]
    if len(sizes) == 2:
        return sizes[0] in _SKELETONS and sizes[1] in _COORDINATES
    return len(sizes) == 1 and (len(shape) != 2 or shape[0] == 1)  # (time, 1) is a clip of one channel


def _read_frame(path: Path) -> np.ndarray:
    return np.array(_pick(path, _load(path))[0])  # a copy: each mapped file holds a descriptor


def _stack_frames(folder: Path) -> Matrix:
    files = frame_arrays(folder)
    if not files:
        raise InputError(f"{folder} is not a folder of one numbered array a frame. {SAVE_AGAIN}")
    frames = [_read_frame(path) for path in files]
    for path, frame in zip(files, frames, strict=True):
        if frame.shape != frames[0].shape:
            raise InputError(
                f"{path} has shape {frame.shape}, but {files[0].name} has {frames[0].shape}. "
                "Save every frame with the same channels."
            )
    note = f"one array a frame, {files[0].name} to {files[-1].name}"
    return Matrix(np.stack(frames).reshape(len(frames), -1), (0,), notes=(note,))


def _load(path: Path) -> Any:
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path} is not a feature file: those end in {', '.join(READERS)}. {SAVE_AGAIN}")
    try:
        return READERS[path.suffix.lower()](path)
    except InputError:
        raise
    except Exception as error:  # a damaged pickle or archive can raise nearly anything
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{path} is not a readable feature file: {reason}. {SAVE_AGAIN}") from error


def _pick(path: Path, content: Any) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """The features, their scores if they are keypoints that have some, and notes on the choice."""
    if not isinstance(content, Mapping):
        return _as_array(path, content), None, []
    arrays, candidates = dict(_leaves(content)), _candidates(content)
    if len(candidates) != 1:
        raise InputError(
            f"{path} holds {_some(list(arrays))}, and not just one array or one named 'features'. "
            "Save each clip in a file of its own, with its (time, channels) array under that name."
        )
    [name] = candidates
    array, used, scores = _as_array(path, arrays[name]), [name], None
    if array.ndim > 2 and getattr(arrays.get(f"{name}_score"), "shape", None) == array.shape[:-1]:
        used.append(f"{name}_score")
        scores = _as_array(path, arrays[used[-1]])
    notes = [f"read {_some(used)}"]
    if others := [key for key in arrays if key not in used]:
        notes.append(f"left out {_some(others)}")
    return array, scores, notes


def _leaves(content: Mapping, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def _candidates(content: Mapping) -> dict[str, Any]:
    """Those named as features, or else those with two axes, or else all."""
    arrays = dict(_leaves(content))
    return (
        {name: value for name, value in arrays.items() if name.rpartition("/")[2].lower() in _FEATURE_KEYS}
        or {name: value for name, value in arrays.items() if _has_two_axes(value)}
        or arrays
    )


def _has_two_axes(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and (isinstance(value[0], list | tuple) or getattr(value[0], "ndim", 0) > 0)
    return getattr(value, "ndim", 0) >= 2


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(map(repr, names[:_MAX_NAMED])) + more or "nothing"


def _as_array(path: Path, value: Any) -> np.ndarray:
    try:
        if isinstance(value, torch.Tensor):
            value = (value.float() if value.dtype == torch.bfloat16 else value).detach().numpy()
        array = np.asarray(value)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is not a readable feature file: {error}. {SAVE_AGAIN}") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{path} holds {array.dtype} values, not real numbers. {SAVE_AGAIN}")
    if array.size == 0:
        raise InputError(f"{path} is empty: its shape is {array.shape}. Extract it again, or leave it out.")
    return array


def _on_two_axes(path: Path, array: np.ndarray) -> Matrix:
    if array.ndim < 2:
        raise InputError(
            f"{path} has shape {array.shape}, with no time axis. Extract features for every frame "
            "(mmaction2's extractor needs --temporal-type keep); a single channel has shape (time, 1). "
            "If it is one frame, number a clip's frames in a folder of their own, inside the class's."
        )
    while array.ndim > 2 and 1 in (array.shape[0], array.shape[-1]):  # a batch of one, or a pooled 1x1 map
        array = array[..., 0] if array.shape[-1] == 1 else array[0]
    if array.ndim == 3 and array.shape[1] == 1:  # a single crop
        array = array[:, 0]
    if array.ndim == 2:
        return Matrix(array)
    if array.ndim == 3 and len(array) in (2, 3) and array.shape[2] in _SKELETONS | _OTHER_SKELETONS:
        array = array.transpose(1, 2, 0)  # ST-GCN's (coordinates, time, joints)
    if array.shape[-1] in _COORDINATES and array.dtype != np.uint8:
        if array.ndim == 3:
            return _keypoints(array[:, None])
        if array.ndim == 4 and min(array.shape[:2]) <= _MOST_PEOPLE and array.shape[2] >= _FEWEST_JOINTS:
            return _keypoints(array.swapaxes(0, 1) if array.shape[0] <= array.shape[1] else array)
    raise InputError(
        f"{path} has shape {array.shape}. Save keypoints as (time, joints, 2 or 3); "
        f"in other features, average over crops and space. {SAVE_AGAIN}"
    )


def _keypoints(array: np.ndarray) -> Matrix:
    """Lay (time, people, joints, coordinates) side by side."""
    steps, people, joints, coordinates = array.shape
    whose = "one person" if people == 1 else f"{people} people"
    note = f"keypoints of {whose}, {joints} joints of {coordinates} values"
    return Matrix(array.reshape(steps, -1), (0,), person_width=joints * coordinates, notes=(note,))
