"""Fitting the classifier's start, the head's branches, the fusion and the segmenter, before SGD begins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmaction.registry import HOOKS
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from ocp_mmaction.engine.timelines import segmenter_for
from ocp_mmaction.errors import InputError, checked_switch
from ocp_mmaction.models.examples import Examples
from ocp_mmaction.models.familiarity import Familiarity
from ocp_mmaction.models.fitting import Fit, fit_head
from ocp_mmaction.models.preprocessor import FeatureBatch
from ocp_mmaction.models.recognizer import FeatureRecognizer
from ocp_mmaction.models.videos import Videos
from ocp_mmaction.parallel.ranks import from_first_rank
from ocp_mmaction.wording import counted

_BATCH = 16
_JOINED_CLIPS = 2000  # the most that a timeline is learned from


@dataclass(frozen=True)
class HeldOut:
    """Training clips' probabilities, `(clips, classes)`, each from a fit without its source."""

    paths: list[str]
    spans: np.ndarray
    targets: np.ndarray
    scores: np.ndarray


@HOOKS.register_module()
class FitStartHook(Hook):
    """Fits what comes from the training data directly.

    A run that resumes is left alone. One that goes on from another model keeps that head's own layer, and
    refits what SGD cannot change: the branches, the fusion and the segmenter.

    Args:
        max_videos: Most videos to fit on, evenly from the classes. Their pooled vectors are held in memory.
        timeline: Whether to fit the model's `segmenter`.

    Attributes:
        held_out: The scores of the training videos that were fitted on, once they have been.
        choice: A line on what the head chose, and its held-out accuracy before and after learning.
    """

    def __init__(self, max_videos: int = 10_000, timeline: bool = True) -> None:
        self.max_videos, self.timeline = max_videos, checked_switch("timeline", timeline)
        self.held_out: HeldOut | None = None
        self.choice = ""

    def before_train(self, runner: Runner) -> None:
        """Fit on one rank, after the weights have been initialised or loaded, and share the result."""
        model = getattr(runner.model, "module", runner.model)
        if not isinstance(model, FeatureRecognizer):
            raise InputError("FitStartHook is for FeatureRecognizer. On a backbone the head needs no hook.")
        if not model.description.global_width:
            model.require_fitted_fusion()
        head = model.cls_head
        clips, examples = _examples(runner, model)
        if not examples.multi_label:
            head.log_prior.copy_(-examples.rarity)
        needs_start = not (head.normalise.fixed or head.starts_at_random)
        has_more = model.fusion or getattr(head, "learning", None)
        if needs_start or (has_more and runner.iter == 0):
            rows = examples.balanced_rows(self.max_videos)
            chosen = [clips[row] for row in rows.tolist()]
            states, model.familiarity = from_first_rank(
                lambda: self._fit(model, chosen, examples[rows], runner)
            )
            for module, state in zip(model.children(), states, strict=True):
                module.load_state_dict(state)
        if self.timeline and runner.iter == 0:
            joined = examples[~examples.validation].balanced_rows(_JOINED_CLIPS).tolist()
            dataset = runner.train_dataloader.dataset
            model.segmenter = from_first_rank(lambda: segmenter_for(model, dataset, joined, runner.seed))

    def _fit(
        self, model: FeatureRecognizer, clips: Sequence[tuple[Any, int]], examples: Examples, runner: Runner
    ) -> tuple[list[dict[str, Tensor]], Familiarity | None]:
        head, training = model.eval().cls_head, ~examples.validation
        runner.logger.info(f"Fitting the classifier's start on {counted(int(training.sum()), 'video')}")
        videos = Videos(lambda rows: batches(model, [clips[row] for row in rows]), examples)
        fit = fit_head(head, videos)
        scores = fit.held_out
        if model.fusion:
            vectors = [model.global_vectors(batch).cpu() for batch in batches(model, clips)]
            scores = model.fusion.fit(torch.cat(vectors), examples, scores)
        if judges := int(examples.judges().sum()):
            kind = "validation" if examples.validation.any() else "held-out training"
            judged = counted(judges, f"{kind} video")
            runner.logger.info(f"Start fitted: top-1 {examples.accuracy(scores):.4f} on {judged}")
            self.choice = _in_words(fit, examples, counted(judges, f"{kind} clip"))
            if self.choice:
                runner.logger.info(self.choice)
        records = [dataset.get_data_info(row) for dataset, row in clips[: int(training.sum())]]
        self.held_out = HeldOut(
            [record["filename"] for record in records],
            np.array([record.get("span", ()) for record in records], float),
            examples.targets[training].numpy(),
            head.probabilities(scores[training]).numpy(),
        )
        states = [
            {name: value.cpu() for name, value in each.state_dict().items()} for each in model.children()
        ]
        return states, Familiarity.fit(videos, list(model.description.streams.values()), fit.held_out, scores)


def batches(model: FeatureRecognizer, clips: Sequence[tuple[Any, int]]) -> Iterator[FeatureBatch]:
    """The model's input for clips that are each a dataset and a row of it, in order."""
    for start in range(0, len(clips), _BATCH):
        data = pseudo_collate([dataset[row] for dataset, row in clips[start : start + _BATCH]])
        model.check_labels(data["data_samples"])
        yield model.data_preprocessor(data)["inputs"]


def _in_words(fit: Fit, examples: Examples, judges: str) -> str:
    before, after = examples.accuracy(fit.before), examples.accuracy(fit.held_out)
    shares = ", ".join(f"{name} {share:.0%}" for name, share in fit.shares.items())
    if "networks" in fit.shares:
        return f"The head chose {shares}. On {judges}: {before:.1%} before learning, {after:.1%} after."
    if fit.remark or len(fit.shares) > 1:
        return f"The head chose {shares}. On {judges}: {after:.1%}{fit.remark and ', and '}{fit.remark}."
    return ""


def _examples(runner: Runner, model: FeatureRecognizer) -> tuple[list[tuple[Any, int]], Examples]:
    """The training clips, then any that the runner has for validation."""
    training = runner.train_dataloader.dataset
    validation: Any = getattr(runner, "validation_set", None) or ()
    clips = [(dataset, row) for dataset in (training, validation) for row in range(len(dataset))]
    records = [dataset.get_data_info(row) for dataset, row in clips]
    targets = torch.zeros(len(clips), model.cls_head.num_classes, dtype=torch.bool)
    numbers: dict[object, int] = {}
    groups = []
    for place, ((dataset, row), record) in enumerate(zip(clips, records, strict=True)):
        labels = record["label"] if isinstance(record["label"], list) else [record["label"]]
        if not all(0 <= label < targets.shape[1] for label in labels):
            model.check_labels([dataset[row]["data_samples"]])
        targets.numpy()[place, labels] = True
        groups.append(
            numbers.setdefault(record.get("group", row) if dataset is training else None, len(numbers))
        )
    unseen = torch.tensor([record.get("unseen", True) for record in records])
    is_validation = torch.arange(len(clips)) >= len(training)
    return clips, Examples(targets, torch.tensor(groups), unseen, is_validation, model.cls_head.multi_class)
