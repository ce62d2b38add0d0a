"""The field's figures for a timeline: frame accuracy, edit score, and segment F1.

Time is measured exactly, so a figure does not depend on how often features are taken. The background is no
segment, so a segment that is found in it counts against the edit score and F1.
"""

from dataclasses import dataclass

import numpy as np

from ocp_mmaction.segmenting.runs import BACKGROUND, IGNORED, Runs

OVERLAPS = (10, 25, 50)  # per cent

Ratio = tuple[float, float]


def ratios(truth: Runs, predicted: Runs) -> dict[str, Ratio]:
    """Each figure of one recording as a numerator and a denominator, which add up over recordings."""
    edges = np.union1d(truth.edges, predicted.edges.clip(truth.edges[0], truth.edges[-1]))
    true, given, lengths = truth.at(edges[:-1]), predicted.at(edges[:-1]), np.diff(edges)
    scored = true != IGNORED
    true, given, lengths = true[scored], given[scored], lengths[scored]
    right, labelled = true == given, true != BACKGROUND
    # Ignored time is cut out, but still parts two segments of one label.
    closed = np.append(0, lengths.cumsum())
    breaks = np.flatnonzero(np.diff(np.flatnonzero(scored)) > 1) + 1
    segments, found = (_Segments.of(labels, closed, breaks) for labels in (true, given))
    count = len(segments.labels) + len(found.labels)
    return dict(
        frame_accuracy=(lengths[right & labelled].sum(), lengths[labelled].sum()),
        frame_accuracy_with_background=(lengths[right].sum(), lengths.sum()),
        edit=(edit_score(segments.labels, found.labels), 1),
        **{f"f1_{overlap}": (2 * _hits(segments, found, overlap / 100), count) for overlap in OVERLAPS},
    )


def edit_score(true: np.ndarray, found: np.ndarray) -> float:
    """1 less the Levenshtein distance between two sequences of labels, as a share of the longer."""
    places = np.arange(len(found) + 1)
    distances = places
    for label in true:
        replacing = np.where(found == label, distances[:-1], distances[:-1] + 1)
        without_inserting = np.append(distances[0] + 1, np.minimum(replacing, distances[1:] + 1))
        distances = np.minimum.accumulate(without_inserting - places) + places
    return 1 - float(distances[-1]) / max(len(true), len(found), 1)


@dataclass(frozen=True)
class _Segments:
    """The runs that are not background, in order."""

    starts: np.ndarray
    ends: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, edges: np.ndarray, breaks: np.ndarray) -> "_Segments":
        cuts = np.union1d(Runs.of(labels).edges, breaks)
        kept = labels[cuts[:-1]] != BACKGROUND
        return cls(edges[cuts[:-1]][kept], edges[cuts[1:]][kept], labels[cuts[:-1]][kept])


def _hits(true: _Segments, found: _Segments, overlap: float) -> int:
    """How many true segments are the best match of a found one, by intersection over union."""
    matched = set()
    for start, end, label in zip(found.starts, found.ends, found.labels, strict=True):
        near = np.arange(np.searchsorted(true.ends, start, "right"), np.searchsorted(true.starts, end))
        near = near[true.labels[near] == label]
        shared = np.minimum(end, true.ends[near]) - np.maximum(start, true.starts[near])
        shares = shared / (np.maximum(end, true.ends[near]) - np.minimum(start, true.starts[near]))
        if len(near) and shares.max() >= overlap - 1e-9:  # times such as 0.1 are rounded
            matched.add(near[shares.argmax()])
    return len(matched)
