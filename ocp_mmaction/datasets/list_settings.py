"""Telling a config's `ListedVideoDataset`s what only the head and the other loaders know."""

import copy
from collections.abc import Iterator
from typing import Any

from mmaction.registry import DATASETS

from ocp_mmaction.datasets.annotations.sides import SIDES
from ocp_mmaction.datasets.videos import ListedVideoDataset

_LIST_SETTINGS = ("ann_file", "data_prefix", "data_root", "label_column")


def with_list_settings(cfg: Any) -> Any:
    """The config, or a copy in which each such dataset has its side, and the head's and training classes."""
    if not any(dataset for side in SIDES for dataset in _listed(cfg.get(f"{side}_dataloader"))):
        return cfg
    cfg = copy.deepcopy(cfg)
    head = cfg["model"].get("cls_head") or {}
    training = next(_listed(cfg.get("train_dataloader")), None)
    for side in SIDES:
        for dataset in _listed(cfg.get(f"{side}_dataloader")):
            shared = dict(side=side) | _picked(head, "num_classes", "multi_class")
            if training is not None and dataset is not training:
                shared |= _picked(training, "metainfo") | dict(
                    training_list=_picked(training, *_LIST_SETTINGS)
                )
            for name, value in shared.items():
                dataset.setdefault(name, value)
    return cfg


def _picked(block: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: block[name] for name in names if name in block}


def _listed(block: Any) -> Iterator[dict[str, Any]]:
    """Those of a loader's datasets, at any depth, that read lists as `ocp train` does."""
    if isinstance(block, dict):
        kind = block.get("type")
        kind = DATASETS.module_dict.get(kind.rpartition(".")[2]) if isinstance(kind, str) else kind
        if isinstance(kind, type) and issubclass(kind, ListedVideoDataset):
            yield block
        for inner in (block.get("dataset"), *block.get("datasets", ())):
            yield from _listed(inner)
