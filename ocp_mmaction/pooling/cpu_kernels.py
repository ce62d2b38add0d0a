"""The fused CPU kernels. A call covers channels `first` to `last` of every video, on one thread.

They take one video and one block of WIDTH channels at a time. The block is copied to a *tile* that stays in
the cache, so the batch is read once and no response is stored. `first` is a multiple of WIDTH, and so is
`last` unless it is the number of channels.

Layouts, all contiguous:
    x, grad_x: (batch * time, channels). `lanes` says how half precision is passed.
    weight, grad_weight: (channels, filters, interval).
    bias, grad_bias: (channels, filters).
    values, frames, grad: (batch * segments * filters, channels).
    tile: (rows, WIDTH): a video, with its ends repeated as far as any window reaches. Row `lead` is frame 0.
    banks: (blocks * filters * (interval + 1), WIDTH): each filter's taps, then its bias.
"""

import numpy as np
from numba.extending import register_jitable
from numpy import ndarray

from ocp_mmaction.kernels.jit import kernel
from ocp_mmaction.kernels.lanes import (
    CACHE_LINE,
    WIDTH,
    Lanes,
    add,
    convert,
    equal,
    exceeds,
    fill,
    load,
    multiply_add,
    pick,
    prefetch,
    read,
    store,
    where,
    write,
)

# Fetching each lane's own window costs about as much as visiting this many positions in all lanes at once.
POSITIONS_PER_PICK = 4

step = register_jitable(error_model="numpy", forceinline=True)


@kernel
def forward(
    x: ndarray,
    weight: ndarray,
    bias: ndarray,
    lengths: ndarray,
    stride: int,
    margin: int,
    pyramid: ndarray,
    dilations: ndarray,
    leads: ndarray,
    values: ndarray,
    frames: ndarray,
    first: int,
    last: int,
) -> None:
    """Fill `values` with each segment's maximum after ReLU, and `frames` with its window's start."""
    _, filters, interval = weight.shape
    time, segments = len(x) // len(lengths), len(values) // (len(lengths) * filters)
    banks = zero_banks(weight, first, last)
    gather_banks(weight, bias, first, last, banks)
    lead, reach = leads.max(), (interval - 1) * dilations.max() + 1
    tile = scratch(time + reach, values)
    peaks, peak_frames = scratch(2 * segments, values), scratch(2 * segments, frames)
    cuts, spans = np.empty(2 * segments, np.int64), np.empty((segments, 2), np.int64)
    zero = fill(values, 0)
    for video, length in enumerate(lengths):
        count = count_responses(length + 2 * margin, interval, stride)
        pieces = cut_into_pieces(count, pyramid, cuts, spans)
        bank = 0
        for channel in range(first, last, WIDTH):
            load_tile(x, video * time, length, channel, lead, (count - 1) * stride + reach, tile)
            for f in range(filters):
                signal, taps = tile[lead - leads[f] :], banks[bank : bank + interval + 1]
                for piece in range(pieces):
                    start, stop = cuts[piece] * stride, cuts[piece + 1] * stride
                    best, frame = best_response(signal, taps, dilations[f], start, stop, stride, frames)
                    store(peaks, piece, best)
                    store(peak_frames, piece, frame)
                for segment in range(segments):
                    best, frame = load(peaks, spans[segment, 0]), load(peak_frames, spans[segment, 0])
                    for piece in range(spans[segment, 0] + 1, spans[segment, 1]):
                        best, frame = larger(best, frame, load(peaks, piece), load(peak_frames, piece))
                    row = (video * segments + segment) * filters + f
                    write(values, row, channel, where(exceeds(best, zero), best, zero))
                    write(frames, row, channel, frame)
                    prefetch(values, row, channel + WIDTH)
                    prefetch(frames, row, channel + WIDTH)
                bank += interval + 1


@kernel
def filter_gradients(
    x: ndarray,
    lengths: ndarray,
    stride: int,
    margin: int,
    pyramid: ndarray,
    dilations: ndarray,
    leads: ndarray,
    values: ndarray,
    frames: ndarray,
    grad: ndarray,
    grad_weight: ndarray,
    grad_bias: ndarray,
    first: int,
    last: int,
) -> None:
    """Fill `grad_weight` and `grad_bias`. Each positive maximum adds its gradient times its window."""
    _, filters, interval = grad_weight.shape
    time, segments = len(x) // len(lengths), len(values) // (len(lengths) * filters)
    banks = zero_banks(grad_weight, first, last)
    lead, reach = leads.max(), (interval - 1) * dilations.max() + 1
    tile = scratch(time + reach, values)
    shares, starts = scratch(segments, values), scratch(segments, frames)
    spread = scratch(POSITIONS_PER_PICK * segments, values)
    for video, length in enumerate(lengths):
        count = count_responses(length + 2 * margin, interval, stride)
        bounds = segment_bounds(count, pyramid)
        bank = 0
        for channel in range(first, last, WIDTH):
            load_tile(x, video * time, length, channel, lead, (count - 1) * stride + reach, tile)
            for f in range(filters):
                row, origin = video * segments * filters + f, lead - leads[f]
                total = load_shares(values, frames, grad, row, filters, channel, shares, starts)
                store(banks, bank + interval, add(load(banks, bank + interval), total))
                if count <= len(spread):
                    spread_shares(shares, starts, bounds, count, stride, spread)
                for tap in range(interval):
                    total, offset = load(banks, bank + tap), origin + tap * dilations[f]
                    if count <= len(spread):
                        for position in range(count):
                            sample = load(tile, position * stride + offset)
                            total = multiply_add(load(spread, position), sample, total)
                    else:
                        for segment in range(segments):
                            sample = pick(tile, load(starts, segment), offset)
                            total = multiply_add(load(shares, segment), sample, total)
                    store(banks, bank + tap, total)
                bank += interval + 1
    scatter_banks(banks, first, last, grad_weight, grad_bias)


@kernel
def input_gradient(
    weight: ndarray,
    bias: ndarray,
    lengths: ndarray,
    stride: int,
    margin: int,
    pyramid: ndarray,
    dilations: ndarray,
    leads: ndarray,
    values: ndarray,
    frames: ndarray,
    grad: ndarray,
    grad_x: ndarray,
    first: int,
    last: int,
) -> None:
    """Fill `grad_x`. Each positive maximum adds its gradient times its filter to its window."""
    _, filters, interval = weight.shape
    time, segments = len(grad_x) // len(lengths), len(values) // (len(lengths) * filters)
    banks = zero_banks(weight, first, last)
    gather_banks(weight, bias, first, last, banks)
    lead, reach = leads.max(), (interval - 1) * dilations.max() + 1
    tile, spread = scratch(time + reach, values), scratch(time, values)
    shares, starts = scratch(segments, values), scratch(segments, frames)
    for video, length in enumerate(lengths):
        count = count_responses(length + 2 * margin, interval, stride)
        bounds = segment_bounds(count, pyramid)
        bank = 0
        for channel in range(first, last, WIDTH):
            clear(tile)
            for f in range(filters):
                row, origin = video * segments * filters + f, lead - leads[f]
                load_shares(values, frames, grad, row, filters, channel, shares, starts)
                spread_shares(shares, starts, bounds, count, stride, spread)
                for tap in range(interval):
                    factor, offset = load(banks, bank + tap), origin + tap * dilations[f]
                    for position in range(count):
                        accumulate(tile, position * stride + offset, factor, load(spread, position))
                bank += interval + 1
            fold_ends(tile, lead, lead + length - 1)
            for t in range(time):
                write(
                    grad_x, video * time + t, channel, load(tile, lead + t) if t < length else fill(tile, 0)
                )
                prefetch(grad_x, video * time + t, channel + WIDTH)


@step
def count_responses(length: int, interval: int, stride: int) -> int:
    return max(length - interval, 0) // stride + 1


@step
def segment_bounds(count: int, pyramid: ndarray) -> ndarray:
    """The first of each segment's responses and the one past its last, (segments, 2)."""
    bounds = np.empty((pyramid.sum(), 2), np.int64)
    segment = 0
    for m in pyramid:
        for i in range(m):
            bounds[segment, 0], bounds[segment, 1] = i * count // m, ((i + 1) * count + m - 1) // m
            segment += 1
    return bounds


@step
def cut_into_pieces(count: int, pyramid: ndarray, cuts: ndarray, spans: ndarray) -> int:
    """Cut `count` responses wherever a segment starts or ends, and return the number of pieces.

    Piece p runs from `cuts[p]` to `cuts[p + 1]`, and segment s from piece `spans[s, 0]` to `spans[s, 1]`.
    So each response is computed once, however many levels there are and whether or not they nest.
    """
    piece_at = np.zeros(count + 1, np.int64)
    bounds = segment_bounds(count, pyramid)
    for segment in range(len(bounds)):
        piece_at[bounds[segment, 0]] = piece_at[bounds[segment, 1]] = 1
    piece = -1
    for position in range(count + 1):
        if piece_at[position]:
            piece += 1
            cuts[piece], piece_at[position] = position, piece
    for segment in range(len(spans)):
        spans[segment, 0], spans[segment, 1] = piece_at[bounds[segment, 0]], piece_at[bounds[segment, 1]]
    return piece


@step
def best_response(
    tile: ndarray,
    taps: ndarray,
    dilation: int,
    start: int,
    stop: int,
    stride: int,
    frames: ndarray,
) -> tuple[Lanes, Lanes]:
    """One filter's largest response among windows that begin from `start` to `stop`, and where it begins."""
    best, frame = fill(tile, -np.inf), fill(frames, start)
    early, interval = start, len(taps) - 1
    while early < stop:  # two windows at a time, which share the loads of the taps
        late = min(early + stride, stop - stride)
        early_response = late_response = load(taps, interval)
        for tap in range(interval):
            weight = load(taps, tap)
            early_response = multiply_add(weight, load(tile, early + tap * dilation), early_response)
            late_response = multiply_add(weight, load(tile, late + tap * dilation), late_response)
        best, frame = larger(best, frame, early_response, fill(frames, early))
        best, frame = larger(best, frame, late_response, fill(frames, late))
        early += 2 * stride
    return best, frame


@step
def larger(early: Lanes, early_frame: Lanes, late: Lanes, late_frame: Lanes) -> tuple[Lanes, Lanes]:
    """The larger of two responses, the early one in a tie, with its frame."""
    better = exceeds(late, early)
    return where(better, late, early), where(better, late_frame, early_frame)


@step
def load_shares(
    values: ndarray,
    frames: ndarray,
    grad: ndarray,
    row: int,
    filters: int,
    channel: int,
    shares: ndarray,
    starts: ndarray,
) -> Lanes:
    """Copy one filter's gradient before ReLU and its frame, for each segment. Return the gradients' sum."""
    total = zero = fill(values, 0)
    for segment in range(len(shares)):
        share = where(exceeds(read(values, row, channel), zero), read(grad, row, channel), zero)
        store(shares, segment, share)
        store(starts, segment, read(frames, row, channel))
        prefetch(values, row, channel + WIDTH)
        prefetch(frames, row, channel + WIDTH)
        prefetch(grad, row, channel + WIDTH)
        total = add(total, share)
        row += filters
    return total


@step
def spread_shares(
    shares: ndarray, starts: ndarray, bounds: ndarray, count: int, stride: int, spread: ndarray
) -> None:
    """Fill `spread` with the gradient of each of the `count` responses."""
    zero = fill(shares, 0)
    for position in range(count):
        store(spread, position, zero)
    for segment in range(len(shares)):
        for position in range(bounds[segment, 0], bounds[segment, 1]):
            here = equal(load(starts, segment), fill(starts, position * stride))
            store(spread, position, add(load(spread, position), where(here, load(shares, segment), zero)))


@step
def load_tile(x: ndarray, start: int, length: int, channel: int, lead: int, rows: int, tile: ndarray) -> None:
    """Fill the tile's first `rows` with one block of the video at row `start`."""
    for t in range(rows):
        row = start + min(max(t - lead, 0), length - 1)
        store(tile, t, convert(tile, read(x, row, channel)))
        prefetch(x, row, channel + WIDTH)


@step
def fold_ends(tile: ndarray, first: int, last: int) -> None:
    """Add the rows before `first` and after `last` to those two, of which they were copies."""
    for row in range(first):
        store(tile, first, add(load(tile, first), load(tile, row)))
    for row in range(last + 1, len(tile)):
        store(tile, last, add(load(tile, last), load(tile, row)))


@step
def zero_banks(weight: ndarray, first: int, last: int) -> ndarray:
    """Banks of zeros for the channels `first` to `last`."""
    _, filters, interval = weight.shape
    banks = scratch((last - first + WIDTH - 1) // WIDTH * filters * (interval + 1), weight)
    clear(banks)
    return banks


@step
def gather_banks(weight: ndarray, bias: ndarray, first: int, last: int, banks: ndarray) -> None:
    _, filters, interval = weight.shape
    for channel in range(first, last):
        block, lane = divmod(channel - first, WIDTH)
        for f in range(filters):
            bank = (block * filters + f) * (interval + 1)
            for tap in range(interval):
                banks[bank + tap, lane] = weight[channel, f, tap]
            banks[bank + interval, lane] = bias[channel, f]


@step
def scatter_banks(banks: ndarray, first: int, last: int, weight: ndarray, bias: ndarray) -> None:
    _, filters, interval = weight.shape
    for channel in range(first, last):
        block, lane = divmod(channel - first, WIDTH)
        for f in range(filters):
            bank = (block * filters + f) * (interval + 1)
            for tap in range(interval):
                weight[channel, f, tap] = banks[bank + tap, lane]
            bias[channel, f] = banks[bank + interval, lane]


@step
def scratch(rows: int, like: ndarray) -> ndarray:
    """An empty (rows, WIDTH) array that starts on a cache line, so that no load straddles two."""
    memory = np.empty((rows + 1) * WIDTH, like.dtype)
    start = -np.int64(memory.ctypes.data) % CACHE_LINE // memory.itemsize
    return memory[start : start + rows * WIDTH].reshape(rows, WIDTH)


@step
def clear(rows: ndarray) -> None:
    for row in range(len(rows)):
        store(rows, row, fill(rows, 0))


@step
def accumulate(rows: ndarray, row: int, a: Lanes, b: Lanes) -> None:
    store(rows, row, multiply_add(a, b, load(rows, row)))
