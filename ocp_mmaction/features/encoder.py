"""All that turns a raw video into a model's input, in a form that files and checkpoints can hold."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.appearance import AppearanceModel
from ocp_mmaction.features.extraction import ExtractionJob, extract
from ocp_mmaction.features.motion import MotionEncoder
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.features.store import FORMAT_VERSION
from ocp_mmaction.files import atomic_path
from ocp_mmaction.trajectories.boxes import find_box_file


def manifest_to_array(**manifest: Any) -> np.ndarray:
    """Settings and names as JSON bytes, with the format's version."""
    return np.frombuffer(json.dumps({"format": FORMAT_VERSION, **manifest}).encode(), np.uint8).copy()


def manifest_from_array(array: np.ndarray) -> dict[str, Any]:
    """The inverse of `manifest_to_array`."""
    manifest = json.loads(array.tobytes())
    if (version := manifest.pop("format")) > FORMAT_VERSION:
        raise InputError(f"This model has format {version}, from a later release. Upgrade ocp_mmaction.")
    return manifest


@dataclass(frozen=True, eq=False)
class VideoEncoder:
    """The settings, the image network (by name and digest) and the fitted motion encoder."""

    settings: FeatureSettings
    appearance: AppearanceModel | None = None
    motion: MotionEncoder | None = None

    def encode(self, paths: Sequence[Path]) -> Iterator[tuple[Path, dict[str, np.ndarray] | InputError]]:
        """Yield each video's streams by name, or what is wrong with it, as videos complete."""
        encoders = (self.motion,) if self.motion else ()
        boxes = self.settings.motion.boxes if self.settings.motion else None
        jobs = [
            ExtractionJob(
                path,
                appearance=self.appearance is not None,
                encoders=encoders,
                boxes=find_box_file(path, boxes),
            )
            for path in paths
        ]
        for done in extract(jobs, self.settings, self.appearance):
            yield done.job.path, done.error or done.streams | (done.encoded[0] if encoders else {})

    def __call__(self, path: str | Path) -> dict[str, np.ndarray]:
        """One video's `times`, `appearance`, `motion` and `global` streams, as far as it has them."""
        [(_, streams)] = self.encode([Path(path)])
        if isinstance(streams, InputError):
            raise streams
        return streams

    def width(self, stream: str) -> int:
        """Values in a step of the `appearance` or the `motion` stream."""
        if stream == "appearance" and self.appearance:
            return self.appearance.width
        assert self.motion and self.motion.reduction
        return self.motion.reduction.n_components_

    def with_weights(self, weights: str | None) -> Self:
        """The same encoder, with the image network's weights read from another place."""
        if self.appearance is None or weights == self.appearance.settings.weights:
            return self
        moved = replace(self.appearance.settings, weights=weights)
        model = AppearanceModel(moved, digest=self.appearance.digest)
        return replace(self, settings=replace(self.settings, appearance=moved), appearance=model)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The encoder as plain arrays."""
        weights = self.appearance and self.appearance.digest
        manifest = manifest_to_array(settings=asdict(self.settings), weights=weights)
        return {"manifest": manifest} | (
            with_prefix("motion", self.motion.to_arrays()) if self.motion else {}
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`."""
        manifest = manifest_from_array(arrays["manifest"])
        settings = FeatureSettings.from_dict(manifest["settings"])
        return cls(
            settings,
            AppearanceModel(settings.appearance, digest=manifest["weights"]) if settings.appearance else None,
            MotionEncoder.from_arrays(under_prefix("motion", arrays)) if settings.motion else None,
        )

    def save(self, path: Path) -> None:
        """Write an encoder file, `.npz`."""
        with atomic_path(path) as partial:
            np.savez(partial, allow_pickle=False, **self.to_arrays())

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
