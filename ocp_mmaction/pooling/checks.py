"""What the operator accepts. The kernels index raw memory, so nothing reaches them unchecked."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ocp_mmaction.errors import InputError, checked_count

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def checked_pyramid(pyramid: Sequence[int]) -> tuple[int, ...]:
    """Return the pyramid as a tuple of plain ints."""
    if not isinstance(pyramid, (tuple, list)) or not pyramid:
        raise InputError(
            f"pyramid must list each level's number of segments, such as (1, 2), not {pyramid!r}."
        )
    return tuple([checked_count("Each level of pyramid", segments) for segments in pyramid])


def checked_dilations(dilations: Sequence[int] | None, filters: int) -> tuple[int, ...]:
    """Return each filter's dilation as a plain int."""
    if dilations is None:
        return (1,) * filters
    if not isinstance(dilations, (tuple, list)) or len(dilations) != filters:
        raise InputError(f"dilations must list one number for each of {filters} filters, not {dilations!r}.")
    return tuple([checked_count("Each of dilations", dilation) for dilation in dilations])


def check_width(x: Tensor, channels: int) -> None:
    """Check that `x` is a batch of sequences, `channels` wide."""
    if x.ndim != 3 or x.shape[2] != channels:
        raise InputError(
            f"Expected features of shape (batch, time, {channels}), not {tuple(x.shape)}. "
            "Put the channels last, and set in_channels to the features' width."
        )


def check_tensors(x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor | None) -> None:
    """Check shapes, types and devices: everything that can be known without reading a value."""
    if x.ndim != 3 or x.shape[1] == 0 or x.shape[2] == 0:
        raise InputError(
            "Expected features of shape (batch, time, channels) with at least one frame and one channel, "
            f"not {tuple(x.shape)}."
        )
    batch, _, channels = x.shape
    if weight.ndim != 3 or weight.shape[1] != 1 or weight.shape[0] % channels or weight.numel() == 0:
        raise InputError(
            f"Features {channels} wide need a weight of shape ({channels} * filters, 1, interval), "
            f"not {tuple(weight.shape)}."
        )
    if bias.ndim != 1 or bias.shape[0] != weight.shape[0]:
        raise InputError(f"Expected a bias of shape ({weight.shape[0]},), not {tuple(bias.shape)}.")
    for name, tensor in (("features", x), ("weight", weight), ("bias", bias)):
        if tensor.dtype not in FLOATS:
            raise InputError(f"The {name} must be floating point, not {tensor.dtype}. Convert with .float().")
        if tensor.device != x.device:
            raise InputError(f"The features are on {x.device} and the {name} on {tensor.device}. Move one.")
    if lengths is not None and (
        lengths.ndim != 1 or lengths.shape[0] != batch or lengths.dtype not in INTEGERS
    ):
        raise InputError(
            f"lengths must hold one whole number for each of the {batch} videos, "
            f"not {lengths.dtype} of shape {tuple(lengths.shape)}."
        )


def check_lengths(lengths: Tensor | None, time: int) -> None:
    """Check that every video has a frame and ends inside the batch."""
    for video, length in enumerate([] if lengths is None else lengths.tolist()):
        if not 1 <= length <= time:
            raise InputError(
                f"Video {video} of the batch has length {length}, outside 1 to {time} (the time axis). "
                "lengths must count each video's frames before padding."
            )
