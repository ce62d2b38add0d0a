"""The tables. Each cell is a shipped config and a few overrides."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Setting:
    """A row or a column: its overrides, and for a row the config that they apply to."""

    overrides: dict[str, Any] = field(default_factory=dict)
    config: str = "ocp_jhmdb.py"


@dataclass(frozen=True)
class Table:
    """Every row is run under every column, on every split and seed.

    Attributes:
        heading: What the rows vary.
        rows: By label.
        columns: By label.
        plotted: Whether the rows lie along one axis of the figure.
    """

    heading: str
    rows: dict[str, Setting]
    columns: dict[str, Setting]
    splits: tuple[int, ...] = (1, 2, 3)
    seeds: tuple[int, ...] = (0,)
    plotted: bool = False


def _layer(overrides: dict[str, Any] | None = None) -> Setting:
    """The paper's layer without branches, which would hide what a change does to it."""
    return Setting({"model.cls_head.learning": None} | (overrides or {}))


def _head(option: str, values: list[Any]) -> dict[str, Setting]:
    return {str(value): _layer({f"model.cls_head.{option}": value}) for value in values}


def _reduction(kind: str, channels: int) -> Setting:
    return _layer({"data.motion.reduction": kind, "data.motion.channels": channels})


def _baseline(name: str, overrides: dict[str, Any] | None = None) -> Setting:
    return Setting(overrides or {}, f"baselines/{name}_jhmdb.py")


_POOLINGS = {
    "average": _baseline("average"),
    "max": _baseline("max"),
    "pyramid (1, 3)": _baseline("pyramid"),
    "pyramid (1, 2, 4)": _baseline("pyramid", {"model.cls_head.pooling_options.pyramid": (1, 2, 4)}),
    **{name: _baseline(name) for name in ("rank", "attention", "conv", "gru")},
    "order-aware": _layer(),
}
_FOR_APPEARANCE = {
    "order-aware, set for appearance": _layer(
        {"model.cls_head": dict(num_filters=8, interval=6, pyramid=(1, 3))}
    )
}
_BOTH = {"VGG16 + motion": Setting()}
_MOTION = {"motion": Setting({"data.appearance": None})}
_DINO = {
    "DINOv2-S": Setting({"data.motion": None, "data.appearance.model": "vit_small_patch14_dinov2.lvd142m"})
}
_UNTRAINED = {"train_cfg.max_epochs": 0, "param_scheduler": None}
_SHUFFLING = [dict(type=name) for name in ("LoadFeatureSequence", "ShuffleFrames", "PackFeatureInputs")]
_AVERAGED = {"model.cls_head": dict(_delete_=True, type="BaselinePoolingHead", pooling="average")}
_NO_FUSION = {"model.fusion": None}

TABLES = {
    "recipes": Table(
        "Recipe",
        {
            "fast": Setting(config="ocp_jhmdb_fast.py"),
            "best": Setting(config="ocp_jhmdb_best.py"),
            "fast without motion": Setting(_NO_FUSION, "ocp_jhmdb_fast.py"),
            "X-CLIP probe": Setting(_AVERAGED | _NO_FUSION | _UNTRAINED, "ocp_jhmdb_fast.py"),
        },
        {"top-1": Setting()},
    ),
    "paper": Table(
        "Recipe",
        {
            "paper": Setting(),
            "paper, fused": Setting(config="ocp_jhmdb_fusion.py"),
            "global Fisher vector's SVM alone": Setting(
                {"data.appearance": None, "model.fusion.mix": (0, 1)} | _UNTRAINED, "ocp_jhmdb_fusion.py"
            ),
        },
        {"top-1": Setting()},
    ),
    "learning": Table(
        "Head",
        {name: _POOLINGS[name] for name in ("average", "pyramid (1, 2, 4)", "order-aware")}
        | {"order-aware with networks": Setting()},
        _DINO,
    ),
    "main": Table("Pooling", _POOLINGS, _BOTH, seeds=(0, 1, 2)),
    "streams": Table(
        "Pooling", _POOLINGS | _FOR_APPEARANCE, {"VGG16": Setting({"data.motion": None})} | _MOTION | _DINO
    ),
    "training": Table(
        "Order-aware head",
        {
            "trained": _layer(),
            "before SGD": _layer(_UNTRAINED),
            "filters held fixed": _layer({"optim_wrapper.paramwise_cfg.custom_keys.filters.lr_mult": 0}),
            "ends not padded": _layer({"model.cls_head.pad_ends": False}),
            "frames shuffled": _layer(
                {f"{side}_dataloader.dataset.pipeline": _SHUFFLING for side in ("train", "test")}
            ),
        },
        _BOTH | _DINO,
    ),
    "filters": Table("Filters", _head("num_filters", [1, 2, 3, 4, 5, 8]), _BOTH | _DINO, plotted=True),
    "interval": Table("Interval", _head("interval", [2, 4, 6, 8, 12]), _BOTH | _DINO, plotted=True),
    "pyramid": Table("Pyramid", _head("pyramid", [(1,), (1, 2), (1, 2, 4)]), _BOTH | _DINO, plotted=True),
    "motion": Table(
        "Motion features",
        {
            "the authors'": _layer(
                {"data.motion.tracks.length": 15, "data.motion.position": False, "data.motion.mirror": False}
            ),
            "the recipe's": _layer(),
        },
        _MOTION | _BOTH,
    ),
    "reduction": Table(
        "Reduction",
        {
            "class signatures, 4,096": _layer(),
            "random groups, 4,096": _reduction("random", 4096),
            "class signatures, 256": _reduction("signatures", 256),
            "PCA, 256": _reduction("pca", 256),
        },
        _MOTION,
    ),
    "ucf101": Table(
        "Pooling",
        {
            "average": Setting(_AVERAGED, "ocp_ucf101.py"),
            "order-aware": Setting(_layer().overrides, "ocp_ucf101.py"),
        },
        {
            "VGG16 + motion, step 16": Setting({"data.step": 16}),
            "DINOv2-S, step 12": Setting(_DINO["DINOv2-S"].overrides | {"data.step": 12}),
        },
        splits=(1,),
    ),
}

# The points of the plot of accuracy against cost, each as a table, a row and a column.
COSTED = {
    "best": ("recipes", "best", "top-1"),
    "fast": ("recipes", "fast", "top-1"),
    "fast without motion": ("recipes", "fast without motion", "top-1"),
    "paper": ("paper", "paper", "top-1"),
    "X-CLIP probe": ("recipes", "X-CLIP probe", "top-1"),
    "DINOv2-S probe": ("streams", "average", "DINOv2-S"),
    "VGG16 probe": ("streams", "average", "VGG16"),
}
