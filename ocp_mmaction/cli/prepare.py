"""`ocp prepare`."""

from pathlib import Path
from typing import Annotated

import typer

from ocp_mmaction.cli.options import Device, MoreOverrides, Overrides, SkipBad, Weights, apply_flags
from ocp_mmaction.cli.startup import starting_up


def prepare(
    config: Annotated[Path, typer.Argument(help="A config with a `data` block.")],
    more: MoreOverrides = None,
    splits: Annotated[
        list[int] | None, typer.Option("--split", help="A split to prepare. Repeat it to share the decoding.")
    ] = None,
    weights: Weights = None,
    device: Device = None,
    skip_bad: SkipBad = False,
    overrides: Overrides = None,
    launcher: Annotated[
        str | None, typer.Option(help="none, pytorch, slurm or mpi.", show_default="pytorch under torchrun")
    ] = None,
) -> None:
    """Compute a config's missing features, as training would."""
    with starting_up():
        from ocp_mmaction.parallel.devices import default_device
        from ocp_mmaction.workflows.configs import load_config
        from ocp_mmaction.workflows.preparing import prepare_config

    loaded = load_config(config, [*(overrides or []), *(more or [])])
    apply_flags(loaded.get("data", {}), weights, skip_bad)
    with default_device(device):
        prepare_config(loaded, splits or (), launcher)
