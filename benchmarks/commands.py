"""Whole commands with their defaults on one set, start-up included, beside another checkout of this package.

Run any video command once beforehand in each checkout, so that compiling and downloading are not timed.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

OCP = [sys.executable, "-c", "from ocp_mmaction.cli import main; main()"]


def cpu_seconds(checkout: Path, *words: object) -> float:
    before = os.times()
    done = subprocess.run([*OCP, *map(str, words)], cwd=checkout, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a folder with one folder a class")
    parser.add_argument("test", type=Path, help="another")
    parser.add_argument("--peer", type=Path, help="a checkout, which is timed on training alone")
    options = parser.parse_args()
    own, train, test = Path(__file__).parents[1], options.train.absolute(), options.test.absolute()
    with TemporaryDirectory() as name:
        ours, theirs = Path(name, "ours"), Path(name, "peer")

        def training(checkout: Path, out: Path, label: str) -> float:
            seconds = cpu_seconds(checkout, "train", train, "--test", test, "--out", out, "--overwrite")
            top1 = json.loads((out / "metrics.json").read_text())["top1"]
            print(f"{label}: {seconds:.1f} CPU-seconds, top-1 {top1:.1%}", flush=True)
            return seconds

        first = training(own, ours, "train")
        if options.peer:
            print(f"ratio: {first / training(options.peer, theirs, 'train, by the peer'):.2f}")
        training(own, ours, "train again, with the features stored")
        for command in ("test", "predict"):
            print(
                f"{command}: {cpu_seconds(own, command, ours / 'model.pth', test):.1f} CPU-seconds",
                flush=True,
            )


if __name__ == "__main__":
    main()
