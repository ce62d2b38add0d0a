"""Training one config quietly, and scoring each of its test clips."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ocp_mmaction.engine import FeatureRunner
from ocp_mmaction.engine.screening import ClipPreparer
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.parallel.progress import say

_SILENCE = 15  # seconds that training may go without a line


@dataclass(frozen=True, eq=False)
class Trial:
    """A trained model and its answers on the test clips.

    Attributes:
        model: The model.
        trained: The training clips that could be used.
        tested: The test clips that could be used, one for each row of the arrays.
        labels: Their true labels.
        scores: The model's probabilities, `(clips, classes)`.
        head_scores: The same without fusion.
    """

    model: FeatureRecognizer
    trained: list[Path]
    tested: list[Path]
    labels: np.ndarray
    scores: np.ndarray
    head_scores: np.ndarray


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


def run_trial(config: Config, scratch: Path, preparer: ClipPreparer | None = None) -> Trial:
    """Prepare, train and test, quietly."""
    runner = quiet_runner(config, scratch)
    runner.preparer = preparer
    runner.register_hook(_EpochLines())
    runner.train()
    runner.test()

    model, samples, scores, head_scores = runner.recognizer.eval(), [], [], []
    with torch.no_grad():
        for data in runner.test_dataloader:
            batch = model.data_preprocessor(data)["inputs"]
            samples += data["data_samples"]
            scores.append(model.scores(batch))
            head_scores.append(model.cls_head(batch.frames, batch.lengths))
    dataset = runner.train_dataloader.dataset
    return Trial(
        model,
        [Path(dataset.get_data_info(row)["filename"]) for row in range(len(dataset))],
        [Path(sample.filename) for sample in samples],
        np.array([sample.gt_label.item() for sample in samples]),
        *(torch.cat(each).softmax(dim=1).cpu().numpy() for each in (scores, head_scores)),
    )
