"""Preparing a config's features ahead of training."""

import os
from collections.abc import Sequence

from mmengine.config import Config
from torch import distributed

from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.launching import join_ranks
from ocp_mmaction.engine.records import prepare_training
from ocp_mmaction.engine.survey import survey_splits
from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.progress import say


def prepare_config(config: Config, splits: Sequence[int] = (), launcher: str | None = None) -> None:
    """Fill the store for the config's split, or for those given, on one process or under a launcher.

    By default the launcher is "pytorch" under torchrun, where each rank would otherwise do all the work.
    """
    if "data" not in config:
        raise InputError(f"{config.filename} has no `data` block, so it has no features to prepare.")
    block = DataBlock.of_config(config)
    launcher = launcher or ("pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none")
    if launcher != "none":
        join_ranks(launcher, **config.get("env_cfg", {}).get("dist_cfg", {}))
    try:
        sides, survey = survey_splits(block, splits)
        prepare_training(sides, survey, block.skip_bad)
        if survey.store:
            say(f"The features are ready in {block.store}")
        else:
            say("The feature files are ready. They need no network, and no weights.")
    finally:
        if launcher != "none":
            distributed.destroy_process_group()
