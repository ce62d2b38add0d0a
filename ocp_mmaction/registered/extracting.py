"""Transforms that compute features from a raw video, with the same code that fills the store."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mmaction.registry import TRANSFORMS
from mmcv.transforms import BaseTransform

from ocp_mmaction.checkpoints.description import Description
from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import FeatureSettings, VideoEncoder
from ocp_mmaction.features.extraction import ExtractionJob, extract
from ocp_mmaction.features.motion import MotionAccumulator
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.registered.loading import source_of
from ocp_mmaction.trajectories.boxes import find_box_file


def load_encoder(path: str | Path) -> VideoEncoder:
    """The encoder in a checkpoint or an encoder file."""
    if Path(path).suffix.lower() == ".npz":
        return VideoEncoder.load(Path(path))
    description = Description.from_state(read_checkpoint(path).get("state_dict", {}))
    if not (description and description.encoder):
        raise InputError(f"{path} holds no encoder. Give a checkpoint that was trained from videos.")
    return description.encoder


class _VideoTransform(BaseTransform):
    """Takes its settings from `encoder`, a checkpoint or encoder file, or as a `data` block gives them."""

    stream: str

    def __init__(self, encoder: str | Path | None = None, **settings: Any) -> None:
        if encoder is not None and settings:
            raise InputError(f"{encoder} fixes the settings. Leave out {', '.join(settings)}.")
        self.encoder = None if encoder is None else load_encoder(encoder)
        name = type(self).__name__
        self.settings = self.encoder.settings if self.encoder else FeatureSettings.from_dict(settings, name)
        if not (self.settings.motion if self.stream == "motion" else self.settings.all_networks):
            raise InputError(
                f"{encoder or name} has no {self.stream} stream. Take {name} out of the pipeline."
            )


@TRANSFORMS.register_module()
class ExtractAppearance(_VideoTransform):
    """Run the networks. Required keys: `filename`. Added keys: `streams["appearance"]`, and any others'."""

    stream = "appearance"

    def __init__(self, encoder: str | Path | None = None, **settings: Any) -> None:
        super().__init__(encoder, **settings)
        if self.encoder:
            networks = self.encoder.networks
        else:
            networks = {name: FrozenNetwork(each) for name, each in self.settings.all_networks.items()}
        self._encode = VideoEncoder(replace(self.settings, motion=None), networks)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Add `(steps, channels)` features."""
        streams = self._encode(source_of(results))
        results.setdefault("streams", {}).update({name: streams[name] for name in self._encode.streams})
        return results


@TRANSFORMS.register_module()
class ExtractTrajectories(_VideoTransform):
    """Track the video. Required keys: `filename`, and any `boxes`. Added: `trajectories`, `total_frames`."""

    stream = "motion"

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Add the trajectories, as records of `info` and `desc` columns."""
        path, boxes = Path(source_of(results)), results.get("boxes")
        if self.encoder:
            box_file = self.encoder.box_files([path], boxes)[path]
        else:
            box_file = find_box_file(path, boxes or self.settings.boxes)
        job = ExtractionJob(path, trajectories=True, boxes=box_file)
        [done] = extract([job], self.settings)
        if done.error:
            raise done.error
        return results | dict(
            trajectories=done.streams["trajectories"], total_frames=len(done.streams["times"])
        )


@TRANSFORMS.register_module()
class EncodeFisherVectors(_VideoTransform):
    """Encode trajectories with a fitted encoder. Nothing is fitted here.

    Required keys: `trajectories`, `total_frames`. Added keys: `streams["global"]`, and `streams["motion"]`
    if the encoder has a reduction.
    """

    stream = "motion"

    def __init__(self, encoder: str | Path) -> None:
        super().__init__(encoder)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Replace the trajectories with reduced per-frame Fisher vectors and the global one."""
        assert self.encoder and self.encoder.motion and self.settings.motion
        accumulator = MotionAccumulator(self.encoder.motion, self.settings.motion.tracks, self.settings.step)
        accumulator.push(results.pop("trajectories"))
        results.setdefault("streams", {}).update(accumulator.finish(results["total_frames"]))
        return results
