"""What all pooling heads share: pooling over time, scaling and a linear classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from mmaction.models.heads import BaseHead
from torch import Tensor, nn

from ocp_mmaction.errors import InputError
from ocp_mmaction.models.contrasts import Contrasts, combine_rows
from ocp_mmaction.models.scaling import ResponseScaling
from ocp_mmaction.models.start import Examples, ridge_classifier, search


class PoolingHead(BaseHead):
    """Classifies `(batch, time, channels)` sequences.

    Args:
        num_classes: The number of classes.
        in_channels: The width of a frame's features.
        pooling: Maps `(x, lengths)` to rows of equal width, flattened.
        kinds: Each row's kind. Rows of one kind are scaled together.
        shares: Each kind's share of the variance that SGD sees.
        streams: Widths of the streams that a row is made of. Each is scaled on its own.
        rows_apart: How many of the last rows the start weighs on their own, beside the others.
        options: The pooling's arguments, which a checkpoint records.
        average_clips: How the scores of a video's views are combined.
        **kwargs: `BaseHead`'s other arguments.
    """

    starts_at_random = False

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        *,
        pooling: nn.Module,
        kinds: Sequence[int],
        shares: Sequence[float],
        streams: Sequence[int],
        options: dict[str, Any],
        rows_apart: int = 0,
        average_clips: str = "prob",
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, average_clips=average_clips, **kwargs)
        self.pooling, self.options, self.streams = pooling, options, list(streams)
        self._row_groups = [len(kinds) - rows_apart] + [1] * rows_apart
        stream_of_column = torch.repeat_interleave(torch.tensor(streams))
        parts = (torch.tensor(kinds)[:, None] * len(streams) + stream_of_column).flatten()
        if self._row_groups[0] * sum(streams) != pooling.out_features:
            raise InputError(f"streams, {tuple(streams)}, must add up to in_channels, {in_channels}.")
        self.scaling = ResponseScaling(
            parts, torch.tensor(shares).repeat_interleave(len(streams)), len(streams)
        )
        self.fc_cls = nn.Linear(len(parts), num_classes)
        nn.init.normal_(self.fc_cls.weight, std=0.001)
        nn.init.zeros_(self.fc_cls.bias)

    def pool(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The pooled vectors, `(batch, features)`, before scaling."""
        return self.pooling(x, lengths)

    def forward(self, x: Tensor, lengths: Tensor | None = None, **kwargs: Any) -> Tensor:
        """Class scores, before the softmax, of each video's first `lengths` frames or all of them."""
        return self.fc_cls(self.scaling(self.pool(x, lengths)))

    def observe(self, frames: Tensor) -> None:
        """See a sample of training frames, `(frames, channels)`, before anything is pooled."""

    def fit_start(self, pooled: Tensor, examples: Examples) -> Tensor:
        """Fix the scaling and start the classifier from training videos' pooled vectors, overwriting them.

        Returns:
            Held-out scores of the videos in `examples.search_rows()`.
        """
        self.scaling.fix(pooled)
        pooled -= self.scaling.mean.cpu()
        blocks, rows = self._blocks(pooled), examples.search_rows()
        contrasts = [Contrasts.fit(values) for values in blocks]
        grams = [
            gram for each, values in zip(contrasts, blocks, strict=True) for gram in each.grams(values[rows])
        ]
        found = search(torch.stack(grams), torch.cat([each.shares for each in contrasts]), examples[rows])
        shares = found.shares.split([len(each.parts) for each in contrasts])
        bases = [each.scaled(share) for each, share in zip(contrasts, shares, strict=True)]
        for basis, values in zip(bases, blocks, strict=True):
            combine_rows(basis, values)
        weight, bias = ridge_classifier(pooled, found.ridge, examples)
        for basis, values in zip(bases, self._blocks(weight), strict=True):
            combine_rows(basis.T, values)
        gain = self.scaling.gain.cpu()
        self.fc_cls.weight.data.copy_(found.temperature * torch.where(gain > 0, weight / gain, 0))
        self.fc_cls.bias.data.copy_(found.temperature * bias)
        return found.scores

    def _blocks(self, vectors: Tensor) -> list[Tensor]:
        """Views of `(count, features)` as `(count, rows, channels)`, for each group of rows and stream."""
        groups = vectors.unflatten(1, (-1, sum(self.streams))).split(self._row_groups, dim=1)
        return [block for group in groups for block in group.split(self.streams, dim=2)]
