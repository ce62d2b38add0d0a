"""Accuracy against what a clip's features cost, for the recipes and the plain probes of their networks."""

import csv
import time
from pathlib import Path
from statistics import mean

import torch
from matplotlib.figure import Figure

from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.features import VideoEncoder
from ocp_mmaction.features.extraction import ExtractionJob, extract
from ocp_mmaction.features.motion import MotionCodebook, unpack_trajectories
from ocp_mmaction.features.networks import FrozenNetwork

from .report import put_in_page, read_runs
from .runs import config_of
from .tables import COSTED, TABLES, Setting

_CLIPS = 16  # spread over the test list, and so over the classes


def seconds_a_clip(row: Setting, column: Setting, overrides: list[str]) -> float:
    """CPU seconds from a video to all its features, once the networks have started."""
    block = DataBlock.of_config(config_of(row, column, overrides))
    settings, test = block.features, block.read_sides().test
    assert test
    clips = test.clips[:: len(test.clips) // _CLIPS][:_CLIPS]
    codebook = None
    if motion := settings.motion:  # any of the right size costs the same to use
        jobs = [ExtractionJob(clip.path, trajectories=True) for clip in clips]
        tracked = [
            (unpack_trajectories(done.streams["trajectories"], motion.tracks), len(done.streams["times"]))
            for done in extract(jobs, settings)
        ]
        readers = [lambda each=each: each for each in tracked]
        codebook = MotionCodebook.fit(readers, range(len(clips)), motion, settings.step)
    networks = {name: FrozenNetwork(each, device="cpu") for name, each in settings.all_networks.items()}
    encoder, paths = VideoEncoder(settings, networks, codebook), [clip.path for clip in clips]
    list(encoder.encode(paths[:2]))
    start = time.process_time()
    list(encoder.encode(paths))
    return (time.process_time() - start) / len(paths)


def write_costs(docs: Path, overrides: list[str]) -> str:
    """Time each row of `COSTED`, and write its table and figure. The accuracies come from the CSV files."""
    torch.set_num_threads(1)
    points = {}
    for label, (name, row, column) in COSTED.items():
        runs = [run for run in read_runs(docs, name) if (run["row"], run["column"]) == (row, column)]
        seconds = seconds_a_clip(TABLES[name].rows[row], TABLES[name].columns[column], overrides)
        points[label] = seconds, 100 * mean(float(run["top1"]) for run in runs)
    with (docs / "results" / "costs.csv").open("w", newline="") as file:
        rows = [(label, f"{seconds:.3f}", f"{top1:.2f}") for label, (seconds, top1) in points.items()]
        csv.writer(file, lineterminator="\n").writerows([("row", "cpu_seconds_a_clip", "top1"), *rows])
    draw_costs(points, docs / "results" / "costs.png")
    lines = [f"| {label} | {top1:.1f} | {seconds:.2f} |\n" for label, (seconds, top1) in points.items()]
    return put_in_page(
        "costs", "".join(["| | top-1 | CPU-seconds a clip |\n| --- | ---: | ---: |\n", *lines]), docs
    )


def draw_costs(points: dict[str, tuple[float, float]], path: Path) -> None:
    """A dot for each recipe, and a cross for each probe."""
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for label, point in points.items():
        style = (
            dict(marker="x", color="grey") if label.endswith("probe") else dict(marker="o", color="tab:blue")
        )
        axes.plot(*point, **style)  # type: ignore[arg-type]
        axes.annotate(label, point, xytext=(6, -3), textcoords="offset points")
    axes.set(xscale="log", xlabel="CPU-seconds a clip", ylabel="Top-1 on J-HMDB, %")
    axes.set_xticks(ticks := [0.2, 0.5, 1, 2, 5, 10], [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
