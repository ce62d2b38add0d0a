"""`ocp filters`."""

from pathlib import Path
from typing import Annotated

import typer

from ocp_mmaction.cli.options import Boxes, Checkpoint, Device, Files, Fps, Weights, file_places
from ocp_mmaction.cli.startup import starting_up
from ocp_mmaction.errors import InputError


def filters(
    checkpoint: Checkpoint,
    inputs: Annotated[list[Path], typer.Argument(help="Clips of several classes, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The picture, a .png, .svg or .pdf file.")] = Path("filters.png"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the picture if it exists.")] = False,
    weights: Weights = None,
    device: Device = None,
    boxes: Boxes = None,
    fps: Fps = None,
    files: Files = None,
) -> None:
    """Draw the filters that a model relies on most, and what they respond to."""
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--out is {out}. Give a name that ends in .png, .svg or .pdf.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --overwrite.")
    with starting_up():
        from ocp_mmaction.workflows.filters import read_some_clips, strongest_filters
        from ocp_mmaction.workflows.plots import draw_filters
        from ocp_mmaction.workflows.predicting import Predictor

    predictor = Predictor(checkpoint, device, weights)
    reader = predictor.reader(timeline=False, fps=fps, boxes=boxes, files=file_places(files))
    draw_filters(out, strongest_filters(predictor.model, read_some_clips(reader, inputs)))
    typer.echo(f"Drawn in {out}")
