"""Classifying clips and labelling recordings with nothing but a checkpoint."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ocp_mmaction.datasets.annotations import Unit
from ocp_mmaction.datasets.beside import file_settings
from ocp_mmaction.errors import InputError, checked_rate
from ocp_mmaction.models import FeatureRecognizer, OrderAwareConvHead
from ocp_mmaction.models.clips import ARRAY, ClipFeatures, ClipReader, batch_of, find_clips, require_finite
from ocp_mmaction.parallel.devices import choose_device, default_device
from ocp_mmaction.video import VideoSettings
from ocp_mmaction.workflows.explaining import Explanation, explain
from ocp_mmaction.workflows.labelling import label_recording
from ocp_mmaction.workflows.live import LiveTimeline
from ocp_mmaction.workflows.timeline import Timeline

_TOGETHER, _SMALL_CLIP = 32, 2**16  # clips; values
_Verdict = tuple[np.ndarray, float | None]  # a clip's probabilities, and its familiarity


@dataclass(frozen=True)
class Question:
    """What is asked about each clip, and how it is read. These are the options of a `Predictor`'s methods.

    Attributes:
        timeline: Say what happens when, and not the class of the whole. By default, a model does if it was
            trained on segments, or is given a window.
        window: The length of a window to slide in place of the model's segmenter: in seconds, or in steps for
            features without a rate.
        threshold: The probability that a timeline's label needs, in place of being familiar.
        explain: Split a clip's scores over time and stream. A timeline is its own explanation.
        fps: The rate of frames and features that state none. For files and features, by default training's.
        bgr: Whether frames that are given as arrays have OpenCV's order of colours, and not RGB.
        boxes: The videos' boxes around people, a file or a folder, for a model that was trained with such.
        files: For each stream that comes from the user's own files, their folder or dict(folder=, fps=).
    """

    timeline: bool | None = None
    window: float | None = None
    threshold: float | None = None
    explain: bool = False
    fps: float | None = None
    bgr: bool = False
    boxes: str | Path | None = None
    files: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.window is not None and not 0 < self.window < math.inf:
            raise InputError(f"--window is {self.window}. Give about the length of a training clip.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"--threshold is {self.threshold}. Give a probability from 0 to 1.")
        if self.fps is not None:
            checked_rate("--fps", self.fps)


@dataclass(frozen=True, eq=False)
class Prediction:
    """The answer for one clip or recording.

    Attributes:
        path: The clip, unless it was given as an array.
        scores: Each class's probability by name, in the model's order. With a timeline, the moments' mean.
        edges: When each step starts, then when the last one ends.
        unit: That of all times: "seconds", or "steps" for features without a rate.
        familiarity: How like the training classes the clip is, in standard deviations above the least that
            95% of known clips reach. None with a timeline, and where the model cannot tell.
        video: How the frames at `path` were read, if it has frames.
    """

    path: Path | None
    scores: dict[str, float]
    edges: np.ndarray = field(repr=False)
    unit: Unit
    familiarity: float | None = None
    explanation: Explanation | None = field(default=None, repr=False)
    timeline: Timeline | None = None
    multi_label: bool = False
    video: VideoSettings | None = field(default=None, repr=False)

    @property
    def label(self) -> str:
        """The likeliest class, whether the clip is familiar or not."""
        return self.ranking[0]

    @property
    def unfamiliar(self) -> bool:
        """Whether the clip seems to be of none of the classes."""
        return self.familiarity is not None and self.familiarity < 0

    @property
    def labels(self) -> list[str]:
        """The clip's class or, where classes are independent, all those that are likelier than not."""
        if self.multi_label:
            return [name for name in self.ranking if self.scores[name] > 0.5]
        return [self.label]

    @property
    def ranking(self) -> list[str]:
        """The class names, the most probable first."""
        return sorted(self.scores, key=lambda name: -self.scores[name])


class Predictor:
    """A trained model, ready for clips, recordings and live video. `Question` lists its methods' options.

    Args:
        checkpoint: A model that was trained from a `data` block, as by `ocp train`.
        device: Where to compute. By default, a GPU if there is one.
        weights: A local file of the first network's weights, in place of the model hub's.
    """

    def __init__(
        self,
        checkpoint: str | PathLike[str],
        device: str | torch.device | None = None,
        weights: str | Path | None = None,
    ) -> None:
        self.checkpoint = Path(checkpoint)
        self.model = load_model(self.checkpoint, weights, device)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names."""
        return self.model.description.classes

    def __call__(self, clip: Any, **options: Any) -> Prediction:
        """The answer for one clip or recording.

        Args:
            clip: The path of a video, a folder of frames or a feature file; features as `(steps, width)`; or
                uint8 frames of `(height, width, 3)`, in an array or any iterable, with their `fps`.
            **options: The fields of `Question`.
        """
        question, reader = self._ask(Question(**options))
        if isinstance(clip, str | PathLike):
            found = find_clips(Path(clip), self.model)
            if len(found) > 1:
                raise InputError(f"{clip} holds {len(found)} clips. Give one, or use predict_all.")
            features = reader.read_one(found[0])
        elif self.model.description.encoder is None or getattr(clip, "ndim", None) == 2:
            features = reader.from_features(clip)
        else:
            features = reader.from_images(clip, question.bgr)
        return self._answer(features, question)

    def predict_all(
        self, paths: str | PathLike[str] | Iterable[str | PathLike[str]], **options: Any
    ) -> Iterator[Prediction | InputError]:
        """Yield each clip's answer, or what is wrong with it, in order. Videos share the cores.

        Args:
            paths: Videos, folders of frames, feature files, or folders of any of these.
            **options: The fields of `Question`.
        """
        question, reader = self._ask(Question(**options))
        order: list[Path] = []
        answers: dict[Path, Prediction | InputError] = {}
        for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
            try:
                order += find_clips(path, self.model)
            except InputError as error:
                order.append(path)
                answers[path] = error
        to_come = Counter(order)
        with closing(reader.read([path for path in to_come if path not in answers])) as clips:
            answered = self._answers(clips, question)
            for path in order:
                while path not in answers:
                    answers.update([next(answered)])
                to_come[path] -= 1
                yield answers[path] if to_come[path] else answers.pop(path)

    def live(self, **options: Any) -> LiveTimeline:
        """Start the timeline of a recording that is still running. The options are `Question`'s fields."""
        question, reader = self._ask(Question(**options, timeline=True))
        return LiveTimeline(reader, question.bgr, question.window, question.threshold)

    def reader(self, **options: Any) -> ClipReader:
        """What gets clips' features for this model. The options are `Question`'s fields."""
        return self._ask(Question(**options))[1]

    def _ask(self, question: Question) -> tuple[Question, ClipReader]:
        """The question as this model takes it, and a reader of what that needs."""
        segmenter, has_window = self.model.segmenter, question.window is not None
        if question.timeline is None:
            question = replace(question, timeline=has_window or bool(segmenter and segmenter.from_segments))
        if question.timeline and not (segmenter or has_window):
            raise InputError(
                f"{self.checkpoint} cannot find boundaries: it is from an earlier release, or gives a clip "
                "several labels. Give --window, with about the length of a training clip."
            )
        if not question.timeline and (has_window or question.threshold is not None):
            raise InputError("--window and --threshold are for a timeline. Ask for one with --timeline.")
        can_explain = question.timeline or isinstance(self.model.cls_head, OrderAwareConvHead)
        if question.explain and not can_explain:
            raise InputError(
                f"{self.checkpoint} has no order-aware head, whose maxima --explain needs. Leave it out."
            )
        files = file_settings(question.files)
        boxes = Path(question.boxes) if question.boxes else None
        return question, ClipReader(self.model, not question.timeline, question.fps, boxes, files)

    def _answers(
        self, clips: Iterable[tuple[Path, ClipFeatures | InputError]], question: Question
    ) -> Iterator[tuple[Path, Prediction | InputError]]:
        """Small feature files wait to be scored together, which takes hardly longer than scoring one."""
        can_wait = self.model.description.encoder is None and not question.timeline
        waiting: list[ClipFeatures] = []
        for path, clip in clips:
            if isinstance(clip, InputError):
                yield path, clip
                continue
            waiting.append(clip)
            is_small = len(clip.edges) * self.model.description.width <= _SMALL_CLIP
            if len(waiting) == _TOGETHER or not (can_wait and is_small):
                yield from self._answer_together(waiting, question)
                waiting = []
        if waiting:
            yield from self._answer_together(waiting, question)

    def _answer_together(
        self, clips: Sequence[ClipFeatures], question: Question
    ) -> Iterator[tuple[Path, Prediction | InputError]]:
        verdicts = [None] * len(clips) if question.timeline else self._classify(clips)
        for clip, verdict in zip(clips, verdicts, strict=True):
            try:
                yield clip.path, self._answer(clip, question, verdict)
            except InputError as error:
                yield clip.path, error.bare()

    @torch.no_grad()
    def _classify(self, clips: Sequence[ClipFeatures]) -> list[_Verdict]:
        batch, gauge = batch_of(self.model, clips), self.model.familiarity
        scores = self.model.scores(batch)
        familiarity = gauge.of_clips(batch, scores).tolist() if gauge else [None] * len(clips)
        return list(zip(self.model.cls_head.probabilities(scores).cpu().numpy(), familiarity, strict=True))

    @torch.no_grad()
    def _answer(self, clip: ClipFeatures, question: Question, verdict: _Verdict | None = None) -> Prediction:
        model, timeline, familiarity, explanation = self.model, None, None, None
        if question.timeline:
            timeline = label_recording(model, clip, question.window, question.threshold)
            probabilities = timeline.scores.mean(axis=0)
        else:
            probabilities, familiarity = verdict or self._classify([clip])[0]
            require_finite(probabilities, clip.path)
            explanation = explain(model, clip) if question.explain else None
        return Prediction(
            None if clip.path is ARRAY else clip.path,
            dict(zip(self.classes, probabilities.tolist(), strict=True)),
            clip.edges,
            clip.unit,
            familiarity,
            explanation,
            timeline,
            model.cls_head.multi_class,
            clip.video,
        )


def load_model(
    checkpoint: Path, weights: str | Path | None = None, device: str | torch.device | None = None
) -> FeatureRecognizer:
    """A saved model, on that device or else the best."""
    with default_device(device):  # or reading the checkpoint would wake a GPU that was not asked for
        return FeatureRecognizer.from_checkpoint(checkpoint, weights).to(choose_device())
