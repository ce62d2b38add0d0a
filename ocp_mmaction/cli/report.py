"""Printing the metrics of `ocp train`, `ocp test` and `ocp demo`."""

from typing import Any

import typer

from ocp_mmaction.wording import counted

_SUSPECTS_SHOWN = 5


def print_metrics(metrics: dict[str, Any]) -> None:
    """Print the figures and what they rest on. Within a column, the rows differ in the pooling alone."""
    main = "mean_average_precision" if metrics["multi_label"] else "top1"
    name = "Mean average precision" if metrics["multi_label"] else "Accuracy"
    if metrics["fused"]:
        columns = {"head alone": f"head_{main}", "with fusion": main}
    elif metrics["multi_label"]:
        columns = {"mean over classes": main}
    else:
        columns = {"top-1": main, "mean by class": "mean_class_accuracy"}
    folds = f" in {metrics['folds']} folds" if metrics.get("folds") else ""
    sources = f"from {counted(metrics['test_sources'], 'source')}{folds}, with 95% intervals"
    if "test_recordings" in metrics:
        typer.echo(f"\nTimelines of {counted(metrics['test_recordings'], 'test recording')} {sources}")
        _print_table(metrics, {"labelled frames": "frame_accuracy", "edit score": "edit"})
        _print_table(metrics, {f"segment F1 at {overlap}%": f"f1_{overlap}" for overlap in (10, 25, 50)})
    clips = counted(metrics["test_clips"], "test segment" if metrics["segments"] else "test clip")
    if len(metrics["classes"]) > 1:
        typer.echo(f"\n{name} on {clips} {sources}")
        _print_table(metrics, columns)
    for line in _notes(metrics):
        typer.echo(typer.format_filename(line))


def _print_table(metrics: dict[str, Any], columns: dict[str, str]) -> None:
    rows = [("the model", metrics)]
    if "gap" in metrics:
        rows = [
            (f"{metrics['pooling']} pooling", metrics),
            ("average pooling", metrics["average_pooling"]),
            ("gap", metrics["gap"]),
        ]
    typer.echo(" " * 22 + "".join(f"{title:>28}" for title in columns))
    for title, row in rows:
        typer.echo(
            f"  {title:<20}" + "".join(f"{_cell(row, key, title == 'gap'):>28}" for key in columns.values())
        )


def _cell(figures: dict[str, Any], key: str, signed: bool = False) -> str:
    low, high = (100 * each for each in figures["intervals"][key])
    if signed:
        return f"{100 * figures[key]:+.1f}  ({low:+.1f} to {high:+.1f})"
    return f"{figures[key]:.1%} ({low:.1f} to {high:.1f})"


def _notes(metrics: dict[str, Any]) -> list[str]:
    lines, clips = [], "segments" if metrics["segments"] else "clips"
    if metrics["fused"] and "gap" in metrics:
        lines.append(
            "The head alone compares the poolings. Fusion adds one SVM on whole-video motion to both."
        )
    if metrics["fused"] and not metrics["multi_label"]:
        lines.append(
            f"Mean by class, {metrics['pooling']} with fusion: {_cell(metrics, 'mean_class_accuracy')}"
        )
    if metrics.get("fitted_on_all"):
        lines.append(
            f"The saved model was then fitted on all {metrics['train_clips']:,} {clips}. "
            "It has no test of its own: these figures come from the held-out runs."
        )
    if metrics.get("shared_sources"):
        lines.append(
            f"The test {clips} share {counted(metrics['shared_sources'], 'source')} with training, so new "
            "sources may score lower. --folds keeps each source on one side."
        )
    if metrics["skipped"]:
        lines.append(f"Clips left out as unreadable: {metrics['skipped']}. metrics.json names them.")
    if suspects := metrics.get("suspects"):
        lines.append(f"\nLabels that look wrong, the most suspect first ({len(suspects)} in suspects.csv):")
        lines += [f"  {_place(each)}: {_doubt(each)}" for each in suspects[:_SUSPECTS_SHOWN]]
    return lines


def _place(suspect: dict[str, Any]) -> str:
    return suspect["path"] + (f", {suspect['start']:g} to {suspect['end']:g}" if "start" in suspect else "")


def _doubt(suspect: dict[str, Any]) -> str:
    if not suspect["label"]:
        return f"seems to show {suspect['looks_like']} too"
    if not suspect["looks_like"]:
        return f"seems not to show {suspect['label']}"
    return f"labelled {suspect['label']}, looks like {suspect['looks_like']}"
