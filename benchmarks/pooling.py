"""Time the pooling operator, forward and backward, against the same layer written with stock PyTorch.

    python benchmarks/pooling.py                        # one core
    python benchmarks/pooling.py --device cuda --all

There are three rivals: a grouped Conv1d with ReLU and adaptive max pooling; that under torch.compile; and
a sum of shifted frames under torch.compile, which can fuse it. Ratios to torch.compile use the better of its
two. The rivals are spared all masking: every video fills the time axis. Memory is the most that a step holds
beyond its inputs, results included.
"""

import argparse
import itertools
import os
import statistics
import time
import tracemalloc
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ocp_mmaction.pooling import OrderAwarePooling

SHAPES = [(1, 8, 512), (32, 16, 8192), (8, 180, 14096)]
MORE_SHAPES = [(32, 16, 768), (32, 500, 14096)]
SECONDS = 0.7  # spent timing each contender, after a warm-up


def grouped_conv(layer: OrderAwarePooling, x: Tensor) -> Tensor:
    responses = layer.filters(x.float().transpose(1, 2)).relu()
    maxima = torch.cat([F.adaptive_max_pool1d(responses, m) for m in layer.pyramid], dim=2)
    return maxima.unflatten(1, (layer.in_channels, -1)).permute(0, 3, 2, 1).flatten(1)


def shifted_sum(layer: OrderAwarePooling, x: Tensor) -> Tensor:
    """One filter at a time, with bias and ReLU after the maximum: the form that compiles best."""
    bank = layer.filters.weight.view(layer.in_channels, -1, layer.interval).permute(1, 2, 0).contiguous()
    count = x.shape[1] - layer.interval + 1
    segments = [(i * count // m, -(-(i + 1) * count // m)) for m in layer.pyramid for i in range(m)]
    terms = [[tap * x[:, shift : shift + count] for shift, tap in enumerate(taps)] for taps in bank]
    responses = [sum(each[1:], each[0]) for each in terms]
    maxima = [torch.amax(each[:, start:stop], dim=1) for start, stop in segments for each in responses]
    bias = layer.get_parameter("filters.bias").view(layer.in_channels, -1).T
    return (torch.stack(maxima, dim=1).unflatten(1, (len(segments), -1)) + bias).relu().flatten(1)


def milliseconds(step: Callable[[], object], device: torch.device) -> float:
    """The median of at least three steps: CPU time on one thread, otherwise time on the clock."""
    clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = clock()
        step()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(clock() - start)
    return 1e3 * statistics.median(times)


def megabytes(step: Callable[[], object], device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()  # sees numba's scratch arrays, which torch's profiler does not
        step()
        scratch = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    changes = [event.nbytes() for event in events if event.name() == "[memory]"]
    return (max(itertools.accumulate(changes)) + scratch) / 1e6


def compare(shape: tuple[int, int, int], device: torch.device, dtype: torch.dtype, input_grad: bool) -> None:
    torch.manual_seed(0)
    torch.compiler.reset()
    batch, frames, channels = shape
    layer = OrderAwarePooling(channels).to(device)
    x = torch.rand(shape, device=device, dtype=dtype, requires_grad=input_grad)
    lengths = torch.full((batch,), frames)  # on the CPU, as in training
    grad = torch.randn(batch, layer.out_features, device=device)
    inputs = [*layer.parameters(), x] if input_grad else [*layer.parameters()]
    expected = layer(x, lengths)

    def measure(forward: Callable[[OrderAwarePooling, Tensor], Tensor]) -> tuple[float, float]:
        def step() -> object:
            return torch.autograd.grad(forward(layer, x), inputs, grad)

        torch.testing.assert_close(forward(layer, x), expected, atol=2e-3, rtol=0)  # cuDNN may use TF32
        step()
        return milliseconds(step, device), megabytes(step, device)

    ours = measure(lambda layer, x: layer(x, lengths))
    conv = measure(grouped_conv)
    compiled = [measure(torch.compile(rival, dynamic=False)) for rival in (grouped_conv, shifted_sum)]
    fastest, leanest = map(min, zip(*compiled, strict=True))
    cells = [f"{ms:.3f} ms, {mb:.1f} MB" for ms, mb in (ours, conv, *compiled)]
    ratios = conv[0] / ours[0], fastest / ours[0], min(conv[1], leanest) / ours[1]
    print("", shape, *cells, *(f"{ratio:.1f}x" for ratio in ratios), "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--half", action="store_true", help="float16 features, as in the store")
    parser.add_argument("--input-grad", action="store_true", help="also the gradient for a backbone")
    parser.add_argument("--all", action="store_true", help="more shapes; the largest needs about 12 GB")
    parser.add_argument("--shape", type=int, nargs=3, metavar=("BATCH", "TIME", "CHANNELS"))
    options = parser.parse_args()
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler would write between the table's rows
    torch.set_num_threads(options.threads)
    shapes = [tuple(options.shape)] if options.shape else SHAPES + MORE_SHAPES * options.all
    dtype = torch.float16 if options.half else torch.float32
    hardware = (
        torch.cuda.get_device_name() if options.device.type == "cuda" else f"{options.threads} thread(s)"
    )
    print(f"{hardware}, torch {torch.__version__}, {dtype}, input gradient: {options.input_grad}\n")
    columns = ["batch, time, channels", "fused", "Conv1d", "compiled Conv1d", "compiled sum"]
    columns += ["speed / Conv1d", "speed / compiled", "leanest rival's memory / fused"]
    print("", *columns, "", sep=" | ")
    print("", *["---"] * len(columns), "", sep=" | ")
    for shape in sorted(shapes, key=lambda shape: shape[0] * shape[1] * shape[2]):
        compare(shape, options.device, dtype, options.input_grad)


if __name__ == "__main__":
    main()
