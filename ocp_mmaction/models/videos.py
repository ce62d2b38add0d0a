"""The videos that a head is fitted on, as passes of a layer over them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor

from ocp_mmaction.models.examples import Examples
from ocp_mmaction.models.lengths import cropped_and_thinned, shorter_lengths
from ocp_mmaction.models.preprocessor import FeatureBatch, Layer, Padded

_SAMPLED_VIDEOS, _FRAMES_EACH = 256, 16
_KEPT_VALUES = 2**25  # the most that a sample, or a set that is read only once, may hold

Reader = Callable[[Sequence[int]], Iterator[FeatureBatch]]


class Videos:
    """A small set is read once. A large one is read for each pass, since it may not fit in memory.

    Args:
        read: Gives the batches of some of the examples' rows, in order.
        examples: Training videos, then any validation videos.
    """

    def __init__(self, read: Reader, examples: Examples) -> None:
        self._read, self.examples = read, examples
        self._kept: list[FeatureBatch] | None = None
        self._lengths: Tensor | None = None

    @property
    def lengths(self) -> Tensor:
        """Each video's steps, which the first pass has noted."""
        assert self._lengths is not None
        return self._lengths

    def sample(self, channels: int) -> Tensor:
        """Evenly spaced frames of some training videos, `(frames, channels)`."""
        rows = self.examples[~self.examples.validation].balanced_rows(_SAMPLED_VIDEOS).tolist()
        count = min(max(_KEPT_VALUES // (channels * len(rows)), 1), _FRAMES_EACH)

        def spaced(frames: Tensor, lengths: Tensor) -> Tensor:
            steps = (2 * torch.arange(count) + 1) * lengths[:, None] // (2 * count)
            return frames[torch.arange(len(frames))[:, None], steps]

        return torch.cat([batch.map(spaced) for batch in self._read(rows)]).flatten(0, 1)

    @torch.no_grad()
    def through(self, layer: Layer) -> Tensor:
        """A layer's result for each video, on the CPU."""
        results, lengths, done = torch.empty(0), [], 0
        for batch in self._batches():
            values = batch.map(layer)
            if not done:
                results = torch.empty(len(self.examples), *values.shape[1:])
            results[done : done + len(values)] = values
            lengths.append(batch.lengths)
            done += len(values)
        self._lengths = torch.cat(lengths)
        return results

    @torch.no_grad()
    def shortened_through(self, layer: Layer) -> Iterator[tuple[Tensor, Tensor]]:
        """Batch by batch, the rows of long classes' videos and their results, `(2, rows, ...)`, shortened."""
        shorter, done = shorter_lengths(self.lengths, self.examples), 0
        for batch in self._batches() if (shorter < self.lengths).any() else ():
            for part in batch.parts:
                rows = done + torch.tensor(part.rows)
                if (long := shorter[rows] < part.lengths).any():
                    copies = cropped_and_thinned(part.frames[long], part.lengths[long], shorter[rows[long]])
                    yield rows[long], torch.stack([layer(each, shorter[rows[long]]) for each in copies]).cpu()
            done += sum(len(part.rows) for part in batch.parts)

    def _batches(self) -> Iterable[FeatureBatch]:
        if self._kept is not None:
            yield from self._kept
            return
        kept, values = [], 0.0
        for batch in self._read(range(len(self.examples))):
            values += sum(
                part.frames.numel() if isinstance(part, Padded) else math.inf for part in batch.parts
            )
            if values <= _KEPT_VALUES:
                kept.append(batch._replace(video=None))
            yield batch
        self._kept = kept if values <= _KEPT_VALUES else None
