"""What a checkpoint knows besides its weights, so that it alone can classify a raw video."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ocp_mmaction.features import VideoEncoder
from ocp_mmaction.features.encoder import manifest_from_array, manifest_to_array
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.features.store import digest_values


def fingerprints(paths: Iterable[Path], digests: Mapping[Path, str]) -> frozenset[tuple[str, str]]:
    """Clips as digests of their bytes and of their folder and name, which tell nothing about them."""
    return frozenset((digests[path], digest_values(path.parent.name, path.name)) for path in paths)


@dataclass(frozen=True, eq=False)
class Description:
    """The data that a model is for.

    Attributes:
        classes: The class names, by label.
        streams: The width of each stream that the head reads, in order.
        encoder: What turns a video into those streams, unless the model was trained on feature files.
        trained_on: The `fingerprints` of the training clips.
    """

    classes: tuple[str, ...]
    streams: dict[str, int]
    encoder: VideoEncoder | None = None
    trained_on: frozenset[tuple[str, str]] = frozenset()

    def to_arrays(self, model: dict[str, Any]) -> dict[str, np.ndarray]:
        """The description, and that of the model's layers, as plain arrays."""
        digests = bytes.fromhex("".join(digest for pair in sorted(self.trained_on) for digest in pair))
        return {
            "manifest": manifest_to_array(classes=self.classes, streams=self.streams, model=model),
            "trained_on": np.frombuffer(digests, np.uint8).reshape(-1, 2, 16).copy(),
        } | (with_prefix("encoder", self.encoder.to_arrays()) if self.encoder else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> tuple[Self, dict[str, Any]]:
        """The inverse of `to_arrays`."""
        manifest, encoder = manifest_from_array(arrays["manifest"]), under_prefix("encoder", arrays)
        description = cls(
            tuple(manifest["classes"]),
            manifest["streams"],
            VideoEncoder.from_arrays(encoder) if encoder else None,
            frozenset((video.tobytes().hex(), name.tobytes().hex()) for video, name in arrays["trained_on"]),
        )
        return description, manifest["model"]
