"""Running one cell on one split and seed, unless its result is there already."""

import json
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ocp_mmaction.digests import digest_values
from ocp_mmaction.files import atomic_path
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.trials import quiet_runner

from .tables import Setting


@dataclass(frozen=True)
class Result:
    """Top-1 from 0 to 1, the head's parameters, and the CPU seconds of fitting the start and of SGD."""

    top1: float
    parameters: int
    seconds: float


class _TrainingClock(Hook):
    priority = "HIGHEST"

    def before_train(self, runner: Runner) -> None:
        self.seconds = -time.process_time()

    def after_train(self, runner: Runner) -> None:
        self.seconds += time.process_time()


def config_of(row: Setting, column: Setting, overrides: list[str]) -> Config:
    """A cell's config, given the command line's overrides."""
    config = load_config(CONFIGS / row.config, overrides)
    config.merge_from_dict(row.overrides | column.overrides)
    return config


def run_cell(row: Setting, column: Setting, split: int, seed: int, overrides: list[str], out: Path) -> Result:
    """Train and test. The result is kept in `out` under a digest of the whole config."""
    config = config_of(row, column, overrides)
    config.merge_from_dict({"data.split": split, "randomness.seed": seed})
    path = out / f"{digest_values(config.to_dict())}.json"
    if path.is_file():
        return Result(**json.loads(path.read_text()))
    with tempfile.TemporaryDirectory() as work_dir:
        runner, clock = quiet_runner(config, Path(work_dir)), _TrainingClock()
        runner.register_hook(clock)
        parameters = sum(each.numel() for each in runner.train().parameters())
        result = Result(float(runner.test()["acc/top1"]), parameters, clock.seconds)
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(asdict(result)))
    say(f"{row.config} {row.overrides | column.overrides} split {split} seed {seed}: {result}")
    return result
