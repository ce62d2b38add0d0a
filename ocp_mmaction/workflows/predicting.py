"""Classifying files and folders with nothing but a checkpoint."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer, OrderAwareConvHead
from ocp_mmaction.parallel.devices import choose_device
from ocp_mmaction.workflows.clips import ClipFeatures, find_clips, read_clips
from ocp_mmaction.workflows.explaining import Explanation, explain
from ocp_mmaction.workflows.timeline import Timeline, slide


@dataclass(frozen=True)
class Question:
    """What is asked about each clip, besides its class.

    Attributes:
        explain: Split the scores over time and stream. With a window, the timeline is the explanation.
        window: The length of a sliding window, in seconds, or in steps for a feature file.
        threshold: The probability that a window's label needs. By default, halfway from chance to 1.
    """

    explain: bool = False
    window: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.window is not None and not 0 < self.window < math.inf:
            raise InputError(f"--window is {self.window}. Give about the length of a training clip.")
        if self.threshold is not None and (self.window is None or not 0 <= self.threshold <= 1):
            raise InputError("--threshold takes a probability from 0 to 1, and needs --window.")


@dataclass(frozen=True, eq=False)
class Prediction:
    """The answer for one clip.

    Attributes:
        path: The clip.
        scores: Each class's probability by name, in the model's order. With a timeline, the windows' mean.
        edges: When each step starts, then when the last one ends.
        unit: That of all times: "seconds", or "steps" for a feature file.
    """

    path: Path
    scores: dict[str, float]
    edges: np.ndarray
    unit: str
    explanation: Explanation | None = None
    timeline: Timeline | None = None
    multi_label: bool = False

    @property
    def labels(self) -> list[str]:
        """The clip's class or, where classes are independent, all those that are likelier than not."""
        return (
            [name for name in self.ranking if self.scores[name] > 0.5]
            if self.multi_label
            else self.ranking[:1]
        )

    @property
    def ranking(self) -> list[str]:
        """The class names, the most probable first."""
        return sorted(self.scores, key=lambda name: -self.scores[name])


def predict(
    checkpoint: Path,
    inputs: Sequence[Path],
    question: Question | None = None,
    weights: Path | None = None,
    boxes: Path | None = None,
) -> Iterator[Prediction | InputError]:
    """Yield each clip's prediction, or what is wrong with it, in the order of the inputs.

    Args:
        checkpoint: A model that was trained from a `data` block, as by `ocp train`.
        inputs: Videos, folders of frames, feature files, or folders of any of these.
        question: What is wanted besides the class.
        weights: A local file of the image network's weights.
        boxes: The videos' boxes around people, a file or a folder, for a model that was trained with such.
    """
    question = question or Question()
    model = load_model(checkpoint, weights)
    if question.window:
        model.fusion = None  # the global vector describes the whole recording, and no window of it
    elif question.explain and not isinstance(model.cls_head, OrderAwareConvHead):
        raise InputError(f"{checkpoint} has no order-aware head, whose maxima --explain needs. Leave it out.")

    order: list[Path] = []
    answers: dict[Path, Prediction | InputError] = {}
    for path in inputs:
        try:
            order += find_clips(path, model)
        except InputError as error:
            order.append(path)
            answers[path] = error
    with closing(
        read_clips([path for path in dict.fromkeys(order) if path not in answers], model, boxes)
    ) as clips:
        for path in order:
            while path not in answers:
                done, clip = next(clips)
                answers[done] = clip if isinstance(clip, InputError) else _answer(model, clip, question)
            yield answers[path]


def load_model(checkpoint: Path, weights: Path | None = None) -> FeatureRecognizer:
    """A saved model, on the best device."""
    return FeatureRecognizer.from_checkpoint(checkpoint, weights).to(choose_device())


@torch.no_grad()
def _answer(model: FeatureRecognizer, clip: ClipFeatures, question: Question) -> Prediction | InputError:
    explanation = timeline = None
    try:
        if question.window:
            timeline = slide(model, clip, question.window, question.threshold)
            scores = timeline.scores.mean(axis=0)
        else:
            scores = model.cls_head.probabilities(model.scores(clip.batch(model)))[0].cpu().numpy()
            explanation = explain(model, clip) if question.explain else None
    except InputError as error:
        return error
    if not np.isfinite(scores).all():
        return InputError(f"{clip.path} gives no finite scores. Give features of the scale used in training.")
    named = dict(zip(model.description.classes, scores.tolist(), strict=True))
    return Prediction(
        clip.path, named, clip.edges, clip.unit, explanation, timeline, model.cls_head.multi_class
    )
