"""The baselines as one head, with the same scaling and classifier as the order-aware head."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mmaction.registry import MODELS

from ocp_mmaction.errors import InputError
from ocp_mmaction.models.head import PoolingHead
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


@MODELS.register_module()
class BaselinePoolingHead(PoolingHead):
    """A linear classifier on another pooling of the frames.

    Args:
        num_classes: The number of classes.
        in_channels: The width of a frame's features.
        pooling: "average", "max", "pyramid", "rank", "attention", "conv" or "gru".
        pooling_options: The arguments of its class in `ocp_mmaction.pooling.baselines`.
        streams: Widths of the streams that a frame is made of, if there are several.
        **kwargs: `BaseHead`'s other arguments.
    """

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
        # These two mix the channels, from a random start that a classifier should not be fitted to.
        self.starts_at_random = pooling in ("conv", "gru")
        if self.starts_at_random:
            levels, streams = [1], [module.out_features]
        else:
            levels = getattr(module, "pyramid", [module.out_features // in_channels])
        super().__init__(
            num_classes,
            in_channels,
            pooling=module,
            kinds=[level for level, rows in enumerate(levels) for _ in range(rows)],
            shares=[1.0] * len(levels),
            streams=streams or [in_channels],
            options=dict(pooling=pooling, pooling_options=dict(pooling_options or {})),
            **kwargs,
        )
