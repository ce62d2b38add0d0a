"""The baselines as one head, with the same normalisation and classifier as the order-aware head."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from ocp_mmaction.errors import InputError
from ocp_mmaction.models.head import PoolingHead, checked_streams
from ocp_mmaction.pooling import baselines

_POOLINGS: dict[str, Callable[..., Any]] = {
    "average": partial(baselines.PyramidPooling, pyramid=(1,), reduce="mean"),
    "max": partial(baselines.PyramidPooling, pyramid=(1,), reduce="max"),
    "pyramid": baselines.PyramidPooling,
    "rank": baselines.RankPooling,
    "attention": baselines.AttentionPooling,
    "conv": baselines.FullConvPooling,
    "gru": baselines.GRUPooling,
}


class BaselinePoolingHead(PoolingHead):
    """A linear classifier on another pooling of the frames.

    Args:
        num_classes: The number of classes.
        in_channels: The width of a frame's features.
        pooling: "average", "max", "pyramid", "rank", "attention", "conv" or "gru".
        pooling_options: The arguments of its class in `ocp_mmaction.pooling.baselines`.
        streams: Widths of the streams that a frame is made of, if there are several.
        **kwargs: `PoolingHead`'s other arguments.
    """

    released_options: ClassVar[dict[str, Any]] = dict(pooling="average", pooling_options={})

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        pooling: str = "average",
        pooling_options: dict[str, Any] | None = None,
        *,
        streams: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        if pooling not in _POOLINGS:
            raise InputError(f"There is no pooling {pooling!r}. Choose from: {', '.join(_POOLINGS)}.")
        module = _POOLINGS[pooling](in_channels, **(pooling_options or {}))
        streams = checked_streams(streams, in_channels)
        # These two mix the channels, so their rows have no streams.
        self.starts_at_random = pooling in ("conv", "gru")
        super().__init__(
            num_classes,
            in_channels,
            pooling=module,
            streams=[module.out_features] if self.starts_at_random else streams,
            options=dict(pooling=pooling, pooling_options=dict(pooling_options or {}), streams=streams),
            **kwargs,
        )
