"""Training one config quietly, and scoring a model's test clips."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ocp_mmaction.checkpoints.description import FEATURE_FILES
from ocp_mmaction.datasets.recordings import Recording, recordings_of
from ocp_mmaction.engine import FeatureRunner, FitStartHook
from ocp_mmaction.engine.hooks import HeldOut, batches
from ocp_mmaction.engine.records import Prepared
from ocp_mmaction.engine.timelines import true_timeline
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.clips import ClipFeatures
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.segmenting import BACKGROUND, Runs
from ocp_mmaction.segmenting.scoring import Ratio, ratios
from ocp_mmaction.workflows.labelling import label_recording

_SILENCE = 15  # seconds that training may go without a line


class Scored(NamedTuple):
    """How well a model did on a whole recording, which has so many labelled segments."""

    source: str
    segments: int
    ratios: dict[str, Ratio]


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's answers on some clips, one row each.

    Attributes:
        paths: The clips.
        spans: Their starts and ends, `(clips, 2)`, if they are segments. Else `(clips, 0)`.
        sources: Their groups.
        targets: `(clips, classes)`, true where a clip has a class.
        scores: The model's probabilities, likewise.
        head_scores: The same without fusion.
        recordings: Those that the clips are segments of, if the model makes timelines.
    """

    paths: np.ndarray
    spans: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray
    head_scores: np.ndarray
    recordings: list[Scored]

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        """Those of several folds together."""
        names = [item.name for item in fields(cls) if item.name != "recordings"]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**arrays, recordings=[each for part in parts for each in part.recordings])


@dataclass(frozen=True, eq=False)
class Trial:
    """A trained model, its answers on any test clips, and its start's on the training clips."""

    model: FeatureRecognizer
    answers: Answers | None
    held_out: HeldOut | None


class _EpochLines(Hook):
    """Shows that a long training is alive."""

    def before_train(self, runner: Runner) -> None:
        self._last = time.monotonic()

    def after_train_epoch(self, runner: Runner) -> None:
        if time.monotonic() - self._last > _SILENCE:
            self._last = time.monotonic()
            say(f"Epoch {runner.epoch + 1}/{runner.max_epochs}")


def quiet_runner(config: Config, scratch: Path) -> FeatureRunner:
    """A runner whose logs go to `scratch`, and which writes no checkpoint."""
    # Formatting the config for each log would take longer than training on a small set.
    quiet = Config(config.to_dict(), format_python_code=False)
    quiet.update(work_dir=str(scratch), log_level="WARNING")
    quiet.default_hooks.checkpoint = None
    with warnings.catch_warnings():
        # mmengine announces that it prefers `fork` to Python's default. Nothing here starts a process.
        warnings.filterwarnings("ignore", "Multi-processing start method")
        return FeatureRunner.from_cfg(quiet)


def run_trial(config: Config, prepared: Prepared, scratch: Path, timeline: bool = True) -> Trial:
    """Train on a split and answer its test clips, quietly. Without `timeline`, no segmenter is fitted."""
    runner = quiet_runner(config, scratch)
    runner.register_hook(_EpochLines())
    hook = next((hook for hook in runner.hooks if isinstance(hook, FitStartHook)), None)
    if hook and not timeline:
        hook.timeline = False
    runner.train(prepared)
    answers = answer(runner.recognizer, runner.dataset_of(prepared.test)) if prepared.test else None
    held_out = hook.held_out if hook else None
    if hook and hook.choice:
        say(hook.choice)
    return Trial(runner.recognizer, answers, held_out)


@torch.no_grad()
def answer(model: FeatureRecognizer, dataset: Any) -> Answers:
    """Score each clip of a dataset once, and any recordings that they are segments of."""
    head, scores, head_scores = model.eval().cls_head, [], []
    for batch in batches(model, [(dataset, row) for row in range(len(dataset))]):
        head_scores.append(batch.map(head))
        scores.append(model.fuse(head_scores[-1], batch))
    records = [dataset.get_data_info(row) for row in range(len(dataset))]
    targets = np.zeros((len(records), head.num_classes), bool)
    for row, record in zip(targets, records, strict=True):
        row[record["label"]] = True
    return Answers(
        np.array([record["filename"] for record in records], object),
        np.array([record.get("span", ()) for record in records], float),
        np.array([record["group"] for record in records], object),
        targets,
        head.probabilities(torch.cat(scores)).cpu().numpy(),
        head.probabilities(torch.cat(head_scores)).cpu().numpy(),
        [_scored(model, each) for each in recordings_of(records)] if model.segmenter else [],
    )


def predicted_timeline(model: FeatureRecognizer, recording: Recording) -> Runs:
    """What `ocp predict` gives for a recording, so an unfamiliar stretch counts as background."""
    clip = ClipFeatures(
        recording.path, {FEATURE_FILES: recording.features()}, recording.edges, recording.unit
    )
    stretches, classes = label_recording(model, clip).stretches, model.description.classes
    labels = [BACKGROUND if each.label is None else classes.index(each.label) for each in stretches]
    return Runs.of(np.array(labels), np.array([*(each.start for each in stretches), stretches[-1].end]))


def _scored(model: FeatureRecognizer, recording: Recording) -> Scored:
    found = predicted_timeline(model, recording)
    return Scored(recording.source, len(recording.segments), ratios(true_timeline(recording), found))
