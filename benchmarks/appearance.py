"""Appearance features beside a plain batched float32 timm loop, on the same decoded frames.

The plain loop is timed with timm's own transform and, for the network alone, on ready tensors.
Ours includes resizing in both comparisons.
"""

import argparse
import time
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn import functional as F

from ocp_mmaction.features.appearance import AppearanceModel, FrameBatcher
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.video import find_videos, read_frames

MODELS = ("vgg16.tv_in1k", "vit_small_patch14_dinov2.lvd142m", "vit_large_patch14_dinov2.lvd142m")
SIZE = 224


def fastest(work: Callable[[], np.ndarray], repeats: int) -> tuple[float, np.ndarray]:
    """Seconds of the fastest run after a first one, and its result."""
    result, seconds = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


@torch.inference_mode()
def compare(name: str, images: list[np.ndarray], device: str, repeats: int) -> None:
    options = {"img_size": SIZE} if timm.get_pretrained_cfg(name).fixed_input_size else {}
    network = timm.create_model(name, pretrained=True, num_classes=0, **options).eval().to(device)
    whole_frame = dict(input_size=(3, SIZE, SIZE), crop_pct=1.0, crop_mode="squash")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network) | whole_frame)
    model = AppearanceModel(AppearanceSettings(name, size=SIZE), device=device)
    batcher = FrameBatcher(model)

    def transformed() -> np.ndarray:
        return torch.stack([transform(Image.fromarray(image[..., ::-1])) for image in images]).numpy()

    def plain() -> np.ndarray:
        batches = torch.from_numpy(pixels).split(model.batch_size)
        return F.normalize(torch.cat([network(batch.to(device)) for batch in batches])).cpu().numpy()

    def ours() -> np.ndarray:
        futures = [batcher.submit(image) for image in images]
        batcher.flush()
        return np.stack([future.result() for future in futures])

    resizing, pixels = fastest(transformed, repeats)
    (theirs, expected), (own, found) = fastest(plain, repeats), fastest(ours, repeats)
    print(
        f"{name}, {device}, {model.precision}: {len(images) / own:.1f} frames/s "
        f"against {len(images) / (resizing + theirs):.1f}, {(resizing + theirs) / own:.2f}x "
        f"({theirs / own:.2f}x the network alone); least cosine {(expected * found).sum(axis=1).min():.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a folder of videos")
    parser.add_argument("--models", nargs="+", default=MODELS, help="timm names (default: the recipes')")
    parser.add_argument("--frames", type=int, default=24, help="on the CPU; a GPU gets 32 times as many")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    print(f"Target: 2x on a CPU with bfloat16. Threads: {torch.get_num_threads()}")
    counts = {"cpu": options.frames} | ({"cuda": 32 * options.frames} if torch.cuda.is_available() else {})
    for device, count in counts.items():
        frames = chain.from_iterable(map(read_frames, find_videos(options.videos)))
        images = [frame.image for frame in islice(frames, 0, 2 * count, 2)]
        for name in options.models:
            compare(name, images, device, options.repeats)


if __name__ == "__main__":
    main()
