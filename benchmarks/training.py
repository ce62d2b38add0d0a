"""A `mim train` epoch on stored features of UCF101's shape, against the same config on stock layers.

    python benchmarks/training.py [--videos 1000] [--stock-videos 64]

The stock side swaps in a grouped `Conv1d`, ReLU and adaptive max pooling, on single-precision batches padded
by `pad_sequence`. It is slow, so it may run on the first few batches' worth of videos. Both sides report the
seconds a frame of their last epoch. Private memory leaves out the page cache behind the memory maps.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import HOOKS, MODELS
from mmengine.hooks import Hook
from mmengine.model import BaseDataPreprocessor
from torch import Tensor
from torch.nn import functional as F

from ocp_mmaction.models.preprocessor import FeatureBatch, Padded
from ocp_mmaction.pooling.definition import repeat_ends
from ocp_mmaction.registered import OrderAwareConvHead
from ocp_mmaction.workflows.configs import CONFIGS, load_config

CHANNELS, CLASSES = 8192, 101


@MODELS.register_module()
class StockHead(OrderAwareConvHead):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pooling.forward = self.pool  # type: ignore[method-assign, assignment]

    def pool(self, x: Tensor, lengths: Tensor) -> Tensor:
        layer = self.pooling
        margin = (layer.interval - 1) // 2 if layer.pad_ends else 0
        x, lengths = repeat_ends(x, lengths, margin, x.shape[1] + 2 * margin), lengths + 2 * margin
        responses = F.relu(F.conv1d(x.transpose(1, 2), *layer.taps(), groups=CHANNELS))
        valid = lengths - layer.interval + 1
        pooled = [
            torch.cat([F.adaptive_max_pool1d(video[:, :count], m) for m in layer.pyramid], dim=1)
            for video, count in zip(responses, valid.tolist(), strict=True)
        ]
        return torch.stack(pooled).unflatten(1, (CHANNELS, -1)).permute(0, 3, 2, 1).flatten(1)


@MODELS.register_module()
class StockPreprocessor(BaseDataPreprocessor):
    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        videos = [torch.tensor(array).float() for array in data["inputs"]["features"]]
        frames = torch.nn.utils.rnn.pad_sequence(videos, batch_first=True).to(self.device)
        lengths = torch.tensor([len(video) for video in videos])
        return data | {"inputs": FeatureBatch([Padded(frames, lengths, list(range(len(videos))))])}


@HOOKS.register_module()
class EpochReport(Hook):
    private = 0

    def before_train_epoch(self, runner: Any) -> None:
        self.start = time.perf_counter()

    def after_train_iter(self, runner: Any, **_: Any) -> None:
        kilobytes = re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())
        self.private = max(self.private, int(kilobytes[0]))

    def after_train_epoch(self, runner: Any) -> None:
        print(f"EPOCH {time.perf_counter() - self.start} {self.private / 1e6}")


def write_set(folder: Path, count: int) -> np.ndarray:
    """Lengths are log-normal with UCF101's mean of about 190 frames, between 30 and 1,000."""
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(5.1, 0.55, count).clip(30, 1000).astype(int)
    noise = (0.01 * rng.standard_normal((2000, CHANNELS), np.float32)).astype(np.float16)
    for number, length in enumerate(lengths):
        np.save(folder / f"{number}.npy", noise[rng.integers(1000) :][:length])
    return lengths


def run_epoch(folder: Path, lengths: np.ndarray, stock: bool) -> float:
    """Train on the first `len(lengths)` videos, print a row, and return the seconds a frame."""
    (folder / "list.txt").write_text("".join(f"{n}.npy {n % CLASSES}\n" for n in range(len(lengths))))
    config = load_config(CONFIGS / "_base_/paper.py")
    config.pop("runner_type")
    config.custom_imports = dict(imports=["benchmarks.training"])
    config.train_dataloader.dataset.update(
        ann_file=str(folder / "list.txt"), metainfo=dict(classes=[*range(CLASSES)])
    )
    config.model.cls_head.update(num_classes=CLASSES, in_channels=CHANNELS)
    if stock:
        config.model.cls_head.type, config.model.data_preprocessor = (
            "StockHead",
            dict(type="StockPreprocessor"),
        )
    config.update(custom_hooks=[dict(type="EpochReport")], work_dir=str(folder / "run"))
    config.default_hooks.checkpoint, config.train_cfg.max_epochs = None, 1 if stock else 2
    config.dump(folder / "config.py")
    command = [sys.executable, "-m", "mim", "train", "mmaction2", str(folder / "config.py")]
    output = subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": str(CONFIGS.parent)})
    seconds, gigabytes = map(float, re.findall(r"EPOCH (\S+) (\S+)", output)[-1])
    name = "stock layers" if stock else "ocp_mmaction"
    print(
        f"{name:14}{len(lengths):8}{seconds:10.2f}{lengths.sum() / seconds:12,.0f}{gigabytes:12.2f}",
        flush=True,
    )
    return seconds / lengths.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=1000)
    parser.add_argument("--stock-videos", type=int, default=64)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lengths = write_set(Path(folder), options.videos)
        print(f"{'':14}{'videos':>8}{'epoch, s':>10}{'frames/s':>12}{'private GB':>12}")
        run_epoch(Path(folder), lengths[: options.videos // 4], stock=False)
        ours = run_epoch(Path(folder), lengths, stock=False)
        stock = run_epoch(Path(folder), lengths[: options.stock_videos], stock=True)
    print(f"{stock / ours:.1f}x as fast")


if __name__ == "__main__":
    main()
