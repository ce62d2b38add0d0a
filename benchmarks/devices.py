"""Time every path that runs on a GPU, beside the same work on this machine's CPU.

    python benchmarks/devices.py [--device cuda] [--network NAME] [--weights FILE]

Times are medians on the clock, from arrays in the CPU's memory to results that are back there. The network is
by default the `fast` recipe's, from the model hub. benchmarks/pooling.py times the operator alone.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ocp_mmaction import Predictor
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import AppearanceSettings
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.parallel.devices import choose_device, default_device
from ocp_mmaction.pooling.ops import has_kernels
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.training import train_model

RECIPE = CONFIGS / "_base_" / "fast.py"
STEPS = [(32, 16, 768), (32, 100, 8192), (32, 2000, 8192)]  # the last is read a part at a time
CLASSES, CLIPS_A_CLASS, CLIP, RECORDING = 10, 30, (24, 768), 5000
SECONDS = 1.0  # spent on each path, after a warm-up

Row = tuple[str, float]


def milliseconds(work: Callable[[], object], warm_up: bool = True) -> float:
    if warm_up:
        work()
    times: list[float] = []
    while not times or sum(times) < SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def training_step(shape: tuple[int, int, int], device: torch.device) -> Callable[[], float]:
    """Padding, the copy to the device, both passes and SGD, on half-precision features as in the store."""
    batch, steps, width = shape
    head = dict(load_config(RECIPE).model.cls_head, in_channels=width, num_classes=101)
    model = FeatureRecognizer(head).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)
    frames = np.random.default_rng(0).random((steps + batch, width), np.float32).astype(np.float16)
    data = dict(
        inputs=dict(features=[frames[row:][:steps] for row in range(batch)]), data_samples=[{}] * batch
    )
    labels = torch.arange(batch, device=device)

    def step() -> float:
        scores = model(model.data_preprocessor(data, training=True)["inputs"])
        loss = torch.nn.functional.cross_entropy(scores, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


def write_clips(folder: Path) -> None:
    """Noisy ramps, each class along a direction of its own."""
    rng, ramp = np.random.default_rng(0), np.linspace(-1, 1, CLIP[0])[:, None]
    for label in range(CLASSES):
        (folder / f"class{label}").mkdir(parents=True)
        signal = ramp * rng.normal(size=CLIP[1])
        for number in range(CLIPS_A_CLASS):
            np.save(folder / f"class{label}" / f"{number}.npy", np.float32(signal + rng.normal(0, 2, CLIP)))


def heads(device: torch.device, folder: Path) -> Iterator[Row]:
    for shape in STEPS:
        yield f"A training step of {shape}", milliseconds(training_step(shape, device))
    config, out = load_config(RECIPE), folder / device.type
    config.data.update(train=str(folder / "clips"), store=str(folder / "store"))
    with default_device(device):
        training = milliseconds(partial(train_model, config, out, overwrite=True), warm_up=False)
    yield f"`ocp train` on {CLASSES * CLIPS_A_CLASS} clips of {CLIP}", training
    predictor, clip = Predictor(out / "model.pth", device), np.load(folder / "clips" / "class0" / "0.npy")
    recording = np.resize(clip, (RECORDING, CLIP[1]))
    yield "Classifying a clip", milliseconds(partial(predictor, clip))
    yield "Explaining it", milliseconds(partial(predictor, clip, explain=True))
    yield f"A timeline of {RECORDING} steps", milliseconds(partial(predictor, recording, timeline=True))
    yield "The same from windows", milliseconds(partial(predictor, recording, window=CLIP[0]))


def networks(device: torch.device, settings: AppearanceSettings) -> Iterator[Row]:
    for precision in ("auto", "float32"):
        network = FrozenNetwork(replace(settings, precision=precision), device=device)
        shape = network.batch_size, network.frames, settings.size, settings.size, 3
        windows = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        frames = network.batch_size * network.frames
        yield f"A frame of {settings.model}, {precision}", milliseconds(partial(network, windows)) / frames


def compare(device: torch.device, settings: AppearanceSettings) -> None:
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    pooling = "kernels" if has_kernels(device) else "definition"
    print(
        f"{hardware}, the pooling's {pooling}, torch {torch.__version__}, {torch.get_num_threads()} threads"
    )
    with tempfile.TemporaryDirectory() as folder:
        write_clips(Path(folder, "clips"))
        for paths in (partial(heads, folder=Path(folder)), partial(networks, settings=settings)):
            rows = list(zip(paths(device), paths(torch.device("cpu")), strict=True))
            print(f"\n| Work | {device}, ms | CPU, ms | Ratio |\n|---|---:|---:|---:|")
            for (name, there), (_, here) in rows:
                print(f"| {name} | {there:,.2f} | {here:,.2f} | {here / there:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--network", help="a network in place of the recipe's")
    parser.add_argument("--weights", help="a local file of its weights")
    options = parser.parse_args()
    block = dict(model=options.network) if options.network else load_config(RECIPE).data.appearance
    try:
        compare(choose_device(options.device), AppearanceSettings(**dict(block, weights=options.weights)))
    except InputError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
