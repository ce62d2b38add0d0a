"""Run the CPU kernels on tensors, over as many threads as torch is set to use.

Threads share out the channels, never a sum, so the result does not depend on their number.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ocp_mmaction.kernels.lanes import WIDTH
from ocp_mmaction.pooling import cpu_kernels
from ocp_mmaction.pooling.windows import Windows

PANEL = 1024  # most channels in a call, so that their filters stay in the second-level cache
WORK_PER_THREAD = 2_000_000  # multiply-adds, about 50 microseconds: less is not worth waking a thread for
HALF_VIEWS = {torch.float16: torch.uint16, torch.bfloat16: torch.int16}


def try_out(device: torch.device) -> None:
    """Nothing can be missing: numba brings its own compiler."""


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
    channels = x.shape[2]
    settings = _lengths(lengths, x), *_geometry(windows, weight)
    arrays = _rows(x, channels), *_banks(weight, bias, channels), *settings
    _run(cpu_kernels.forward, x, weight, *arrays, _rows(values, channels), _rows(frames, channels))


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
    channels = x.shape[2]
    maxima = [_rows(each, channels) for each in (values, frames, grad)]
    arrays = _rows(x, channels), _lengths(lengths, x), *_geometry(windows, grad_weight), *maxima
    _run(cpu_kernels.filter_gradients, x, grad_weight, *arrays, *_banks(grad_weight, grad_bias, channels))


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
    channels = grad_x.shape[2]
    sums = grad_x if grad_x.dtype == weight.dtype else torch.empty_like(grad_x, dtype=weight.dtype)
    banks = _banks(weight, weight.new_zeros(len(weight)), channels)
    rows = [_rows(each, channels) for each in (values, frames, grad, sums)]
    settings = _lengths(lengths, grad_x), *_geometry(windows, weight)
    _run(cpu_kernels.input_gradient, grad_x, weight, *banks, *settings, *rows)
    grad_x.copy_(sums)


def _rows(tensor: Tensor, channels: int) -> np.ndarray:
    if tensor.dtype in HALF_VIEWS:
        tensor = tensor.view(HALF_VIEWS[tensor.dtype])
    return tensor.numpy(force=True).reshape(-1, channels)


def _banks(weight: Tensor, bias: Tensor, channels: int) -> tuple[np.ndarray, np.ndarray]:
    taps = weight.numpy(force=True).reshape(channels, -1, weight.shape[2])
    return taps, bias.numpy(force=True).reshape(channels, -1)


def _geometry(windows: Windows, weight: Tensor) -> tuple[Any, ...]:
    return _as_arrays(windows.frozen(), weight.shape[2])


@functools.lru_cache(maxsize=64)
def _as_arrays(windows: Windows, interval: int) -> tuple[Any, ...]:
    lists = windows.pyramid, windows.dilations, windows.leads(interval)
    return windows.stride, windows.margin, *(np.array(each, np.int64) for each in lists)


def _lengths(lengths: Tensor | None, x: Tensor) -> np.ndarray:
    return np.array([x.shape[1]] * x.shape[0] if lengths is None else lengths.tolist(), np.int64)


def _run(kernel: Callable[..., None], x: Tensor, weight: Tensor, *arguments: Any) -> None:
    """Call `kernel` on every panel of channels. A thread takes the next panel as soon as it is free."""
    batch, time, channels = x.shape
    blocks = -(-channels // WIDTH)
    threads = min(torch.get_num_threads(), blocks, 1 + batch * time * weight.numel() // WORK_PER_THREAD)
    rounds = -(-channels // (PANEL * threads))
    size = -(-blocks // (rounds * threads)) * WIDTH
    queue = iter(range(0, channels, size))

    def work() -> None:
        for first in queue:
            kernel(*arguments, first, min(first + size, channels))

    if threads == 1:
        return work()
    pool = _thread_pool(os.getpid(), torch.get_num_threads() - 1)
    others = [pool.submit(work) for _ in range(threads - 1)]
    work()
    for other in others:
        other.result()


@functools.lru_cache(maxsize=1)
def _thread_pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Keyed by `process` because a forked child inherits the pool but none of its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="pooling")
