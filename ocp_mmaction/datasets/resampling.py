"""Giving the rows of a feature file their times, and bringing them to other steps."""

import numpy as np

from ocp_mmaction.datasets.annotations import Unit


def resampled(features: np.ndarray, fps: float, edges: np.ndarray) -> np.ndarray:
    """Each step's mean of the rows, weighed by how long they last in it. The last row holds past the end.

    Args:
        features: `(rows, channels)`. Row i lasts from `i / fps` to `(i + 1) / fps`.
        fps: Their rate.
        edges: `(steps + 1,)`, rising from 0 or later.
    """
    places = np.asarray(edges, np.float64) * fps
    rows = np.minimum(places.astype(int), len(features) - 1)
    totals = np.cumsum(features, axis=0, dtype=np.float64)[rows]
    totals += (places - rows - 1)[:, None] * features[rows]
    return (np.diff(totals, axis=0) / np.diff(places)[:, None]).astype(features.dtype)


def at_trained_rate(
    features: np.ndarray, fps: float | None, trained_fps: float | None
) -> tuple[np.ndarray, np.ndarray, Unit]:
    """A feature file's rows as a model reads them, when each starts and the last ends, and the unit of that.

    Args:
        features: `(rows, channels)`.
        fps: Their rate. By default, that of the model's training files.
        trained_fps: That rate, if it is known.
    """
    fps, wanted = fps or trained_fps, trained_fps or fps
    if not fps or not wanted:
        return features, np.arange(len(features) + 1.0), "steps"
    steps = max(1, round(len(features) * wanted / fps))
    edges = np.append(np.arange(steps) / wanted, len(features) / fps)
    return features if fps == wanted else resampled(features, fps, edges), edges, "seconds"
