"""What clips need beyond their extracted features once time matters: to be cut, resampled or joined.

A feature file that is cut into segments is read once, and kept in the store for each of them to map.
"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocp_mmaction.checkpoints.description import FEATURE_FILES, Description
from ocp_mmaction.datasets.annotations import Unit
from ocp_mmaction.datasets.feature_files import read_features
from ocp_mmaction.datasets.resampling import at_trained_rate
from ocp_mmaction.digests import digest_arrays
from ocp_mmaction.engine.survey import Survey
from ocp_mmaction.features.inventory import ask_each
from ocp_mmaction.features.store import FORMAT_VERSION, is_intact, write_entry


class Timed(NamedTuple):
    """One file's further entries in the store.

    Attributes:
        edges: Of when each of its steps starts, and when the last ends.
        entries: Of the streams that are not extracted from video.
    """

    edges: str
    entries: dict[str, str]


def keep_timed_streams(survey: Survey, trained: Description | None) -> dict[Path, Timed]:
    """The entries of each usable file, or nothing if the clips can be read as they are."""
    fps = trained.fps if trained else survey.fps
    is_resampled = survey.store is None and fps not in (None, survey.fps)
    if not (survey.durations or is_resampled):
        return {}
    kept, errors = ask_each(partial(_keep, survey, fps), list(survey.inventory.items))
    if errors:
        raise next(iter(errors.values()))
    return kept


def _keep(survey: Survey, trained_fps: float | None, path: Path) -> Timed:
    streams: dict[str, np.ndarray] = {}
    unit: Unit = "seconds"
    if survey.store:
        edges = survey.store.edges(survey.inventory.items[path])
    else:
        features = read_features(
            path, survey.channels, survey.time_axis, survey.columns, survey.fps or trained_fps
        )
        streams[FEATURE_FILES], edges, unit = at_trained_rate(features, survey.fps, trained_fps)
    streams |= {name: files.read(path, edges, unit) for name, files in survey.beside.items()}
    folder = Path(survey.block.store, f"v{FORMAT_VERSION}", "timed")
    return Timed(_entry(folder, edges), {name: _entry(folder, array) for name, array in streams.items()})


def _entry(folder: Path, array: np.ndarray) -> str:
    """The array's file, which is named by its content."""
    path = folder / f"{digest_arrays({f'{array.dtype} {array.shape}': array})}.npy"
    if not is_intact(path):
        write_entry(path, array)
    return str(path)
