"""`ocp train TRAIN --test TEST` on sets of feature sequences, beside its ablations and aeon's MiniRocket.

    python benchmarks/sequences.py SET... [--rows default MiniRocket] [--seeds 3]

A set is a folder with `train/<class>/*.npy` and `test/<class>/*.npy`, each file `(time, channels)`.
MiniRocket needs `pip install --no-deps aeon deprecated`. It reads the clips resampled to the
training clips' median length, and its ridge is chosen by leaving one training clip out.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

# Each row's changes to `model.cls_head.learning`.
ROWS = {
    "default": [],
    "mixes learn": ["filters=False"],
    "filters learn": ["mixes=False"],
    "classifiers alone": ["mixes=False", "filters=False"],
    "no networks": ["networks=0"],
    "no branches": ["networks=0", "bank=False"],
}
ROCKETS = {"MiniRocket": False, "MiniRocket, scaled": True}  # whether each channel is standardised


def ocp_train(folder: Path, changes: list[str], seed: int) -> tuple[float, float]:
    """Top-1 and the whole command's CPU seconds."""
    options = [word for change in changes for word in ("--cfg-options", f"model.cls_head.learning.{change}")]
    with tempfile.TemporaryDirectory() as out:
        command = [
            Path(sys.executable).with_name("ocp"),
            "train",
            folder / "train",
            "--test",
            folder / "test",
        ]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [*command, "--out", out, "--seed", str(seed), *options], check=True, capture_output=True
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return json.loads(Path(out, "metrics.json").read_text())["top1"], seconds


def mini_rocket(folder: Path, standardise: bool, seed: int) -> tuple[float, float]:
    """Top-1, and the CPU seconds of fitting and testing, which on a first run include compiling."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    sides = [sorted((folder / side).glob("*/*.npy")) for side in ("train", "test")]
    clips = [[np.load(path).astype(np.float32) for path in paths] for paths in sides]
    labels = [np.array([path.parent.name for path in paths]) for paths in sides]
    frames = np.concatenate(clips[0])
    centre, spread = frames.mean(axis=0), np.where(frames.std(axis=0) > 0, frames.std(axis=0), 1)
    times = np.linspace(0, 1, max(9, int(np.median([len(clip) for clip in clips[0]]))))

    def resampled(clip: np.ndarray) -> np.ndarray:
        return make_interp_spline(
            np.linspace(0, 1, len(clip)), (clip - centre) / spread if standardise else clip, k=1
        )(times).T

    train, test = (np.array([resampled(clip) for clip in side], np.float32) for side in clips)
    start = time.process_time()
    top1 = MiniRocketClassifier(random_state=seed).fit(train, labels[0]).score(test, labels[1])
    return top1, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--rows", nargs="+", choices=[*ROWS, *ROCKETS], default=["default", *ROCKETS])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for row in options.rows:
        means = []
        for folder in options.sets:
            runs = [
                ocp_train(folder, ROWS[row], seed) if row in ROWS else mini_rocket(folder, ROCKETS[row], seed)
                for seed in range(options.seeds)
            ]
            top1, seconds = np.array(runs).T
            means.append(100 * top1.mean())
            each = " ".join(f"{100 * value:.1f}" for value in top1)
            print(
                f"{row:20}{folder.name:12}{means[-1]:6.1f}  ({each}){np.median(seconds):7.1f} s", flush=True
            )
        print(f"{row:20}{'mean':12}{np.mean(means):6.1f}", flush=True)


if __name__ == "__main__":
    main()
