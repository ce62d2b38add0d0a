"""All that turns a raw video into a model's input, in a form that files and checkpoints can hold."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Self

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.appearance import AppearanceModel
from ocp_mmaction.features.extraction import ExtractionJob, extract
from ocp_mmaction.features.motion import MotionCodebook
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.files import atomic_path
from ocp_mmaction.trajectories.boxes import find_box_file, refuse_shared_boxes

FORMAT_VERSION = 1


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
    """The settings, the image network (by name and digest) and the fitted motion encoder."""

    settings: FeatureSettings
    appearance: AppearanceModel | None = None
    motion: MotionCodebook | None = None

    @property
    def streams(self) -> list[str]:
        """The names of the features that it makes."""
        return [*(["appearance"] if self.appearance else []), *(self.motion.streams if self.motion else [])]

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
            ExtractionJob(path, self.appearance is not None, encoders=encoders, boxes=box_files[path])
            for path in paths
        ]
        for done in extract(jobs, self.settings, self.appearance):
            yield done.job.path, done.error or done.streams | (done.encoded[0] if encoders else {})

    def __call__(self, path: str | Path, boxes: str | Path | None = None) -> dict[str, np.ndarray]:
        """One video's `times`, `appearance`, `motion` and `global` streams, as far as it has them."""
        [(_, streams)] = self.encode([Path(path)], boxes)
        if isinstance(streams, InputError):
            raise streams
        return streams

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
        """Values in a step of the `appearance` or the `motion` stream."""
        if stream == "appearance" and self.appearance:
            return self.appearance.width
        assert self.motion and self.motion.reduction
        return self.motion.reduction.n_components_

    def with_weights(self, weights: str | Path | None) -> Self:
        """The same encoder, with the image network's weights read from another place."""
        if self.appearance is None or weights == self.appearance.settings.weights:
            return self
        moved = replace(self.appearance.settings, weights=str(weights) if weights else None)
        model = AppearanceModel(moved, digest=self.appearance.digest)
        return replace(self, settings=replace(self.settings, appearance=moved), appearance=model)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The encoder as plain arrays."""
        weights = self.appearance and self.appearance.digest
        manifest = manifest_to_array(FORMAT_VERSION, settings=asdict(self.settings), weights=weights)
        return {"manifest": manifest} | (
            with_prefix("motion", self.motion.to_arrays()) if self.motion else {}
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`. If the network's weights file is gone, the model hub stands in."""
        manifest = manifest_from_array(arrays["manifest"], FORMAT_VERSION)
        network = manifest["settings"]["appearance"]
        if network and network["weights"] and not Path(network["weights"]).is_file():
            network["weights"] = None  # whichever are loaded must have the digest
        settings = FeatureSettings.from_dict(manifest["settings"])
        return cls(
            settings,
            AppearanceModel(settings.appearance, digest=manifest["weights"]) if settings.appearance else None,
            MotionCodebook.from_arrays(under_prefix("motion", arrays)) if settings.motion else None,
        )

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
