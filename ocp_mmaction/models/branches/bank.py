"""The paper's layer at several time scales, for features narrow enough to afford it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ocp_mmaction.models.standardised import StandardisedPooling
from ocp_mmaction.pooling.module import starting_bank

_SHAPES, _INTERVAL, _SCALES = 4, 8, 4


class DilatedBank(StandardisedPooling):
    """A level, a rise, a fall and the negative level at each dilation, and the mean. Its filters are fixed.

    Each channel is standardised alone, since sensors come in any units.

    Attributes:
        scales: The dilations.
        mean: That of each pooled value over the training videos, which is taken off it.
    """

    scales: Tensor
    mean: Tensor

    def __init__(self, channels: int, scales: Sequence[int]) -> None:
        super().__init__(
            [1] * channels,
            with_mean=True,
            filter_rate=1,
            num_filters=_SHAPES * len(scales),
            interval=_INTERVAL,
            pad_ends=True,
            dilations=[scale for scale in scales for _ in range(_SHAPES)],
        )
        self.start_from(starting_bank(_SHAPES, _INTERVAL).repeat(len(scales), 1))
        self.register_buffer("scales", torch.tensor(scales))
        self.register_buffer("mean", torch.zeros(self.out_features))

    @staticmethod
    def scales_for(length: int) -> list[int]:
        """Dilations in a geometric row, from 1 to the one whose window covers a video of this length."""
        longest = max(1, length / _INTERVAL)
        return sorted({round(longest ** (step / (_SCALES - 1))) for step in range(_SCALES)})

    def forward(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        """The centred maxima and means, `(batch, out_features)`."""
        return super().forward(x, lengths) - self.mean
