"""The Triton kernels and their launches. Importing this needs Triton.

Channels are a tile's first axis, along which Triton lays the threads of a gather, so neighbouring threads
read neighbouring addresses. Nothing is added atomically, which keeps training repeatable.

Layouts, all contiguous:
    x, grad_x: (batch, time, channels).
    weight, grad_weight: (channels, FILTERS, INTERVAL).
    bias, grad_bias: (channels, FILTERS).
    values, frames, grad: (batch, segments, FILTERS, channels).
    reaches: (FILTERS, 2): each filter's lead and dilation.
"""

import functools

import torch
import triton
import triton.language as tl
from torch import Tensor

from ocp_mmaction.pooling.windows import Windows

# What one program covers, as (rows, channels), and its warps.
FORWARD_TILE = 1, 128, 1
FILTER_TILE = 8, 32, 8
INPUT_TILE = 16, 128, 4


def try_out(device: torch.device) -> None:
    """Launch each kernel once. Triton finds out only then that it cannot build them here."""
    x, weight, bias = (
        torch.zeros(shape, dtype=torch.float32, device=device) for shape in ((1, 2, 2), (2, 1, 2), (2,))
    )
    values, frames = x.new_zeros(1, 2), x.new_zeros(1, 2, dtype=torch.int32)
    windows = Windows(1, (1,), 0, (1,))
    forward(x, weight, bias, None, windows, values, frames)
    filter_gradients(x, None, windows, values, frames, values, weight, bias)
    input_gradient(weight, None, windows, values, frames, values, x)


def forward(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    lengths: Tensor | None,
    windows: Windows,
    values: Tensor,
    frames: Tensor,
) -> None:
    """Fill `values` and `frames`."""
    batch, time, channels = x.shape
    filters, interval = weight.shape[0] // channels, weight.shape[2]
    _, block, warps = FORWARD_TILE
    pyramid, reaches = windows.pyramid, _reaches(windows, weight)
    programs = batch * sum(pyramid) * filters * -(-channels // block)
    with torch.cuda.device(x.get_device()):
        _forward[(programs,)](
            *(x, weight, bias, _beside(x, lengths), reaches, values, frames, time, channels),
            *(windows.stride, windows.margin),
            *(tuple(pyramid), len(pyramid), sum(pyramid), filters, interval, block),
            num_warps=warps,
        )


def filter_gradients(
    x: Tensor,
    lengths: Tensor | None,
    windows: Windows,
    values: Tensor,
    frames: Tensor,
    grad: Tensor,
    grad_weight: Tensor,
    grad_bias: Tensor,
) -> None:
    """Fill `grad_weight` and `grad_bias`."""
    batch, time, channels = x.shape
    filters, interval = grad_weight.shape[0] // channels, grad_weight.shape[2]
    rows, block, warps = FILTER_TILE
    segments = values.shape[1] // grad_weight.shape[0]
    with torch.cuda.device(x.get_device()):
        _filter_gradients[(filters * -(-channels // block),)](
            *(x, _beside(x, lengths), _reaches(windows, grad_weight), values, frames, grad),
            *(grad_weight, grad_bias, batch, time, channels),
            *(segments, filters, interval, rows, block),
            num_warps=warps,
        )


def input_gradient(
    weight: Tensor,
    lengths: Tensor | None,
    windows: Windows,
    values: Tensor,
    frames: Tensor,
    grad: Tensor,
    grad_x: Tensor,
) -> None:
    """Fill `grad_x`."""
    batch, time, channels = grad_x.shape
    filters, interval = weight.shape[0] // channels, weight.shape[2]
    rows, block, warps = INPUT_TILE
    segments = values.shape[1] // weight.shape[0]
    taps = weight.view(channels, -1).T.contiguous()
    with torch.cuda.device(grad_x.get_device()):
        _input_gradient[(batch * -(-time // rows) * -(-channels // block),)](
            *(taps, _beside(grad_x, lengths), _reaches(windows, weight), values, frames, grad),
            *(grad_x, time, channels),
            *(segments, filters, interval, rows, block),
            num_warps=warps,
        )


def _reaches(windows: Windows, weight: Tensor) -> Tensor:
    return _on_device(windows.frozen(), weight.shape[2], weight.device)


@functools.lru_cache(maxsize=64)
def _on_device(windows: Windows, interval: int, device: torch.device) -> Tensor:
    """Cached, because a copy to the device would make each call wait."""
    numbers = list(zip(windows.leads(interval), windows.dilations, strict=True))
    return torch.tensor(numbers, dtype=torch.int32, device=device)


def _beside(x: Tensor, lengths: Tensor | None) -> Tensor | None:
    if lengths is None:
        return None
    return (lengths if lengths.device == x.device else lengths.to(x.device, non_blocking=True)).contiguous()


@triton.jit(do_not_specialize=["time"])
def _forward(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    lengths: tl.tensor,
    reaches: tl.tensor,
    values: tl.tensor,
    frames: tl.tensor,
    time: tl.tensor,
    channels: tl.tensor,
    stride: tl.tensor,
    margin: tl.tensor,
    PYRAMID: tl.constexpr,
    LEVELS: tl.constexpr,
    SEGMENTS: tl.constexpr,
    FILTERS: tl.constexpr,
    INTERVAL: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One filter over one segment of BLOCK channels. Programs that read the same frames run side by side."""
    program, blocks = tl.program_id(0), tl.cdiv(channels, BLOCK)
    f, segment = program % FILTERS, program // FILTERS % SEGMENTS
    channel = program // (FILTERS * SEGMENTS) % blocks * BLOCK + tl.arange(0, BLOCK)
    video = (program // (FILTERS * SEGMENTS) // blocks).to(tl.int64)
    inside = channel < channels
    length = time if lengths is None else tl.load(lengths + video).to(tl.int32)

    lead, dilation = tl.load(reaches + 2 * f), tl.load(reaches + 2 * f + 1)
    count = tl.maximum(length + 2 * margin - INTERVAL, 0) // stride + 1
    start, stop, i = count, count, segment
    for level in tl.static_range(LEVELS):
        start = tl.where(i >= 0, i * count // PYRAMID[level], start)
        stop = tl.where(i >= 0, tl.cdiv((i + 1) * count, PYRAMID[level]), stop)
        i -= PYRAMID[level]

    offset = tl.load(bias + channel * FILTERS + f, inside, other=0)
    taps = ()  # type: tuple
    for tap in tl.static_range(INTERVAL):
        taps += (tl.load(weight + (channel * FILTERS + f) * INTERVAL + tap, inside, other=0),)
    best = tl.full((BLOCK,), float("-inf"), offset.dtype)
    frame = tl.zeros((BLOCK,), tl.int32) + start * stride
    for position in range(start, stop):
        response = offset
        for tap in tl.static_range(INTERVAL):
            row = video * time + _held(position * stride - lead + tap * dilation, length)
            response += taps[tap] * tl.load(x + row * channels + channel, inside, other=0).to(offset.dtype)
        better = ~(response <= best) & (best == best)  # NaN exceeds every number, as in torch.max
        best = tl.where(better, response, best)
        frame = tl.where(better, position * stride, frame)
    feature = ((video * SEGMENTS + segment) * FILTERS + f) * channels + channel
    tl.store(values + feature, tl.where(best <= 0, 0, best), inside)
    tl.store(frames + feature, frame, inside)


@triton.jit(do_not_specialize=["batch", "time"])
def _filter_gradients(
    x: tl.tensor,
    lengths: tl.tensor,
    reaches: tl.tensor,
    values: tl.tensor,
    frames: tl.tensor,
    grad: tl.tensor,
    grad_weight: tl.tensor,
    grad_bias: tl.tensor,
    batch: tl.tensor,
    time: tl.tensor,
    channels: tl.tensor,
    SEGMENTS: tl.constexpr,
    FILTERS: tl.constexpr,
    INTERVAL: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One filter of BLOCK channels, summed over every video's segments, ROWS of them at a time."""
    f = tl.program_id(0) % FILTERS
    channel = tl.program_id(0) // FILTERS * BLOCK + tl.arange(0, BLOCK)[:, None]
    lead, dilation = tl.load(reaches + 2 * f), tl.load(reaches + 2 * f + 1)
    total = tl.zeros((BLOCK, ROWS), grad.dtype.element_ty)
    sums = (total,) * INTERVAL
    for first in range(0, batch * SEGMENTS, ROWS):
        row = (first + tl.arange(0, ROWS)[None, :]).to(tl.int64)
        video = tl.minimum(row // SEGMENTS, batch - 1)
        inside = (row < batch * SEGMENTS) & (channel < channels)
        share, start = _share(values, frames, grad, (row * FILTERS + f) * channels + channel, inside)
        length = time if lengths is None else tl.load(lengths + video).to(tl.int32)
        total += share
        updated = ()  # type: tuple
        for tap in tl.static_range(INTERVAL):
            frame = video * time + _held(start - lead + tap * dilation, length)
            sample = tl.load(x + frame * channels + channel, inside, other=0).to(total.dtype)
            updated += (sums[tap] + share * sample,)
        sums = updated
    bank = channel * FILTERS + f
    tl.store(grad_bias + bank, tl.sum(total, 1, keep_dims=True), channel < channels)
    for tap in tl.static_range(INTERVAL):
        tl.store(
            grad_weight + bank * INTERVAL + tap, tl.sum(sums[tap], 1, keep_dims=True), channel < channels
        )


@triton.jit(do_not_specialize=["time"])
def _input_gradient(
    taps: tl.tensor,
    lengths: tl.tensor,
    reaches: tl.tensor,
    values: tl.tensor,
    frames: tl.tensor,
    grad: tl.tensor,
    grad_x: tl.tensor,
    time: tl.tensor,
    channels: tl.tensor,
    SEGMENTS: tl.constexpr,
    FILTERS: tl.constexpr,
    INTERVAL: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """ROWS frames of BLOCK channels, each summed over the maxima whose windows cover it.

    `taps` is the weight with the channels last: (FILTERS, INTERVAL, channels).
    """
    program, chunks, blocks = tl.program_id(0), tl.cdiv(time, ROWS), tl.cdiv(channels, BLOCK)
    t = program % chunks * ROWS + tl.arange(0, ROWS)[None, :]
    channel = program // chunks % blocks * BLOCK + tl.arange(0, BLOCK)[:, None]
    video = (program // chunks // blocks).to(tl.int64)
    inside = channel < channels
    length = time if lengths is None else tl.load(lengths + video).to(tl.int32)
    total = tl.zeros((BLOCK, ROWS), grad.dtype.element_ty)
    for row in range(SEGMENTS * FILTERS):
        share, start = _share(
            values, frames, grad, (video * SEGMENTS * FILTERS + row) * channels + channel, inside
        )
        f = row % FILTERS
        lead, dilation = tl.load(reaches + 2 * f), tl.load(reaches + 2 * f + 1)
        for tap in tl.static_range(INTERVAL):
            factor = tl.load(taps + (f * INTERVAL + tap) * channels + channel, inside, other=0)
            total += tl.where(t == _held(start - lead + tap * dilation, length), share * factor, 0)
    tl.store(grad_x + (video * time + t) * channels + channel, total, inside & (t < time))


@triton.jit
def _held(frame: tl.tensor, length: tl.tensor) -> tl.tensor:
    """The first and last frame stand for those outside the video."""
    return tl.minimum(tl.maximum(frame, 0), length - 1)


@triton.jit
def _share(
    values: tl.tensor, frames: tl.tensor, grad: tl.tensor, feature: tl.tensor, inside: tl.tensor
) -> tuple:
    """A maximum's gradient before ReLU, and its window's first frame."""
    value = tl.load(values + feature, inside, other=0)
    share = tl.where(value <= 0, 0, tl.load(grad + feature, inside, other=0))
    return share, tl.load(frames + feature, inside, other=0)
