"""`ocp train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ocp_mmaction.cli.options import MoreOverrides, Overrides, SkipBad, Weights, apply_flags
from ocp_mmaction.cli.startup import starting_up
from ocp_mmaction.errors import InputError


class Recipe(StrEnum):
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
    recipe: Annotated[Recipe, typer.Option(help="Which features and model.")] = Recipe.fast,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the split and of training.")] = 0,
    group_pattern: Annotated[
        str | None,
        typer.Option(help="A regular expression for the part of a name that clips of one source share."),
    ] = None,
    mirror: Annotated[
        bool,
        typer.Option(
            "--mirror", help="Learn from mirrored motion too, if no class depends on left and right."
        ),
    ] = False,
    weights: Weights = None,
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
        from ocp_mmaction.workflows.configs import CONFIGS, load_config
        from ocp_mmaction.workflows.training import OUTPUTS, train_model

    overrides = [*(overrides or []), *(more or [])]
    config = load_config(CONFIGS / "_base_" / f"{recipe}.py", overrides)
    if not any(override.startswith("data.store=") for override in overrides):
        config.data.pop("store", None)
    flags = dict(train=clips, test=test, store=store, group_pattern=group_pattern)
    config.data.update({key: str(value) for key, value in flags.items() if value is not None})
    if mirror and config.data.motion:
        config.data.motion.mirror = True
    apply_flags(config.data, weights, skip_bad)
    print_metrics(train_model(config, out, seed=seed, overwrite=overwrite))
    typer.echo(f"\nIn {out}: {', '.join(OUTPUTS)}")


def print_metrics(metrics: dict[str, Any]) -> None:
    """Print both poolings' accuracy. Within a column, they differ in nothing else."""
    columns = {"top-1": "top1", "mean by class": "mean_class_accuracy"}
    if metrics["fused"]:
        columns = {"head alone": "head_top1", "with fusion": "top1"}
    count = metrics["test_clips"]
    typer.echo(f"\nAccuracy on {count} test clips (one clip is {1 / count:.1%})")
    typer.echo(" " * 22 + "".join(f"{title:>15}" for title in columns))
    for name, row in {"order-aware pooling": metrics, "average pooling": metrics["average_pooling"]}.items():
        typer.echo(f"  {name:<20}" + "".join(f"{row[key]:>15.1%}" for key in columns.values()))
    if metrics["fused"]:
        typer.echo(
            "The head alone compares the poolings. Fusion adds one SVM on whole-video motion to both.\n"
            f"The saved model is order-aware with fusion: top-1 {metrics['top1']:.1%}, "
            f"mean by class {metrics['mean_class_accuracy']:.1%}."
        )
    if metrics["skipped"]:
        typer.echo(f"Clips left out as unreadable: {metrics['skipped']}. metrics.json names them.")
