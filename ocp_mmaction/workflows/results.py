"""What `ocp train` reports of a trial: its metrics, and each test clip's prediction."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ocp_mmaction.datasets.annotations import spreadsheet_text
from ocp_mmaction.workflows.trials import Trial


def confusion(trial: Trial) -> np.ndarray:
    """Counts of test clips, `(true class, predicted class)`."""
    counts = np.zeros((trial.scores.shape[1],) * 2, int)
    np.add.at(counts, (trial.labels, trial.scores.argmax(axis=1)), 1)
    return counts


def accuracies(trial: Trial) -> dict[str, float]:
    """Shares from 0 to 1. The mean over classes leaves out those without test clips."""
    counts = confusion(trial)
    tested = counts.sum(axis=1) > 0
    ranked = np.argsort(-trial.scores, axis=1, kind="stable") == trial.labels[:, None]
    return dict(
        top1=float(ranked[:, 0].mean()),
        top5=float(ranked[:, :5].any(axis=1).mean()),
        mean_class_accuracy=float((counts.diagonal()[tested] / counts.sum(axis=1)[tested]).mean()),
        head_top1=float((trial.head_scores.argmax(axis=1) == trial.labels).mean()),
    )


def metrics_of(
    trial: Trial, average: Trial, classes: Sequence[str], skipped: Sequence[Path]
) -> dict[str, Any]:
    """The content of metrics.json."""
    return accuracies(trial) | dict(
        average_pooling=accuracies(average),
        fused=trial.model.fusion is not None,
        train_clips=len(trial.trained),
        test_clips=len(trial.tested),
        skipped=len(skipped),
        skipped_clips=list(map(str, skipped)),
        classes=list(classes),
        confusion=confusion(trial).tolist(),
    )


def write_predictions(path: Path, trial: Trial, classes: Sequence[str]) -> None:
    """A row for each test clip, with every class's probability."""
    # The byte-order mark makes Excel read other scripts correctly.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        header = ["path", "label", "predicted", "correct", *(f"p({name})" for name in classes)]
        writer.writerow(map(spreadsheet_text, header))
        for clip, label, scores in zip(trial.tested, trial.labels, trial.scores, strict=True):
            texts = map(spreadsheet_text, [str(clip), classes[label], classes[scores.argmax()]])
            writer.writerow([*texts, int(scores.argmax() == label), *(f"{score:.6f}" for score in scores)])
