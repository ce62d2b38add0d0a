"""Training and testing a config from Python."""

import copy
from typing import Any

from mmengine.config import Config

from ocp_mmaction.engine import FeatureRunner


def with_baseline(config: Config, pooling: str = "average") -> Config:
    """The same experiment with another pooling of the frames."""
    changed = copy.deepcopy(config)
    changed.model.cls_head = dict(type="BaselinePoolingHead", pooling=pooling)
    return changed


def train_and_test(config: Config) -> tuple[FeatureRunner, dict[str, Any]]:
    """Train, then test the last epoch's model. Returns the runner and the metrics, such as `acc/top1`."""
    runner = FeatureRunner.from_cfg(config)
    runner.train()
    return runner, runner.test()
