"""Batching sequences of unequal length."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmaction.registry import MODELS
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from ocp_mmaction.errors import InputError

GLOBAL_STREAM = "global"


class FeatureBatch(NamedTuple):
    """A batch of videos.

    Attributes:
        frames: `(batch, time, channels)`. Past a video's length it holds anything.
        lengths: Each video's steps, on the CPU.
        video: The global Fisher vectors, `(batch, width)`, if there are any.
    """

    frames: Tensor
    lengths: Tensor
    video: Tensor | None = None


@MODELS.register_module()
class FeatureDataPreprocessor(BaseDataPreprocessor):
    """Joins each video's streams along the channels, and pads them in time, with a single copy.

    Attributes:
        streams: The streams to join, in order, or None for all but the global one, by name.
        channels: The width that they must add up to.
    """

    def __init__(self) -> None:
        super().__init__()
        self.streams: Sequence[str] | None = None
        self.channels = 0
        self._memory = torch.empty(0)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        """Turn `inputs`, each stream's list of arrays, into a `FeatureBatch`."""
        inputs, samples = data["inputs"], data["data_samples"]
        names = self.streams if self.streams and set(self.streams) <= set(inputs) else None
        names = names or sorted(set(inputs) - {GLOBAL_STREAM})
        videos = [[inputs[name][row] for name in names] for row in range(len(samples))]
        for parts, sample in zip(videos, samples, strict=True):
            self._check(parts, sample.get("filename", "A video"))

        lengths = [len(parts[0]) for parts in videos]
        half = all(part.dtype == np.float16 for parts in videos for part in parts)
        shape = torch.Size([len(videos), max(lengths), self.channels])
        frames = self._allocate(shape, torch.float16 if half else torch.float32, reuse=training)
        for row, length, parts in zip(frames.numpy(), lengths, videos, strict=True):
            np.concatenate(parts, axis=1, out=row[:length])
        wants_video = GLOBAL_STREAM in inputs and not training
        video = torch.from_numpy(np.stack(inputs[GLOBAL_STREAM])).to(self.device) if wants_video else None
        return dict(
            inputs=FeatureBatch(frames.to(self.device), torch.tensor(lengths), video), data_samples=samples
        )

    def _check(self, parts: Sequence[np.ndarray], name: str) -> None:
        widths = [part.shape[1] for part in parts]
        if sum(widths) != self.channels:
            raise InputError(
                f"{name} has {' + '.join(map(str, widths)) or 0} channels, but the model takes "
                f"{self.channels}. Give it the features that it was built for, or set the head's in_channels."
            )
        if len({len(part) for part in parts}) > 1:
            raise InputError(f"{name} has streams of different lengths. Extract them with the same step.")

    def _allocate(self, shape: torch.Size, dtype: torch.dtype, reuse: bool) -> Tensor:
        """A training step ends before the next batch is made, so it can spare new memory's page faults."""
        if not reuse:
            return torch.empty(shape, dtype=dtype)
        if self._memory.dtype != dtype or len(self._memory) < shape.numel():
            self._memory = torch.empty(shape.numel(), dtype=dtype, pin_memory=self.device.type == "cuda")
        return self._memory[: shape.numel()].view(shape)
