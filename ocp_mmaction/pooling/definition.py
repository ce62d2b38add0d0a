"""The operator in plain PyTorch, one function for each of the paper's steps.

The kernels are tested against this. It is also what gets exported, and what runs on devices without a kernel.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn import functional as F


def pool(
    x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor | None, stride: int, pyramid: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Return each segment's largest response and the first frame of its window, both (batch, features)."""
    batch, time, _ = x.shape
    interval = weight.shape[2]
    lengths = torch.full((batch,), time, device=x.device) if lengths is None else lengths.to(x.device)
    # An interval and a stride to spare give two responses or more, so export need not branch on `time`.
    frames = repeat_last_frame(x.to(weight.dtype), lengths, time + interval + stride)
    responses = filter_responses(frames, weight, bias, stride)
    counts = (lengths - interval).clamp(min=0) // stride + 1
    maxima, positions = pyramid_maxima(responses, counts, pyramid)
    # ReLU and max commute. In this order a segment with no positive response still has a telling position.
    return maxima.relu().flatten(1), positions.flatten(1) * stride


def repeat_last_frame(x: Tensor, lengths: Tensor, time: int) -> Tensor:
    """Extend every video to `time` frames with its own last frame, which also replaces its padding."""
    frame = torch.minimum(torch.arange(time, device=x.device), lengths[:, None] - 1)
    return x.gather(1, frame[:, :, None].expand(-1, -1, x.shape[2]))


def filter_responses(frames: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    """W_k^T r + b_k for each window r of each channel k, as (batch, filter, channel, position)."""
    channels, device = frames.shape[2], frames.device.type
    autocasting = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    with torch.autocast(device, enabled=False) if autocasting else nullcontext():
        responses = F.conv1d(frames.transpose(1, 2), weight, bias, stride=stride, groups=channels)
    return responses.unflatten(1, (channels, -1)).transpose(1, 2)


def pyramid_maxima(responses: Tensor, counts: Tensor, pyramid: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each segment's maximum and its earliest position, both (batch, segment, filter, channel).

    Of a video's R = `counts` responses, segment i of m takes floor(i R / m) .. ceil((i + 1) R / m).
    """
    position = torch.arange(responses.shape[3], device=responses.device)
    counts = counts[:, None, None, None]
    maxima = []
    for m in pyramid:
        for i in range(m):
            outside = (position < i * counts // m) | (position >= ((i + 1) * counts + m - 1) // m)
            maxima.append(responses.masked_fill(outside, -torch.inf).max(dim=3))
    return torch.stack([each.values for each in maxima], 1), torch.stack([each.indices for each in maxima], 1)
