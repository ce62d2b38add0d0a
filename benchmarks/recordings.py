"""What the figures of docs/recordings.md need besides `ocp train` and `ocp test`.

    python benchmarks/recordings.py join data/jhmdb joined
    python benchmarks/recordings.py stream MODEL TABLE [--store STORE]

`join` writes an official split's lists, train.csv and test.csv, and its test clips end to end in a random
order, as videos with the table joined.csv. `stream` pushes a table's test recordings through a model one step
at a time, and scores that beside the whole file, other lags of the decoder, and `ocp predict`, which also
takes the label from unfamiliar stretches.
"""

import csv
import math
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from ocp_mmaction.datasets.annotations import read_split, write_list
from ocp_mmaction.datasets.recordings import Recording, recordings_of
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import prepare_testing
from ocp_mmaction.engine.survey import survey_test_set
from ocp_mmaction.engine.timelines import true_timeline
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.segmenting import Runs, Segmenter, Settled
from ocp_mmaction.segmenting.scoring import ratios
from ocp_mmaction.video import read_frames, write_video

FPS, CLIPS_A_RECORDING = 30, 20
FIGURES = ("frame_accuracy", "edit", "f1_50")

app = typer.Typer(help=__doc__)


@app.command()
def join(root: Path, out: Path, split: int = 1, seed: int = 0) -> None:
    """Join the test clips of a set in HMDB51's layout, which are all of one size."""
    train, test = read_split("hmdb51", root / "videos", root / "annotations", split)
    out.mkdir(parents=True, exist_ok=True)
    write_list(out / "train.csv", train)
    write_list(out / "test.csv", test)
    rows: list[tuple[object, ...]] = [("video", "start", "end", "label")]
    order = np.random.default_rng(seed).permutation(len(test.clips))
    for number, part in enumerate(np.array_split(order, math.ceil(len(order) / CLIPS_A_RECORDING))):
        name, images = f"recording{number + 1:02}.mp4", []
        for clip in (test.clips[row] for row in part):
            start = len(images)
            images += [frame.image for frame in read_frames(clip.path)]
            rows.append((name, f"{start / FPS:.4f}", f"{len(images) / FPS:.4f}", test.classes[clip.label]))
        write_video(out / name, images, FPS)
    with (out / "joined.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


@app.command()
def stream(checkpoint: Path, table: Path, store: Path | None = None) -> None:
    """Score a model's timelines as a file and as a stream."""
    model = FeatureRecognizer.from_checkpoint(checkpoint)
    trained, segmenter = model.description, model.segmenter
    assert segmenter
    if trained.encoder:
        trained = replace(trained, encoder=trained.encoder.making(list(trained.streams)))
    with tempfile.TemporaryDirectory() as scratch:
        block = DataBlock.from_dict(dict(test=str(table), store=str(store or scratch)))
        recordings = recordings_of(prepare_testing(*survey_test_set(block, trained), False, trained).test)
        step = np.median(np.diff(recordings[0].edges))
        print(f"{'':<24}{'delay':>8}{''.join(f'{name:>16}' for name in FIGURES)}{'CPU-ms a step':>16}")
        longest, half = max(len(each.edges) for each in recordings), segmenter.settings.lag // 2
        rows = [
            ("the file", whole, segmenter),
            ("a step at a time", step_by_step, segmenter),
            ("half the lag", whole, with_lag(segmenter, half)),
            ("decoded at the end", whole, with_lag(segmenter, longest)),
        ]
        for title, label, variant in rows:
            start = time.process_time()
            scores = [ratios(true_timeline(each), label(variant, each)) for each in recordings]
            cost = 1000 * (time.process_time() - start) / sum(len(each.edges) - 1 for each in recordings)
            sums = [np.sum([each[name] for each in scores], axis=0) for name in FIGURES]
            figures = "".join(f"{100 * top / bottom:16.1f}" for top, bottom in sums)
            print(f"{title:<24}{variant.delay * step:8.1f}{figures}{cost:16.2f}", flush=True)


def with_lag(segmenter: Segmenter, lag: int) -> Segmenter:
    return replace(segmenter, settings=segmenter.settings._replace(lag=lag))


def whole(segmenter: Segmenter, recording: Recording) -> Runs:
    return segmenter.label(recording.features(), recording.edges).runs


def step_by_step(segmenter: Segmenter, recording: Recording) -> Runs:
    features, edges, live = recording.features(), recording.edges, segmenter.live()
    parts = [live.push(features[step : step + 1], edges[step : step + 2]) for step in range(len(features))]
    return Settled.joined([*parts, live.finish()]).runs


if __name__ == "__main__":
    app()
