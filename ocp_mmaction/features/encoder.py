"""All that turns a raw video into a model's input, in a form that files and checkpoints can hold."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from typing_extensions import Self

from ocp_mmaction.errors import InputError
from ocp_mmaction.features import flow
from ocp_mmaction.features.extraction import ExtractionJob, extract
from ocp_mmaction.features.motion import MotionCodebook
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.features.steps import LiveSteps
from ocp_mmaction.files import atomic_path
from ocp_mmaction.trajectories.boxes import find_box_file, refuse_shared_boxes

FORMAT_VERSION = 2


def manifest_to_array(version: int, **manifest: Any) -> np.ndarray:
    """Settings and names as JSON bytes, with the format's version."""
    return np.frombuffer(json.dumps({"format": version, **manifest}).encode(), np.uint8).copy()


def manifest_from_array(array: np.ndarray, newest: int) -> dict[str, Any]:
    """The inverse of `manifest_to_array`."""
    manifest = json.loads(array.tobytes())
    if (version := manifest.pop("format")) > newest:
        raise InputError(f"This model has format {version}, from a later release. Upgrade ocp_mmaction.")
    return manifest


@dataclass(frozen=True, eq=False)
class VideoEncoder:
    """The settings, the networks (by name and digest) and the fitted motion encoder."""

    settings: FeatureSettings
    networks: Mapping[str, FrozenNetwork] = field(default_factory=dict)
    motion: MotionCodebook | None = None

    @property
    def streams(self) -> list[str]:
        """The names of the features that it makes."""
        return [*self.settings.direct_streams, *(self.motion.streams if self.motion else [])]

    def encode(
        self, paths: Sequence[Path], boxes: str | Path | None = None
    ) -> Iterator[tuple[Path, dict[str, np.ndarray] | InputError]]:
        """Yield each video's streams by name, or what is wrong with it, as videos complete.

        Args:
            paths: Videos, or folders of frames.
            boxes: Their boxes around people, a file or a folder, if the encoder was fitted with such.
        """
        encoders, box_files = (self.motion,) if self.motion else (), self.box_files(paths, boxes)
        jobs = [
            ExtractionJob(path, tuple(self.settings.direct_streams), encoders=encoders, boxes=box_files[path])
            for path in paths
        ]
        for done in extract(jobs, self.settings, self.networks):
            yield done.job.path, done.error or done.streams | (done.encoded[0] if encoders else {})

    def __call__(self, path: str | Path, boxes: str | Path | None = None) -> dict[str, np.ndarray]:
        """One video's `streams`, with its frames' `times` and its steps' `edges`."""
        [(_, streams)] = self.encode([Path(path)], boxes)
        if isinstance(streams, InputError):
            raise streams
        return streams

    def live(self, boxes: Path | None = None) -> LiveSteps:
        """Start a video whose frames come one at a time. `boxes` is its file of boxes around people."""
        [box_file] = self.box_files([boxes or Path()], boxes).values()
        return LiveSteps(self.settings, self.networks, self.motion, box_file)

    def box_files(self, paths: Sequence[Path], boxes: str | Path | None) -> dict[Path, Path | None]:
        """Each new video's box file. The folder in the settings is the training videos', and is not used."""
        if self.settings.boxes and not boxes:
            raise InputError(
                "The model was trained with boxes around people, so a video needs its own. Give them with "
                "--boxes for `ocp`, data.motion.boxes in a config, or in Python as "
                "inference_recognizer(model, dict(filename=VIDEO, boxes=FILE))."
            )
        if boxes and not self.settings.boxes:
            raise InputError(f"The model reads no boxes around people. Leave out {boxes}.")
        files = {path: find_box_file(path, boxes) for path in paths}
        refuse_shared_boxes(files)
        return files

    def making(self, streams: Collection[str]) -> Self:
        """The same encoder, which does not track unless one of these streams needs it."""
        if self.motion is None or set(streams) & set(self.motion.streams):
            return self
        return replace(self, settings=replace(self.settings, motion=None), motion=None)

    def width(self, stream: str) -> int:
        """Values in a step of a network's stream, of `flow` or of `motion`."""
        if stream in self.networks:
            return self.networks[stream].width
        if stream == "flow":
            return flow.WIDTH
        assert self.motion and self.motion.reduction
        return self.motion.reduction.n_components_

    def with_weights(self, weights: str | Path | None, stream: str | None = None) -> Self:
        """The same encoder, with a network's weights read from another place. By default, the first one's."""
        stream = stream or next(iter(self.networks), "")
        if stream not in self.networks:
            return self
        return self._with({**self.networks, stream: self.networks[stream].with_weights(weights)})

    def on(self, device: str | torch.device) -> Self:
        """The same encoder, with its networks on a device."""
        return self._with({name: network.on(device) for name, network in self.networks.items()})

    def _with(self, networks: Mapping[str, FrozenNetwork]) -> Self:
        if networks == self.networks:
            return self
        settings = self.settings.with_networks({name: each.settings for name, each in networks.items()})
        return replace(self, settings=settings, networks=networks)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The encoder as plain arrays."""
        networks = {
            name: dict(digest=each.digest, blueprint=each.blueprint) for name, each in self.networks.items()
        }
        manifest = manifest_to_array(FORMAT_VERSION, settings=asdict(self.settings), networks=networks)
        return {"manifest": manifest} | (
            with_prefix("motion", self.motion.to_arrays()) if self.motion else {}
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`. If a network's weights file is gone, the model hub stands in."""
        manifest = manifest_from_array(arrays["manifest"], FORMAT_VERSION)
        known = manifest.get("networks") or {"appearance": dict(digest=manifest.get("weights"))}  # version 1
        settings, networks = FeatureSettings.from_dict(manifest["settings"]), {}
        for name, network in settings.all_networks.items():
            if network.library == "mmaction2" and not known[name].get("blueprint"):
                raise InputError(f"This model would have {network.model} run, and cannot be trusted.")
            is_gone = network.weights and not Path(network.weights).exists()
            place = replace(network, weights=None) if is_gone else network  # any must have the digest
            networks[name] = FrozenNetwork(
                place, digest=known[name]["digest"], blueprint=known[name].get("blueprint")
            )
        motion = MotionCodebook.from_arrays(under_prefix("motion", arrays)) if settings.motion else None
        return cls(settings, motion=motion)._with(networks)

    def save(self, path: Path) -> None:
        """Write an encoder file, `.npz`."""
        with atomic_path(path) as partial:
            np.savez(partial, **self.to_arrays())  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read an encoder file."""
        try:
            with np.load(path) as stored:
                return cls.from_arrays(dict(stored))
        except InputError:
            raise
        except Exception as error:  # damage surfaces in zipfile, zlib or NumPy's header parser
            raise InputError(f"{path} is not a whole encoder file ({error}). Prepare it again.") from error
