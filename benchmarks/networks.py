"""Each network as a stream runs it, beside the other ways to run it, on the same frames.

On the CPU that is frames a CPU-second on one thread, with the ways taking turns. Ours includes resizing the
frames, and the others are given them resized. On a GPU it is frames a second.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import median

import numpy as np
import torch

from ocp_mmaction.features.networks import FrozenNetwork, SlidingWindow, WindowBatcher, engines
from ocp_mmaction.features.networks.interface import FrameFeatures, load_network
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.video import find_videos, read_frames

MODELS = ("microsoft/xclip-base-patch32", "vit_small_patch14_dinov2.lvd142m", "vgg16.tv_in1k")
Way = Callable[[], np.ndarray]


def as_a_stream(network: FrozenNetwork, images: list[np.ndarray]) -> Way:
    batcher = WindowBatcher(network)

    def run() -> np.ndarray:
        window = SlidingWindow(batcher)
        for image in images:
            window.push(image)
        return window.take()

    return run


def in_pytorch(settings: AppearanceSettings, device: torch.device, dtype: torch.dtype) -> engines.Engine:
    module = FrameFeatures(load_network(settings), settings.grid).to(device).eval()
    module.compute_in(dtype)
    return lambda batch: module(torch.from_numpy(batch).to(device)).cpu().numpy()


def peers(network: FrozenNetwork, batch: np.ndarray, folder: Path) -> dict[str, engines.Engine]:
    """The plain network in each library, in each arithmetic that the hardware has. The first is the truth."""
    settings, device = network.settings, network.device
    found = {"PyTorch, float32": in_pytorch(settings, device, torch.float32)}
    openvino = engines.import_openvino()
    has_bfloat16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    if has_bfloat16 or device.type == "cuda":
        found["PyTorch, bfloat16"] = in_pytorch(settings, device, torch.bfloat16)
    if device.type == "cpu":
        engines.export(
            FrameFeatures(load_network(settings), settings.grid), batch, path := folder / "plain.onnx"
        )
        found["ONNX Runtime, float32"] = engines.in_onnx_runtime(path, threads=1)
        for precision in ("float32", "bfloat16") if has_bfloat16 else ("float32",):
            found[f"OpenVINO, {precision}"] = engines.in_openvino(path, precision, threads=1)
    return found


@torch.no_grad()
def compare(name: str, images: list[np.ndarray], device: str, repeats: int, folder: Path) -> None:
    network = FrozenNetwork(AppearanceSettings(name), device=device)
    shape = (-1, network.batch_size, network.frames, network.settings.size, network.settings.size, 3)
    batches = np.array([network.resize(image) for image in images]).reshape(shape)
    ways: dict[str, Way] = {
        way: lambda run=run: np.concatenate([run(batch) for batch in batches]).reshape(len(images), -1)
        for way, run in peers(network, batches[0], folder).items()
    }
    ways[f"ours, {network.precision}"] = as_a_stream(network, images)
    if network.precision != "int8" and name.startswith("vit_"):
        rounded = FrozenNetwork(replace(network.settings, precision="int8"), device=device)
        ways["ours, with precision=int8"] = as_a_stream(rounded, images)

    clock = time.process_time if device == "cpu" else time.perf_counter
    rows, seconds = {way: run() for way, run in ways.items()}, {way: [] for way in ways}
    for _ in range(repeats):
        for way, run in ways.items():
            start = clock()
            run()
            seconds[way].append(clock() - start)
    print(f"{name} on {device}")
    first = next(iter(ways))
    for way in ways:
        rate, ratio = len(images) / median(seconds[way]), median(seconds[first]) / median(seconds[way])
        cosine = (rows[way] * rows[first]).sum(axis=1).mean()
        print(f"  {way:<28}{rate:8.1f} frames/s {ratio:6.2f}x   mean cosine {cosine:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a folder of videos")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batches", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    count = options.batches * (8 if options.device == "cpu" else 64)
    frames = chain.from_iterable(map(read_frames, find_videos(options.videos)))
    images = [frame.image for frame in islice(frames, 0, 5 * count, 5)]
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, images, options.device, options.repeats, Path(folder))


if __name__ == "__main__":
    main()
