"""The operator as a function: check the arguments, then choose the implementation."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from ocp_mmaction.errors import checked_count, checked_switch
from ocp_mmaction.pooling import definition, ops
from ocp_mmaction.pooling.checks import check_lengths, check_tensors, checked_dilations, checked_pyramid
from ocp_mmaction.pooling.windows import Windows


def order_aware_pool(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    lengths: Tensor | Sequence[int] | None = None,
    *,
    stride: int = 1,
    pyramid: Sequence[int] = (1, 2),
    pad_ends: bool = False,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """Filter each channel along time, apply ReLU, and take the maximum of each segment of a pyramid.

    A video shorter than the interval is extended to it by repeating its last frame. Its responses are cut
    into segments as by `adaptive_max_pool1d`, so segments share responses when there are too few. Of equal
    maxima the earliest takes the gradient. A NaN in any of a segment's windows makes its maximum NaN.

    Args:
        x: (batch, time, channels), of any floating-point type. Padding may hold anything.
        weight: (channels * filters, 1, interval), as in a `Conv1d` with one group per channel.
        bias: (channels * filters,).
        lengths: Each video's frames before padding, on any device. By default, the whole time axis.
        stride: Frames from one window to the next.
        pyramid: The number of segments at each level.
        pad_ends: First repeat each video's first and last frame `(interval - 1) // 2` more times.
        dilations: For each filter of a bank, the frames from one tap to the next. A dilated window spreads
            out from its middle tap, and the first and last frame stand for those outside the video.

    Returns:
        (batch, features): (segment, filter, channel) flattened, in the type of `weight`, under autocast too.
    """
    return _pool(x, weight, bias, lengths, stride, pyramid, pad_ends, dilations)[0]


def locate_maxima(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    lengths: Tensor | Sequence[int] | None = None,
    *,
    stride: int = 1,
    pyramid: Sequence[int] = (1, 2),
    pad_ends: bool = False,
    dilations: Sequence[int] | None = None,
) -> tuple[Tensor, Tensor]:
    """Return what `order_aware_pool` does, and the first frame of the window that gave each value (int64).

    Where ReLU made a value zero, the frame is that of the largest response before ReLU. With
    `pad_ends` or `dilations`, a window may start before frame 0.
    """
    values, starts, windows = _pool(x, weight, bias, lengths, stride, pyramid, pad_ends, dilations)
    leads = torch.tensor(windows.leads(weight.shape[2]), device=x.device)
    return values, starts - leads.repeat_interleave(x.shape[2]).repeat(sum(windows.pyramid))


def _pool(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    lengths: Tensor | Sequence[int] | None,
    stride: int,
    pyramid: Sequence[int],
    pad_ends: bool,
    dilations: Sequence[int] | None,
) -> tuple[Tensor, Tensor, Windows]:
    stride, pyramid = checked_count("stride", stride), checked_pyramid(pyramid)
    if lengths is not None and not isinstance(lengths, Tensor):
        lengths = torch.tensor(lengths)
    check_tensors(x, weight, bias, lengths)
    if lengths is not None:
        lengths = _as(lengths, torch.int64)
    margin = (int(weight.shape[2]) - 1) // 2 if checked_switch("pad_ends", pad_ends) else 0
    filters = int(weight.shape[0] // x.shape[2])
    windows = Windows(stride, pyramid, margin, checked_dilations(dilations, filters))
    precision = torch.float64 if weight.dtype == torch.float64 else torch.float32
    tensors = x, _as(weight, precision), _as(bias, precision), lengths
    # An exported graph must run without this package, and cannot hold a check of the lengths' values.
    exporting = _is_exporting()
    if not exporting and _has_kernel(x, weight, bias):
        values, starts = ops.run(*tensors, windows)
    else:
        if not exporting and not x.is_meta:
            check_lengths(lengths, x.shape[1])
        values, starts = definition.pool(*tensors, windows)
    return _as(values, weight.dtype), starts, windows


def _as(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Quicker than `Tensor.to` where there is nothing to do."""
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


@ops.constant_when_compiled  # traced, torch 2.11 says yes under torch.compile too
def _is_exporting() -> bool:
    return torch.jit.is_tracing() or getattr(torch.compiler, "is_exporting", bool)()  # new in torch 2.7


@ops.constant_when_compiled  # torch 2.4 cannot trace the question
def _is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active()


def _has_kernel(x: Tensor, weight: Tensor, bias: Tensor) -> bool:
    """The kernels serve ordinary autograd only: forward mode and `torch.func` need the definition."""
    if x.shape[0] == 0 or _is_transformed() or not ops.has_kernels(x.device):
        return False
    return all([unpack_dual(tensor).tangent is None for tensor in (x, weight, bias)])
