"""Fitting a recipe's config to a user's clips."""

import copy
from pathlib import Path

from mmaction.registry import MODELS
from mmengine.config import Config

from ocp_mmaction.errors import InputError


def check_head(config: Config) -> None:
    """Refuse a mistyped head now. The runner builds it only once all features are extracted."""
    try:
        MODELS.build(dict(config.model.cls_head, in_channels=1, num_classes=2))
    except (KeyError, TypeError) as error:
        raise InputError(f"model.cls_head cannot be built: {error}. Correct --cfg-options.") from error


def anchor_paths(config: Config) -> None:
    """Make the paths in the `data` block hold in any working directory."""
    data = config.data
    for block, key in ((data, "store"), (data.get("appearance"), "weights"), (data.get("motion"), "boxes")):
        if block and block.get(key):
            block[key] = str(Path(block[key]).absolute())


def drop_extraction(config: Config) -> None:
    """Keep only what applies to feature files."""
    config.data = dict(store=config.data.store, skip_bad=config.data.get("skip_bad", False))
    config.model.fusion = None


def drop_motion(config: Config) -> None:
    """Keep appearance alone."""
    config.data.motion = None
    config.model.fusion = None


def with_average_pooling(config: Config) -> Config:
    """The same experiment, with nothing changed but the pooling."""
    changed = copy.deepcopy(config)
    changed.model.cls_head = dict(type="BaselinePoolingHead", pooling="average")
    return changed
