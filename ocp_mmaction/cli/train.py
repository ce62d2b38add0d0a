"""`ocp train`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from ocp_mmaction.cli import options
from ocp_mmaction.cli.options import MoreOverrides, Overrides, SkipBad, Weights, apply_flags
from ocp_mmaction.cli.report import print_metrics
from ocp_mmaction.cli.startup import starting_up
from ocp_mmaction.errors import InputError


class Recipe(str, Enum):
    fast = "fast"
    paper = "paper"
    best = "best"


def train(
    clips: Annotated[Path, typer.Argument(help="A folder with one folder a class, or an annotation list.")],
    out: Annotated[Path, typer.Option(help="The folder for the model and its results.")],
    more: MoreOverrides = None,
    test: Annotated[
        Path | None, typer.Option(help="Test clips, as a folder or list.", show_default="a held-out fifth")
    ] = None,
    val: Annotated[
        Path | None,
        typer.Option(help="Validation clips, which choose settings.", show_default="held-out sources"),
    ] = None,
    recipe: Annotated[Recipe, typer.Option(help="Which features and model.")] = Recipe.fast,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the split and of training.")] = 0,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Test every clip once, in this many folds, then fit on all.")
    ] = None,
    fit_all: Annotated[
        bool, typer.Option("--fit-all", help="After testing, fit the saved model on all clips.")
    ] = False,
    root: options.Root = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    group_pattern: options.GroupPattern = None,
    time_axis: options.TimeAxis = None,
    fps: options.Fps = None,
    label_fps: options.LabelFps = None,
    unlabelled: options.Unlabelled = None,
    files: options.Files = None,
    mirror: Annotated[
        bool,
        typer.Option(
            "--mirror", help="Learn from mirrored motion too, if no class depends on left and right."
        ),
    ] = False,
    weights: Weights = None,
    device: options.Device = None,
    skip_bad: SkipBad = False,
    store: Annotated[
        Path | None, typer.Option(help="Where features are kept for later runs.", show_default="OUT/features")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a model that is in OUT.")] = False,
    overrides: Overrides = None,
) -> None:
    """Train and test a classifier on your own videos, folders of frames or feature files."""
    if more and not overrides:
        raise InputError(f"{more[0]} is one path too many. Give the one folder that has a folder per class.")
    with starting_up():
        from ocp_mmaction.parallel.devices import default_device
        from ocp_mmaction.workflows.configs import CONFIGS, load_config
        from ocp_mmaction.workflows.training import OUTPUTS, train_model

    overrides = [*(overrides or []), *(more or [])]
    config = load_config(CONFIGS / "_base_" / f"{recipe.value}.py", overrides)
    overridden = {override.partition("=")[0] for override in overrides}
    if "data.store" not in overridden:
        config.data.pop("store", None)
    config.data.update(
        options.given(train=clips, val=val, test=test, store=store, root=root, time_axis=time_axis)
    )
    config.data.update(
        options.given(label_column=label_column, group_column=group_column, group_pattern=group_pattern)
    )
    config.data.update(
        options.given(fps=fps, label_fps=label_fps, unlabelled=unlabelled and unlabelled.value)
    )
    config.merge_from_dict(dict(data=options.given(files=options.file_places(files))))
    if mirror:
        if not config.data.motion:
            raise InputError("--mirror is for trajectories, and data.motion is None. Leave it out.")
        config.data.motion.mirror = True
    apply_flags(config.data, weights, skip_bad)
    with default_device(device):
        metrics = train_model(
            config,
            out,
            seed=seed,
            folds=folds,
            fit_all=fit_all,
            overwrite=overwrite,
            keep_step="data.step" in overridden,
        )
    print_metrics(metrics)
    typer.echo(f"\nIn {out}: {', '.join(name for name in OUTPUTS if (out / name).exists())}")
