"""Training one config quietly, and scoring a model's test clips."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ocp_mmaction.engine import FeatureRunner, FitStartHook
from ocp_mmaction.engine.hooks import HeldOut, batches
from ocp_mmaction.engine.records import Prepared
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.parallel.progress import say

_SILENCE = 15  # seconds that training may go without a line


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's answers on some clips, one row each.

    Attributes:
        paths: The clips.
        sources: Their groups.
        targets: `(clips, classes)`, true where a clip has a class.
        scores: The model's probabilities, likewise.
        head_scores: The same without fusion.
    """

    paths: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray
    head_scores: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        """Those of several folds together."""
        return cls(*(np.concatenate([getattr(part, item.name) for part in parts]) for item in fields(cls)))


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
    return FeatureRunner.from_cfg(quiet)


def run_trial(config: Config, prepared: Prepared, scratch: Path) -> Trial:
    """Train on a split and answer its test clips, quietly."""
    runner = quiet_runner(config, scratch)
    runner.register_hook(_EpochLines())
    runner.train(prepared)
    answers = answer(runner.recognizer, runner.dataset_of(prepared.test)) if prepared.test else None
    hook = next((hook for hook in runner.hooks if isinstance(hook, FitStartHook)), None)
    held_out = hook.held_out if hook else None
    if hook and hook.choice:
        say(hook.choice)
    return Trial(runner.recognizer, answers, held_out)


@torch.no_grad()
def answer(model: FeatureRecognizer, dataset: Any) -> Answers:
    """Score each clip of a dataset once."""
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
        np.array([record["group"] for record in records], object),
        targets,
        *(head.probabilities(torch.cat(each)).cpu().numpy() for each in (scores, head_scores)),
    )
