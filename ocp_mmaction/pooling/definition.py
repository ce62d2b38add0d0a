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
    lengths = x.new_full((batch,), time, dtype=torch.int64) if lengths is None else lengths.to(x.device)
    # An interval and a stride to spare give two responses or more, so export need not branch on `time`.
    frames = repeat_last_frame(x.to(weight.dtype), lengths, time + interval + stride)
    responses = filter_responses(frames, weight, bias, stride)
    counts = (lengths - interval).clamp(min=0) // stride + 1
    maxima, positions = pyramid_maxima(responses, counts, pyramid)
    # ReLU and max commute. In this order a segment with no positive response still has a telling position.
    return maxima.relu().flatten(1), positions.flatten(1) * stride


def repeat_ends(x: Tensor, lengths: Tensor | None, margin: int) -> tuple[Tensor, Tensor | None]:
    """The videos with their first and last frames `margin` more times, and their new lengths."""
    batch, time, channels = x.shape
    frame = (torch.arange(time + 2 * margin, device=x.device) - margin).clamp(0, time - 1).expand(batch, -1)
    if lengths is not None:
        frame = frame.minimum((lengths.to(x.device) - 1).clamp(min=0)[:, None])
        lengths = torch.where(lengths > 0, lengths + 2 * margin, lengths)  # an empty video stays refused
    rows = frame + time * torch.arange(batch, device=x.device)[:, None]
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(batch, time + 2 * margin, channels), lengths


def repeat_last_frame(x: Tensor, lengths: Tensor, time: int) -> Tensor:
    """Extend every video to `time` frames with its own last frame, which also replaces its padding."""
    last = torch.where(lengths > 0, lengths - 1, time)  # out of range, where ONNX would let -1 wrap round
    frame = torch.minimum(torch.arange(time, device=x.device), last[:, None])
    return x.gather(1, frame[:, :, None].expand(-1, -1, x.shape[2]))


def filter_responses(frames: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    """W_k^T r + b_k for each window r of each channel k, as (batch, filter, channel, position)."""
    channels, device = frames.shape[2], frames.device.type
    autocasting = not frames.is_meta and torch.is_autocast_enabled(device)
    with torch.autocast(device, enabled=False) if autocasting else nullcontext():
        responses = F.conv1d(frames.transpose(1, 2), weight, bias, stride=stride, groups=channels)
    batch, filters, count = responses.shape[0], weight.shape[0] // channels, responses.shape[2]
    return responses.reshape(batch, channels, filters, count).transpose(1, 2)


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
