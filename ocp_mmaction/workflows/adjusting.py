"""Adjusting a recipe's config to a user's clips."""

import copy
from pathlib import Path

from mmaction.registry import MODELS
from mmengine.config import Config

from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer


def checked_model(config: Config) -> FeatureRecognizer:
    """The config's model, untrained. A mistyped option is refused with a message."""
    try:
        return MODELS.build(config.model)
    except (KeyError, TypeError) as error:
        raise InputError(f"The model cannot be built: {error}. Correct --cfg-options.") from error


def anchor_paths(config: Config) -> None:
    """Make the paths in the `data` block hold in any working directory."""
    data = config.data
    places = [(data, "store"), (data.get("motion"), "boxes")]
    places += [(each, "folder") for each in dict(data.get("files") or {}).values()]
    for block, key in places:
        if block and block.get(key):
            block[key] = str(Path(block[key]).absolute())
    for name, network in DataBlock.from_dict(data).features.all_networks.items():
        if block := data.get(name) if name == "appearance" else data["networks"][name]:
            block.update({key: getattr(network, key) for key in ("model", "weights") if key in block})


def drop_extraction(config: Config) -> None:
    """Keep only what applies to feature files."""
    kept = ("store", "skip_bad", "time_axis", "fps", "unlabelled", "files")
    config.data = {key: config.data[key] for key in kept if key in config.data}
    config.model.fusion = None


def drop_motion(config: Config) -> None:
    """Keep appearance alone."""
    config.data.motion = None
    config.model.fusion = None


def name_lists(config: Config, lists: dict[str, Path]) -> None:
    """Point the config at written lists, which hold the classes and sources, in place of the user's input."""
    reading = ("layout", "root", "split", "fold", "folds", "group_pattern", "label_column", "group_column")
    for key in (*reading, "label_fps", "train", "val", "test"):
        config.data.pop(key, None)
    config.data.update({side: str(path) for side, path in lists.items()})


def with_average_pooling(config: Config) -> Config:
    """The same experiment, with nothing changed but the pooling."""
    changed, head = copy.deepcopy(config), config.model.cls_head
    shared = ("streams", "loss_cls", "label_smooth_eps", "multi_class")
    changed.model.cls_head = dict(type="BaselinePoolingHead", pooling="average")
    changed.model.cls_head.update({key: head[key] for key in shared if key in head})
    return changed
