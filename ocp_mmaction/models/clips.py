"""The clips that a trained model is asked about: finding them, and getting their features."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ocp_mmaction.checkpoints.description import FEATURE_FILES
from ocp_mmaction.datasets.annotations import Unit
from ocp_mmaction.datasets.beside import FileSettings, find_beside
from ocp_mmaction.datasets.feature_files import is_feature_file, read_features, without_companions
from ocp_mmaction.datasets.feature_files.matrices import read_matrix
from ocp_mmaction.datasets.feature_files.reading import finite_features
from ocp_mmaction.datasets.resampling import at_trained_rate
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import VideoEncoder
from ocp_mmaction.models.preprocessor import GLOBAL_STREAM, FeatureBatch
from ocp_mmaction.models.recognizer import FeatureRecognizer
from ocp_mmaction.video import VideoSettings, find_videos
from ocp_mmaction.video.live import ImageIntake
from ocp_mmaction.video.rates import note_unstated_rates, states_rate

ARRAY = Path("The array")  # as messages call a clip that has no path
_BATCH = 16


@dataclass(frozen=True, eq=False)
class ClipFeatures:
    """One clip, ready for a model.

    Attributes:
        path: The video, folder of frames or feature file.
        streams: Its streams by name, or all of them as `features`.
        edges: When each step starts, then when the last one ends.
        unit: That of `edges`: "seconds", or "steps" for features without a rate.
        video: How the frames at `path` were read, if it has frames.
    """

    path: Path
    streams: Mapping[str, np.ndarray]
    edges: np.ndarray
    unit: Unit
    video: VideoSettings | None = None

    def batch(self, model: FeatureRecognizer) -> FeatureBatch:
        """The clip as the model's input."""
        return batch_of(model, [self])


def batch_of(model: FeatureRecognizer, clips: Sequence[ClipFeatures]) -> FeatureBatch:
    """Some clips of one reader as the model's input."""
    streams = {name: [clip.streams[name] for clip in clips] for name in clips[0].streams}
    return _batch(model, clips[0].path, streams)


def joined(model: FeatureRecognizer, streams: Mapping[str, np.ndarray]) -> np.ndarray:
    """The streams side by side, `(steps, width)`."""
    if len(streams) == 1:
        return next(iter(streams.values()))
    return np.concatenate([streams[name] for name in model.description.streams], axis=1)


@torch.no_grad()
def score_parts(
    model: FeatureRecognizer, path: Path, parts: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities of some parts of a recording, and their familiarity: 0 if the model cannot tell.

    The head scores them alone, since the global vector describes a whole video and no part of it.
    """
    probabilities, familiarity = [], []
    for first in range(0, len(parts), _BATCH):
        batch = _batch(model, path, {FEATURE_FILES: parts[first : first + _BATCH]})
        scores = batch.map(model.cls_head)
        probabilities.append(model.cls_head.probabilities(scores))
        gauge = model.familiarity
        familiarity.append(gauge.of_parts(batch, scores) if gauge else torch.zeros(len(scores)))
    return torch.cat(probabilities).cpu().numpy(), torch.cat(familiarity).numpy()


def require_finite(scores: np.ndarray, path: Path) -> None:
    """Refuse scores that have overflowed."""
    if not np.isfinite(scores).all():
        raise InputError(f"{path} gives no finite scores. Give features of the scale used in training.")


def _batch(model: FeatureRecognizer, path: Path, inputs: Mapping[str, Sequence[np.ndarray]]) -> FeatureBatch:
    samples = [dict(filename=str(path))] * len(next(iter(inputs.values())))
    return model.data_preprocessor(dict(inputs=inputs, data_samples=samples))["inputs"]


def find_clips(path: Path, model: FeatureRecognizer) -> list[Path]:
    """The clip itself, or all in a folder that are of the kind that the model was trained on."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    if not path.is_dir() or is_feature_file(path):
        return [path]
    wants_features = model.description.encoder is None
    found = [clip for clip in find_videos(path, is_feature_file) if is_feature_file(clip) == wants_features]
    found = sorted(without_companions(found, beside_videos=False)) if wants_features else found
    if not found:
        kind = "feature files" if wants_features else "videos or frames"
        raise InputError(f"{path} holds no {kind}, which this model was trained on. Check the path.")
    return found


@dataclass(frozen=True, eq=False)
class ClipReader:
    """Gets clips' features as the model's training clips got theirs.

    Attributes:
        model: The model.
        whole: Whether clips are to be scored whole, which takes the global vector if the model fuses.
        fps: The rate of frames and features that state none. For files, by default that of training.
        boxes: The videos' boxes around people, a file or a folder, if the model was trained with such.
        files: Where the user's own files are, for each stream of the model that comes from such.
    """

    model: FeatureRecognizer
    whole: bool = True
    fps: float | None = None
    boxes: Path | None = None
    files: Mapping[str, FileSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.boxes and self.model.description.encoder is None:
            raise InputError(f"The model reads no boxes around people. Leave out {self.boxes}.")

    def read(self, paths: Sequence[Path]) -> Generator[tuple[Path, ClipFeatures | InputError], None, None]:
        """Each clip's features, or what is wrong with it, as they complete. Videos share the cores."""
        if self.fps and paths and not any(path.is_dir() or is_feature_file(path) for path in paths):
            raise InputError("--fps is for feature files and folders of frames. A video keeps its own times.")
        beside = find_beside(self.files, paths, self.model.description)
        for path, clip in self._read_alone(paths):
            try:
                if isinstance(clip, InputError):
                    raise clip
                more = {name: files.read(path, clip.edges, clip.unit) for name, files in beside.items()}
            except InputError as error:
                yield path, error.bare()
            else:
                yield path, replace(clip, streams={**clip.streams, **more})

    def read_one(self, path: Path) -> ClipFeatures:
        """One clip's features."""
        [(_, clip)] = self.read([path])
        if isinstance(clip, InputError):
            raise clip
        return clip

    def from_features(self, features: Any) -> ClipFeatures:
        """A clip that is given as `(steps, width)`, with all the model's streams side by side."""
        return self._of_features(ARRAY, self.checked_features(features))

    def from_images(self, images: Iterable[Any], bgr: bool) -> ClipFeatures:
        """A clip that is given as its frames, which are read once and not kept."""
        encoder = self.live_encoder()
        if self.fps is None:
            raise InputError("The frames' rate decides their features. Give it, as in fps=30.")
        intake, live = ImageIntake(encoder.settings.video, self.fps, bgr), encoder.live(self.boxes)
        parts = map(live.push, intake.frames_of(images))
        steps = [*(each for each in parts if len(each.edges) > 1), live.finish()]
        streams = {
            name: np.concatenate([each.streams[name] for each in steps if name in each.streams])
            for name in self._stream_names
        }
        edges = np.concatenate([*(each.edges[:-1] for each in steps), steps[-1].edges[-1:]])
        return ClipFeatures(ARRAY, streams, edges, "seconds")

    def checked_features(self, features: Any) -> np.ndarray:
        """An array or tensor as features for this model."""
        array = features.numpy(force=True) if isinstance(features, torch.Tensor) else np.asarray(features)
        width = self.model.description.width
        if array.shape[1:] != (width,) or not len(array) or array.dtype.kind not in "fiub":
            raise InputError(
                f"{ARRAY} is {array.dtype} of shape {array.shape}. Give numbers of (steps, {width})."
            )
        return finite_features(array, ARRAY)

    def live_encoder(self) -> VideoEncoder:
        """The encoder, for frames that come without a path."""
        if self.model.description.files:
            name = next(iter(self.model.description.files))
            raise InputError(
                f"The model also reads each clip's {name!r} file. Give the path of a saved clip."
            )
        if self._encoder is None:
            raise InputError("The model was trained on feature files, and reads no frames. Give features.")
        return self._encoder

    @property
    def _stream_names(self) -> list[str]:
        """Those that are wanted of a video."""
        trained = self.model.description
        names = self.model.stream_names if self.whole else trained.streams
        return [name for name in names if name not in trained.files]

    @property
    def _encoder(self) -> VideoEncoder | None:
        encoder = self.model.description.encoder
        if encoder is None:
            return None
        settings = encoder.settings.with_rates(folder_fps=self.fps)
        return replace(encoder, settings=settings).making(self._stream_names)

    def _read_alone(self, paths: Sequence[Path]) -> Iterable[tuple[Path, ClipFeatures | InputError]]:
        encoder = self._encoder
        videos = [path for path in paths if encoder and not is_feature_file(path)]
        for path in sorted(set(paths) - set(videos)):
            try:
                yield path, self._from_file(path)
            except InputError as error:
                yield path, error.bare()
        if encoder and videos:
            video = encoder.settings.video
            if video.working_fps or not self.whole:
                note_unstated_rates(videos, partial(states_rate, settings=video))
            for path, made in encoder.encode(videos, self.boxes):
                if isinstance(made, InputError):
                    yield path, made
                else:
                    streams = {name: made[name] for name in self._stream_names}
                    yield path, ClipFeatures(path, streams, made["edges"], "seconds", video)

    def _from_file(self, path: Path) -> ClipFeatures:
        trained = self.model.description
        if not is_feature_file(path):
            raise InputError(f"{path} is no feature file, and the model was trained on those. Give features.")
        width = trained.streams.get(FEATURE_FILES, trained.width)
        if trained.encoder and (trained.files or width not in read_matrix(path).values.shape):
            raise InputError(
                f"{path} is a feature file, but this model was trained on videos. Give a video, or train a "
                "model on such files."
            )
        fps = self.fps or (None if trained.encoder else trained.fps)
        return self._of_features(path, read_features(path, width, trained.time_axis, trained.columns, fps))

    def _of_features(self, path: Path, features: np.ndarray) -> ClipFeatures:
        if GLOBAL_STREAM in self._stream_names:
            raise InputError(
                f"{path} holds features, but this model needs the video's motion. Give the video."
            )
        trained = self.model.description
        features, edges, unit = at_trained_rate(features, self.fps, None if trained.encoder else trained.fps)
        return ClipFeatures(path, {FEATURE_FILES: features}, edges, unit)
