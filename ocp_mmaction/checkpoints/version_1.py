"""Turning a head's tensors of format version 1 into today's, which give the same scores.

In version 1, the filters read raw features, and their bias was made up from three buffers. Pooled values
were scaled in parts of several rows, each with its own share of the variance.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

_ENERGY, _QUIETEST = 256.0, 1e-4


def is_version_1(state: Mapping[str, Tensor]) -> bool:
    """Whether these tensors of a head, named without a prefix, are of version 1."""
    return "scaling.variance" in state


def upgrade_head(
    state: Mapping[str, Tensor], options: Mapping[str, Any], streams: Sequence[int]
) -> tuple[dict[str, Tensor], Tensor]:
    """Today's tensors, and what each centred pooled value was multiplied by before `fc_cls`.

    Args:
        state: The head's tensors.
        options: Its type and options.
        streams: The widths of the streams in a row of pooled values.

    Raises:
        KeyError, RuntimeError, IndexError: The tensors are not those of such a head.
    """
    new = {name: tensor.cpu() for name, tensor in state.items()}
    mean, variance = new.pop("scaling.mean").view(-1, sum(streams)), new.pop("scaling.variance")
    parts, shares = _parts(options, len(mean))
    widths, variance = torch.tensor(streams), variance.float().view(len(shares), -1)
    floored = variance.maximum(_QUIETEST * variance.amax(dim=0))
    gain = torch.where(
        floored <= 0, 0, _ENERGY * shares[:, None] / shares.sum() / variance.shape[1] / floored
    )
    if variance.shape[1] == 1:  # under a `data` block, feature files were one stream whatever the config said
        gain, variance = gain.expand(-1, len(widths)), variance * widths / widths.sum()
    gain, variance = gain.sqrt()[parts], (variance / torch.bincount(parts)[:, None])[parts]
    if "bias_unit" in new:
        filters = options["num_filters"]
        centre, unit, start = (
            new.pop(name).view(-1, filters) for name in ("centre", "bias_unit", "bias_start")
        )
        spread = torch.where(unit[:, 0] > 0, unit[:, 0], 1)
        bias = (start + unit * new["pooling.filters.bias"].view(-1, filters)) / spread[:, None]
        new |= {
            "pooling.filters.bias": bias.flatten(),
            "pooling.centre": centre[:, 0],
            "pooling.spread": spread,
        }
        if options["with_mean"]:
            mean = torch.cat([mean[:-1], mean[-1:] - centre[:, 0]])
        of_streams = spread[widths.cumsum(0) - 1]
        mean, variance, gain = mean / spread, variance / of_streams**2, gain * of_streams
    new |= {f"normalise.{name}": new.pop(f"scaling.{name}") for name in ("count", "fixed")}
    new |= {"normalise.mean": mean.flatten(), "normalise.variance": variance}
    return new, gain.repeat_interleave(widths, dim=1).flatten()


def _parts(options: Mapping[str, Any], rows: int) -> tuple[Tensor, Tensor]:
    """Each row's part, and each part's share."""
    if "num_filters" not in options:  # a baseline had a part for each level of its pyramid
        is_pyramid = options["pooling"] == "pyramid"
        levels = options["pooling_options"].get("pyramid", (1, 2, 4)) if is_pyramid else [rows]
        return torch.repeat_interleave(torch.tensor(levels)), torch.ones(len(levels))
    # At each level, the filters that started as levels were one part, and each pair of changes another.
    kinds = [0 if index in (0, 3) else max(1, index // 2) for index in range(options["num_filters"])]
    of_kinds = [1.0] + [1 / max(kinds) for _ in range(max(kinds))]
    levels = torch.repeat_interleave(torch.tensor(options["pyramid"])).tolist()
    parts = [level * len(of_kinds) + kind for level in levels for kind in kinds]
    shares = [segments * share for segments in options["pyramid"] for share in of_kinds]
    if options["with_mean"]:
        parts, shares = [*parts, len(shares)], [*shares, 1.0]
    return torch.tensor(parts), torch.tensor(shares)
