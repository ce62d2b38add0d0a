"""Telling a config's datasets what only the head and the other loaders know."""

import copy
from typing import Any

from mmaction.registry import DATASETS

from ocp_mmaction.datasets.annotations.sides import SIDES
from ocp_mmaction.registered.blocks import datasets_in, is_of_type
from ocp_mmaction.registered.dataset import FeatureSequenceDataset
from ocp_mmaction.registered.videos import ListedVideoDataset

_LIST_SETTINGS = ("ann_file", "data_prefix", "data_root", "label_column")


def with_list_settings(cfg: Any) -> Any:
    """The config, or a copy in which our datasets have their side, and those of videos their classes."""
    if not any(_datasets(cfg, side, ListedVideoDataset, FeatureSequenceDataset) for side in SIDES):
        return cfg
    cfg = copy.deepcopy(cfg)
    head = cfg["model"].get("cls_head") or {}
    training = next(iter(_datasets(cfg, "train", ListedVideoDataset)), None)
    for side in SIDES:
        for dataset in _datasets(cfg, side, ListedVideoDataset, FeatureSequenceDataset):
            dataset.setdefault("side", side)
        for dataset in _datasets(cfg, side, ListedVideoDataset):
            shared = _picked(head, "num_classes", "multi_class")
            if training is not None and dataset is not training:
                shared |= _picked(training, "metainfo")
                shared["training_list"] = _picked(training, *_LIST_SETTINGS)
            for name, value in shared.items():
                dataset.setdefault(name, value)
    return cfg


def _picked(block: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: block[name] for name in names if name in block}


def _datasets(cfg: Any, side: str, *classes: type) -> list[dict[str, Any]]:
    """Those of a side's datasets that are of these classes."""
    datasets = datasets_in(cfg.get(f"{side}_dataloader"))
    return [each for each in datasets if is_of_type(each, DATASETS, *classes)]
