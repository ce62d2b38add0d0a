"""`ocp demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ocp_mmaction.cli.options import Device, Weights
from ocp_mmaction.cli.report import print_metrics
from ocp_mmaction.cli.startup import starting_up


def demo(
    out: Annotated[Path, typer.Option(help="Where the videos and the model go.")] = Path("work_dirs/demo"),
    weights: Weights = None,
    device: Device = None,
) -> None:
    """Draw videos whose classes differ only in the order of their movements, and compare two poolings."""
    with starting_up():
        from ocp_mmaction.parallel.devices import default_device
        from ocp_mmaction.workflows.demo import run_demo

    with default_device(device):
        print_metrics(run_demo(out, weights))
    typer.echo(f"\nIn {out}: videos, demo_model/model.pth, and explanation.png for one test clip")
