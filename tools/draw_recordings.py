"""Draws recordings in which tiles slide, drop and spin, to try timelines on.

    python tools/draw_recordings.py FOLDER

It writes six recordings with their table, events.csv, and one more that is in no table, new.mp4.
"""

import csv
from itertools import groupby
from pathlib import Path

import numpy as np
import typer

from ocp_mmaction.video import write_video
from ocp_mmaction.workflows.demo_videos import draw_labelled

FPS, PAUSE = 25, 12
NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday")


def draw(path: Path, rng: np.random.Generator) -> list[tuple[str, float, float, str]]:
    """Write one recording, and return its rows."""
    order = rng.permutation(["slide", "drop", "spin"] * 3).tolist()
    labels, images = zip(*draw_labelled(order, rng, PAUSE), strict=True)
    write_video(path, images, FPS)
    runs = [(label, list(frames)) for label, frames in groupby(range(len(labels)), labels.__getitem__)]
    return [(path.name, frames[0] / FPS, (frames[-1] + 1) / FPS, label) for label, frames in runs if label]


def main(folder: Path) -> None:
    """Draw into a folder, which must be new."""
    if folder.exists():
        raise SystemExit(f"{folder} exists. Name a new folder.")
    rng = np.random.default_rng(0)
    rows = [row for name in NAMES for row in draw(folder / f"{name}.mp4", rng)]
    with (folder / "events.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("video", "start", "end", "label"), *rows])
    draw(folder / "new.mp4", rng)


if __name__ == "__main__":
    typer.run(main)
