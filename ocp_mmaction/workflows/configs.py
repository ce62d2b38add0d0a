"""Finding and loading configs."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from mmengine.config import Config, DictAction

import ocp_mmaction.engine
from ocp_mmaction.errors import InputError

_PACKAGE = Path(ocp_mmaction.engine.__file__).parents[1]
# A wheel carries the folder inside the package. A checkout has it beside the package.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    """Read a config, and apply `key=value` overrides as `--cfg-options` does."""
    if not path.is_file():
        raise InputError(f"{path}: no such config. The shipped ones are in {CONFIGS}.")
    config = Config.fromfile(path)
    for override in overrides:
        parsed = Namespace()
        try:
            DictAction([], "options")(None, parsed, [override])
            config.merge_from_dict(parsed.options)
        except (ValueError, AssertionError, TypeError) as error:  # no "=", an open bracket, a key too deep
            raise InputError(
                f"{override!r} is no override. Write it as key=value, such as data.split=2."
            ) from error
    return config
