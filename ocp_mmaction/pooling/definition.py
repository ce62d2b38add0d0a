"""The operator in plain PyTorch, one function for each of the paper's steps.

The kernels are tested against this. It is also what gets exported, and what runs on devices without a kernel.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.nn import functional as F

from ocp_mmaction.pooling.windows import Windows


def pool(
    x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor | None, windows: Windows
) -> tuple[Tensor, Tensor]:
    """Return each segment's largest response and its window's number times the stride, (batch, features)."""
    batch, time, _ = x.shape
    interval, stride = weight.shape[2], windows.stride
    lengths = x.new_full((batch,), time, dtype=torch.int64) if lengths is None else lengths.to(x.device)
    responses = filter_responses(x.to(weight.dtype), weight, bias, lengths, windows)
    counts = (lengths + 2 * windows.margin - interval).clamp(min=0) // stride + 1
    maxima, positions = pyramid_maxima(responses, counts, windows.pyramid)
    # ReLU and max commute. In this order a segment with no positive response still has a telling position.
    return maxima.relu().flatten(1), positions.flatten(1) * stride


def without_autocast(device: torch.device) -> AbstractContextManager:
    """A block that keeps its tensors' precision."""
    autocasting = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if autocasting else nullcontext()


def repeat_ends(x: Tensor, lengths: Tensor, lead: int, time: int) -> Tensor:
    """`time` frames of every video, from frame `-lead`. Its first and last stand for those outside it."""
    last = torch.where(lengths > 0, lengths - 1, x.shape[1])  # out of range, where ONNX would let -1 wrap
    frame = torch.minimum((torch.arange(time, device=x.device) - lead).clamp(min=0), last[:, None])
    return x.gather(1, frame[:, :, None].expand(-1, -1, x.shape[2]))


def filter_responses(x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor, windows: Windows) -> Tensor:
    """W_k^T r + b_k for each window r of each channel k, as (batch, filter, channel, position)."""
    _, time, channels = x.shape
    interval, filters = weight.shape[2], len(windows.dilations)
    responses = []
    with without_autocast(x.device):
        for f, (dilation, lead) in enumerate(zip(windows.dilations, windows.leads(interval), strict=True)):
            # With these frames to spare there are two responses or more, so export need not branch on `time`.
            spare = (interval - 1) * dilation + 1 + windows.stride
            frames = repeat_ends(x, lengths, lead, time + spare).transpose(1, 2)
            taps, offsets = weight[f::filters], bias[f::filters]
            responses.append(F.conv1d(frames, taps, offsets, windows.stride, 0, dilation, channels))
    return torch.stack(responses, 1)


def pyramid_maxima(responses: Tensor, counts: Tensor, pyramid: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each segment's maximum and its earliest position, both (batch, segment, filter, channel).

    Of a video's R = `counts` responses, segment i of m takes floor(i R / m) .. ceil((i + 1) R / m).
    """
    position = torch.arange(responses.shape[3], device=responses.device)
    counts = counts[:, None, None, None]
    maxima, positions = [], []
    for m in pyramid:
        for i in range(m):
            outside = (position < i * counts // m) | (position >= ((i + 1) * counts + m - 1) // m)
            segment = responses.masked_fill(outside, -torch.inf)
            maximum, where = segment.max(dim=3)
            # ONNX Runtime's maximum passes over NaN, which would hide a broken video.
            maxima.append(maximum + torch.where(segment.isnan().any(dim=3), torch.nan, 0.0))
            positions.append(where)
    return torch.stack(maxima, 1), torch.stack(positions, 1)
