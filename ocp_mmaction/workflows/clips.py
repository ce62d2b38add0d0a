"""The clips that a trained model is asked about: finding them, and getting their features."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ocp_mmaction.datasets.feature_files import is_feature_file, read_features, without_companions
from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.preprocessor import FeatureBatch
from ocp_mmaction.video import VideoSettings, find_videos


@dataclass(frozen=True, eq=False)
class ClipFeatures:
    """One clip, ready for a model.

    Attributes:
        path: The video, folder of frames or feature file.
        streams: Its streams by name.
        edges: When each step starts, then when the last one ends.
        unit: That of `edges`: "seconds", or "steps" for a feature file.
    """

    path: Path
    streams: Mapping[str, np.ndarray]
    edges: np.ndarray
    unit: str

    def batch(self, model: FeatureRecognizer, parts: Sequence[slice] = (slice(None),)) -> FeatureBatch:
        """The whole clip, or these stretches of its steps, as the model's input."""
        inputs = {name: [stream[part] for part in parts] for name, stream in self.streams.items()}
        samples = [dict(filename=str(self.path))] * len(parts)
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


def read_clips(
    paths: Sequence[Path], model: FeatureRecognizer, boxes: Path | None = None
) -> Generator[tuple[Path, ClipFeatures | InputError], None, None]:
    """Each clip's features, or what is wrong with it, as they complete. Videos share the cores."""
    encoder = model.description.encoder
    videos = [path for path in paths if encoder and not is_feature_file(path)]
    for path in sorted(set(paths) - set(videos)):
        try:
            yield path, _from_file(path, model)
        except InputError as error:
            yield path, error
    if encoder and videos:
        for path, streams in model.encode_all(videos, boxes):
            if isinstance(streams, InputError):
                yield path, streams
            else:
                edges = _step_edges(streams["times"], encoder.settings.step)
                wanted = {name: streams[name] for name in model.stream_names}
                yield path, ClipFeatures(path, wanted, edges, "seconds")


def _from_file(path: Path, model: FeatureRecognizer) -> ClipFeatures:
    if not is_feature_file(path):
        raise InputError(f"{path} is no feature file, and the model was trained on those. Give features.")
    if model.fusion:
        raise InputError(f"{path} holds features, but this model needs the video's motion. Give the video.")
    trained = model.description
    features = read_features(path, trained.width, trained.time_axis, trained.columns)
    return ClipFeatures(path, {"features": features}, np.arange(len(features) + 1.0), "steps")


def _step_edges(times: np.ndarray, step: int) -> np.ndarray:
    last_frame = np.median(np.diff(times)) if len(times) > 1 else 1 / VideoSettings.folder_fps
    return np.append(times[::step], times[-1] + last_frame)
