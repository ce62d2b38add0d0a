"""`ocp demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="Where the videos and models go.")] = Path("work_dirs/demo"),
    weights: Annotated[
        Path | None, typer.Option(help="A local file of MobileNetV3's weights, in place of the model hub.")
    ] = None,
) -> None:
    """Draw videos whose classes differ only in the order of their movements, and compare two poolings on them."""
    from ocp_mmaction.workflows.demo import run_demo

    accuracies = run_demo(out, weights)
    typer.echo("\nTest accuracy")
    for name, top1 in accuracies.items():
        typer.echo(f"  {name:<20} {top1:6.1%}")
    typer.echo(f"The videos and models are in {out}")
