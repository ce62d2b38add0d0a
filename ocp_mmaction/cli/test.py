"""`ocp test`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ocp_mmaction.cli import options
from ocp_mmaction.cli.report import print_metrics
from ocp_mmaction.cli.startup import starting_up


def test(
    checkpoint: options.Checkpoint,
    clips: Annotated[Path, typer.Argument(help="A folder with one folder a class, or an annotation list.")],
    out: Annotated[
        Path | None, typer.Option(help="A folder for the metrics and each clip's prediction.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
    root: options.Root = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    group_pattern: options.GroupPattern = None,
    time_axis: options.TimeAxis = None,
    fps: options.Fps = None,
    label_fps: options.LabelFps = None,
    unlabelled: options.Unlabelled = None,
    files: options.Files = None,
    weights: options.Weights = None,
    device: options.Device = None,
    boxes: options.Boxes = None,
    skip_bad: options.SkipBad = False,
    store: options.Store = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results that are in OUT.")] = False,
) -> None:
    """Score a saved model on labelled clips that it has not seen."""
    data = options.given(test=clips, root=root, store=store, time_axis=time_axis, skip_bad=skip_bad)
    data |= options.given(label_column=label_column, group_column=group_column, group_pattern=group_pattern)
    data |= options.given(fps=fps, label_fps=label_fps, unlabelled=unlabelled and unlabelled.value)
    data |= options.given(files=options.file_places(files))
    data["motion"] = options.given(boxes=boxes)
    with redirect_stdout(sys.stderr):  # where libraries' remarks belong
        with starting_up():
            from ocp_mmaction.parallel.devices import default_device
            from ocp_mmaction.workflows.testing import score_model

        with default_device(device):
            metrics = score_model(checkpoint, data, weights, out, overwrite)
    if as_json:
        typer.echo(json.dumps(metrics))
    else:
        print_metrics(metrics)
