"""Batching sequences of unequal length."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from ocp_mmaction.errors import InputError
from ocp_mmaction.pooling.ops import has_kernels

GLOBAL_STREAM = "global"
Layer = Callable[[Tensor, Tensor], Tensor]
# Videos are padded to one length unless that takes both this many values, and this many times their own.
_FREE_VALUES, _MOST_PADDING = 2**24, 4
# The most values that are held at once, unless one video has more. The definition needs far more for each.
_MOST_VALUES, _MOST_WITHOUT_KERNELS = 2**28, 2**24


class Padded(NamedTuple):
    """Videos of about one length.

    Attributes:
        frames: `(videos, time, channels)`. Past a video's length it holds anything.
        lengths: Each video's steps, on the CPU.
        rows: Their places in the batch.
    """

    frames: Tensor
    lengths: Tensor
    rows: list[int]

    def through(self, function: Layer) -> Tensor:
        """The function's result."""
        return function(self.frames, self.lengths)


class Unread(NamedTuple):
    """A `Padded` of a batch that is too large to hold. It is read for each use, the backward pass too."""

    read: Callable[[], Tensor]
    lengths: Tensor
    rows: list[int]

    @property
    def frames(self) -> Tensor:
        """A new copy."""
        return self.read()

    def through(self, function: Layer) -> Tensor:
        """The function's result. A module in training keeps nothing for its gradient, and runs again then."""
        if not (isinstance(function, nn.Module) and function.training and torch.is_grad_enabled()):
            return function(self.frames, self.lengths)
        from torch.utils.checkpoint import checkpoint  # in torch 2.4 it imports sympy, which takes a second

        # Training moves a module's statistics. The second run moves only a copy, as the first found them.
        buffers = iter([{}, {name: each.clone() for name, each in function.named_buffers()}])
        return checkpoint(
            lambda _: functional_call(function, next(buffers), (self.frames, self.lengths)),
            next(function.parameters()),  # tells the device, whose autocast and random state are replayed
            use_reentrant=False,
        )


class FeatureBatch(NamedTuple):
    """A batch of videos.

    Attributes:
        parts: Their frames. There is one part, unless a long video would pad the others out of proportion,
            or all together would take too much memory.
        video: The global Fisher vectors, `(batch, width)`, if there are any.
    """

    parts: Sequence[Padded | Unread]
    video: Tensor | None = None

    def map(self, function: Layer) -> Tensor:
        """A function of `(frames, lengths)` that gives a row for each video, over the whole batch."""
        return self._in_order([part.through(function) for part in self.parts])

    @property
    def lengths(self) -> Tensor:
        """Each video's steps."""
        return self._in_order([part.lengths for part in self.parts])

    def _in_order(self, results: list[Tensor]) -> Tensor:
        if len(results) == 1:
            return results[0]
        return torch.cat(results)[np.argsort([row for part in self.parts for row in part.rows])]


def group_by_length(lengths: Sequence[int], channels: int, most: int) -> list[list[int]]:
    """The rows of a batch in as few groups as keep its padding in proportion, and each to `most` values."""
    groups: list[list[int]] = []
    longest = steps = 0
    for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
        padded = longest * (len(groups[-1]) + 1) if groups else 0
        wasteful = (
            padded > _MOST_PADDING * (steps + lengths[row]) or longest > _MOST_PADDING**2 * lengths[row]
        )
        if not groups or padded > most // channels or (wasteful and padded > _FREE_VALUES // channels):
            groups.append([])
            longest, steps = lengths[row], 0
        groups[-1].append(row)
        steps += lengths[row]
    return [sorted(rows) for rows in groups]


class FeatureDataPreprocessor(nn.Module):
    """Joins each video's streams along the channels, and pads them in time, with a single copy.

    Attributes:
        streams: The width of each stream to join, in order. Given other streams, it joins them by name.
    """

    _anchor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_anchor", torch.empty(0), persistent=False)
        self.streams: dict[str, int] = {}
        self._memory = torch.empty(0)

    @property
    def device(self) -> torch.device:
        """Where batches go: wherever the model was moved to."""
        return self._anchor.device

    def names_in(self, inputs: Collection[str]) -> list[str]:
        """Those of some streams that are joined, in order."""
        return (
            list(self.streams) if set(self.streams) <= set(inputs) else sorted(set(inputs) - {GLOBAL_STREAM})
        )

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        """Turn `inputs`, each stream's list of arrays, into a `FeatureBatch`."""
        inputs, samples, channels = data["inputs"], data["data_samples"], sum(self.streams.values())
        names = self.names_in(inputs)
        videos = [[inputs[name][row] for name in names] for row in range(len(samples))]
        for streams, sample in zip(videos, samples, strict=True):
            _check(streams, channels, sample.get("filename", "A video"))

        lengths = np.array([len(streams[0]) for streams in videos])
        most = _MOST_VALUES if has_kernels(self.device) else _MOST_WITHOUT_KERNELS
        groups = group_by_length(lengths.tolist(), channels, most)
        half = all(stream.dtype == np.float16 for streams in videos for stream in streams)
        sizes = [len(rows) * int(lengths[rows].max()) * channels for rows in groups]
        dtype = torch.float16 if half else torch.float32

        def padded(rows: list[int], memory: Tensor | None = None) -> Tensor:
            shape = len(rows), int(lengths[rows].max()), channels
            frames = torch.empty(shape, dtype=dtype) if memory is None else memory.view(shape)
            for row, target in zip(rows, frames.numpy(), strict=True):
                np.concatenate(videos[row], axis=1, out=target[: lengths[row]])
            return frames.to(self.device)

        parts: Sequence[Padded | Unread]
        if len(groups) > 1 and sum(sizes) > most:
            parts = [Unread(partial(padded, rows), torch.from_numpy(lengths[rows]), rows) for rows in groups]
        else:
            blocks = self._allocate(sum(sizes), dtype, reuse=training).split(sizes)
            parts = [
                Padded(padded(rows, block), torch.from_numpy(lengths[rows]), rows)
                for rows, block in zip(groups, blocks, strict=True)
            ]
        wants_video = GLOBAL_STREAM in inputs and not training
        video = torch.from_numpy(np.stack(inputs[GLOBAL_STREAM])).to(self.device) if wants_video else None
        return dict(inputs=FeatureBatch(parts, video), data_samples=samples)

    def _allocate(self, size: int, dtype: torch.dtype, reuse: bool) -> Tensor:
        """A training step ends before the next batch is made, so it can spare new memory's page faults."""
        if not reuse:
            return torch.empty(size, dtype=dtype)
        if self._memory.dtype != dtype or len(self._memory) < size:
            self._memory = torch.empty(size, dtype=dtype, pin_memory=self.device.type == "cuda")
        return self._memory[:size]


def _check(streams: Sequence[np.ndarray], channels: int, name: str) -> None:
    widths = [stream.shape[1] for stream in streams]
    if sum(widths) != channels:
        raise InputError(
            f"{name} has {' + '.join(map(str, widths)) or 0} channels, but the model takes {channels}. "
            "Give it the features that it was built for, or set the head's in_channels."
        )
    if len({len(stream) for stream in streams}) > 1:
        raise InputError(f"{name} has streams of different lengths. Extract them with the same step.")
