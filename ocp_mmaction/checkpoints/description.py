"""What a checkpoint knows besides its weights, so that it alone can classify a raw video.

`init_recognizer` runs no hooks and drops `meta`, so all of it is kept as tensors in the `state_dict`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from typing_extensions import Self

from ocp_mmaction.digests import digest_values
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.encoder import VideoEncoder, manifest_from_array, manifest_to_array
from ocp_mmaction.features.nesting import under_prefix, with_prefix

FORMAT_VERSION = 2
PREFIX = "description"
FEATURE_FILES = "features"  # the name of a feature file's one stream

Fingerprint = tuple[str, str]


def fingerprint(path: Path, digest: str) -> Fingerprint:
    """A clip as digests of its bytes and of its folder and name, which tell nothing about it."""
    return digest, digest_values(path.parent.name, path.name)


def options_to_tensor(options: Mapping[str, Any]) -> Tensor:
    """A head's options as JSON bytes, which travel with its weights."""
    return torch.tensor(list(json.dumps(options).encode()), dtype=torch.uint8)


def options_from_tensor(tensor: Tensor) -> dict[str, Any]:
    """The inverse of `options_to_tensor`."""
    return json.loads(bytes(tensor.tolist()))


class FileStream(NamedTuple):
    """How the user's own files of one stream are read: their rate, axis of time and headers, where known."""

    fps: float | None
    time_axis: int | None
    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Description:
    """The data that a model is for.

    Attributes:
        classes: The class names, by label.
        streams: The width of each stream that the head reads, in order.
        encoder: What turns a video into those streams, unless the model was trained on feature files.
        trained_on: The `fingerprint` of each clip that was trained or validated on.
        multi_label: Whether a clip can have several classes.
        time_axis: The axis of its feature files that is time, if the user had to say.
        columns: The headers of their channels, if they were tables that have them.
        sources: The `digest_values` of each source that was trained or validated on, and has a name.
        fps: The rate of its feature files or folders of frames, if that is known.
        files: Those of its streams that come from the user's own files, one beside each clip.
        ignores_unlabelled: Whether the time outside its training segments was left out, and not background.
    """

    classes: tuple[str, ...]
    streams: dict[str, int]
    encoder: VideoEncoder | None = None
    trained_on: frozenset[Fingerprint] = frozenset()
    multi_label: bool = False
    time_axis: int | None = None
    columns: tuple[str, ...] = ()
    sources: frozenset[str] = frozenset()
    fps: float | None = None
    files: Mapping[str, FileStream] = field(default_factory=dict)
    ignores_unlabelled: bool = False

    @property
    def width(self) -> int:
        """Values in a step."""
        return sum(self.streams.values())

    @property
    def global_width(self) -> int:
        """Values in a video's global Fisher vector, or 0 if it has none."""
        return self.encoder.motion.fisher.global_width if self.encoder and self.encoder.motion else 0

    @property
    def sizes(self) -> tuple[object, ...]:
        """All that a model's layers depend on."""
        return len(self.classes), list(self.streams.items()), self.global_width, self.multi_label

    def to_state(self) -> dict[str, Tensor]:
        """The description as entries of a state dict."""
        digests = bytes.fromhex("".join(digest for pair in sorted(self.trained_on) for digest in pair))
        arrays = {
            "manifest": manifest_to_array(
                FORMAT_VERSION,
                classes=self.classes,
                streams=self.streams,
                multi_label=self.multi_label,
                time_axis=self.time_axis,
                columns=self.columns,
                sources=sorted(self.sources),
                fps=self.fps,
                files=self.files,
                ignores_unlabelled=self.ignores_unlabelled,
            ),
            "trained_on": np.frombuffer(digests, np.uint8).reshape(-1, 2, 16),
        }
        if self.encoder:
            arrays |= with_prefix("encoder", self.encoder.to_arrays())
        return {name: torch.tensor(array) for name, array in with_prefix(PREFIX, arrays).items()}

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self | None:
        """The description in a state dict, if it has one."""
        arrays = {name: tensor.cpu().numpy() for name, tensor in under_prefix(PREFIX, state).items()}
        if not arrays:
            return None
        try:
            manifest = manifest_from_array(arrays["manifest"], FORMAT_VERSION)
            encoder = under_prefix("encoder", arrays)
            return cls(
                tuple(manifest["classes"]),
                manifest["streams"],
                VideoEncoder.from_arrays(encoder) if encoder else None,
                frozenset(
                    (clip.tobytes().hex(), name.tobytes().hex()) for clip, name in arrays["trained_on"]
                ),
                manifest.get("multi_label", False),
                manifest.get("time_axis"),
                tuple(manifest.get("columns", ())),
                frozenset(manifest.get("sources", ())),
                manifest.get("fps"),
                {
                    name: FileStream(fps, axis, tuple(columns))
                    for name, (fps, axis, columns) in manifest.get("files", {}).items()
                },
                manifest.get("ignores_unlabelled", False),
            )
        except KeyError as error:
            raise InputError(f"The checkpoint lacks its {error}. Use a whole checkpoint.") from error


def weights_alone(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A model's state dict without its description."""
    weights = {name: tensor for name, tensor in state.items() if not name.startswith(f"{PREFIX}.")}
    options = stored_head_options(state)
    return weights | ({"cls_head.options": options_to_tensor(options)} if options else {})


def stored_head_options(state: Mapping[str, Tensor]) -> dict[str, Any] | None:
    """The type and options of the head in a model's state dict, if it has them."""
    if "cls_head.options" in state:
        return options_from_tensor(state["cls_head.options"])
    manifest = state.get(f"{PREFIX}.manifest")  # where version 1 kept them
    return None if manifest is None else options_from_tensor(manifest).get("model", {}).get("cls_head")
