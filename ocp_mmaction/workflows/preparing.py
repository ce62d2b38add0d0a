"""Preparing a config's features ahead of training."""

from collections.abc import Sequence

from mmengine.config import Config

from ocp_mmaction.compat import init_dist
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.preparation import prepare_training
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.progress import say


def prepare_config(config: Config, splits: Sequence[int] = (), launcher: str = "none") -> None:
    """Fill the store for the config's split, or for those given, on one process or under a launcher."""
    if "data" not in config:
        raise InputError(f"{config.filename} has no `data` block, so it has no features to prepare.")
    if launcher not in ("none", "pytorch", "slurm", "mpi"):
        raise InputError(f"There is no launcher {launcher!r}. Choose none, pytorch, slurm or mpi.")
    block = DataBlock.from_dict(config.data)
    if launcher != "none":
        init_dist(launcher, **config.get("env_cfg", {}).get("dist_cfg", {}))
    prepare_training(block, splits)
    say(f"The features are ready in {block.store}")
