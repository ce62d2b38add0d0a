"""Fitting a recipe's config to a user's clips."""

import copy
from collections.abc import Iterable
from pathlib import Path
from statistics import median_low

from mmaction.registry import MODELS
from mmengine.config import Config

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.progress import say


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


def shorten_interval(config: Config, lengths: Iterable[int]) -> None:
    """Let a filter span at most half of a typical clip, or the pyramid's halves would see the same window."""
    head, typical = config.model.cls_head, median_low(lengths)
    longest = (typical + 1) // 2
    if head.get("interval", 0) > longest:
        say(f"A typical clip has {typical} steps, so filters span {longest} in place of {head.interval}")
        head.interval = longest


def with_average_pooling(config: Config) -> Config:
    """The same experiment, with nothing changed but the pooling."""
    changed = copy.deepcopy(config)
    changed.model.cls_head = dict(type="BaselinePoolingHead", pooling="average")
    return changed
