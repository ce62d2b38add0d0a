"""From dataset records to the timeline's model: what it is fitted on, and what it is scored against."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ocp_mmaction.datasets import recordings
from ocp_mmaction.datasets.recordings import Recording, recordings_of
from ocp_mmaction.errors import InputError
from ocp_mmaction.models.recognizer import FeatureRecognizer
from ocp_mmaction.segmenting import BACKGROUND, IGNORED, Runs, Segmenter
from ocp_mmaction.segmenting.fitting import Take, fit_segmenter


def segmenter_for(model: FeatureRecognizer, dataset: Any, rows: Sequence[int], seed: int) -> Segmenter | None:
    """Fit on all the recordings that a dataset's segments are of, or else on these rows of its clips."""
    if model.cls_head.multi_class:  # a timeline has one label at a time
        return None
    records = [dataset.get_data_info(row) for row in range(len(dataset))]
    fit = partial(
        fit_segmenter,
        classes=model.cls_head.num_classes,
        streams=model.cls_head.streams,
        ordered=model.pooling_name != "average",
        seed=seed,
    )
    if whole := recordings_of(records):
        if model.cls_head.num_classes == 1 and not any(
            (each.labels == each.background).any() for each in whole
        ):
            raise InputError(
                f"There is only one class, {model.description.classes[0]}, and no background to tell it "
                "from. Label another class, or leave some time unlabelled and drop --unlabelled ignore."
            )
        seen = {record["filename"] for record in records if not record["unseen"]}
        takes = [
            Take(each.features, step_labels(each), each.source, str(each.path) not in seen) for each in whole
        ]
        return fit(takes)

    def read(row: int) -> np.ndarray:
        streams = dataset[row]["inputs"]
        return np.concatenate([streams[name] for name in model.data_preprocessor.names_in(streams)], axis=1)

    def take(row: int) -> Take:
        record = records[row]
        return Take(partial(read, row), record["label"], record.get("group", row), record.get("unseen", True))

    return fit([take(row) for row in rows])


def true_timeline(recording: Recording) -> Runs:
    """What the user's table says, in exact times."""
    starts, ends, labels = map(np.array, zip(*recording.timeline, strict=True))
    return Runs.of(_relabelled(labels, recording), np.append(starts, ends[-1]))


def step_labels(recording: Recording) -> np.ndarray:
    """Each step's label. An event that falls between two steps' middles gets the step that holds its own."""
    labels, truth = _relabelled(recording.labels, recording), true_timeline(recording)
    middles = (truth.edges[:-1] + truth.edges[1:]) / 2
    steps = np.searchsorted(recording.edges[1:-1], middles, side="right")
    brief = (truth.labels >= 0) & (truth.lengths < np.diff(recording.edges)[steps])
    labels[steps[brief]] = truth.labels[brief]
    return labels


def _relabelled(labels: np.ndarray, recording: Recording) -> np.ndarray:
    special = [labels == recording.background, labels == recordings.IGNORED]
    return np.select(special, [BACKGROUND, IGNORED], labels)
