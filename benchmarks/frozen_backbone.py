"""Top-1 of `TSNHead` and of the order-aware head on a frozen ResNet-18, over J-HMDB's three splits.

The model, frames and schedule are those of configs/backbones/timm_resnet18_frozen_jhmdb.py. Its frames are
the same in every epoch, so each clip goes through the backbone once, and the heads train on the outputs.
"""

import argparse
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from torch import Tensor

from ocp_mmaction.datasets.annotations import Clip, read_split
from ocp_mmaction.errors import InputError

CONFIG = Path(__file__).parents[1] / "configs" / "backbones" / "timm_resnet18_frozen_jhmdb.py"
SPLITS = (1, 2, 3)
# What each row changes in the config. TSNHead's rate was its best in cross-validation on the training lists.
CHANGES: list[dict[str, Any]] = [
    {
        "model.cls_head": dict(_delete_=True, type="TSNHead", in_channels=512, average_clips="prob"),
        "optim_wrapper.optimizer.lr": 0.3,
    },
    {},
]


@torch.no_grad()
def backbone_outputs(cfg: Config, videos: Iterable[Path]) -> dict[Path, Tensor]:
    """What the head gets of each video, `(frames, channels, 1, 1)`."""
    model, pipeline = MODELS.build(cfg.model).eval(), Compose(cfg.test_pipeline)
    outputs = {}
    for video in videos:
        frames = pipeline(dict(filename=str(video), start_index=0, modality="RGB"))
        outputs[video], _ = model.extract_feat(model.data_preprocessor(pseudo_collate([frames]))["inputs"])
    return outputs


def loader(stock: dict[str, Any], clips: Sequence[Clip], outputs: dict[Path, Tensor]) -> dict[str, Any]:
    """The config's loader, on the backbone's outputs."""
    samples = [
        dict(inputs=outputs[clip.path], data_samples=ActionDataSample().set_gt_label(clip.label))
        for clip in clips
    ]
    return {**stock, "dataset": samples}


def top1(cfg: Config, train: dict[str, Any], test: dict[str, Any], seed: int) -> float:
    """Train the config's head alone, and score its last epoch, in percent."""
    with tempfile.TemporaryDirectory() as work_dir:
        runner = Runner(
            dict(type="Recognizer2D", backbone=dict(type=torch.nn.Identity), cls_head=cfg.model.cls_head),
            work_dir,
            train_dataloader=train,
            test_dataloader=test,
            **{name: cfg[name] for name in ("train_cfg", "test_cfg", "optim_wrapper", "param_scheduler")},
            test_evaluator=cfg.test_evaluator,
            default_hooks=dict(checkpoint=None),
            default_scope="mmaction",
            randomness=dict(seed=seed),
            log_level="ERROR",
            experiment_name=Path(work_dir).name,  # by default, runs that start in one second share a logger
        )
        runner.train()
        return 100 * runner.test()["acc/top1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="holds videos/, a folder a class, and annotations/")
    parser.add_argument("--seeds", type=int, default=10, help="how many runs each cell is the mean of")
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be 1 or more.")
    try:
        splits = [read_split("hmdb51", args.root / "videos", args.root / "annotations", n) for n in SPLITS]
    except InputError as error:
        parser.error(str(error))
    init_default_scope("mmaction")
    videos = {clip.path for sides in splits for side in sides for clip in side.clips}
    outputs = backbone_outputs(Config.fromfile(CONFIG), sorted(videos))

    print("| Head | Learning rate | Split 1 | Split 2 | Split 3 | Mean |\n|---|---|---|---|---|---|")
    for changes in CHANGES:
        cfg = Config.fromfile(CONFIG)
        cfg.merge_from_dict(changes)
        scores = []
        for training, testing in splits:
            cfg.model.cls_head.num_classes = len(training.classes)
            train = loader(cfg.train_dataloader, training.clips, outputs)
            test = loader(cfg.test_dataloader, testing.clips, outputs)
            scores.append(mean(top1(cfg, train, test, seed) for seed in range(args.seeds)))
        cells = " | ".join(f"{score:.1f}" for score in (*scores, mean(scores)))
        print(f"| `{cfg.model.cls_head.type}` | {cfg.optim_wrapper.optimizer.lr} | {cells} |")


if __name__ == "__main__":
    main()
