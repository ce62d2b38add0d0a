"""CPU time and peak memory of every command, at a usual size and at ten times it.

    python benchmarks/scale.py [--only TEXT ...] [--work FOLDER]

Inputs are drawn and small, and the network is tiny, so what shows is this package's own work. Times include
start-up. `--only` chooses the rows that contain a text. `--work` keeps inputs and models for another run.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

# Not ocp_mmaction: Linux counts a parent's peak memory as its child's too.
import cv2
import numpy as np

ROOT = Path(__file__).parents[1]
OCP = [sys.executable, "-c", "from ocp_mmaction.cli import main; main()"]
NETWORK = "test_resnet.r160_in1k"
SAVE_NETWORK = f"""import sys, timm, torch
torch.manual_seed(0)
torch.save(timm.create_model("{NETWORK}", zero_init_last=False).state_dict(), sys.argv[1])"""
PREDICTOR = """import sys, pathlib, numpy, ocp_mmaction
predictor = ocp_mmaction.Predictor(sys.argv[1])
for path in pathlib.Path(sys.argv[2]).rglob("*.npy"):
    predictor(numpy.load(path))"""
CHANNELS, WIDTH, HEIGHT, FPS = 16, 96, 72, 25
NEW = 1  # the seed of clips that no model is trained on


def measure(*words: object) -> tuple[float, float]:
    """A command's CPU seconds and peak megabytes."""
    command, environment = list(map(str, words)), os.environ | dict(OMP_NUM_THREADS="1")
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(message)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def waves(label: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """A class is a wave in each channel, under enough noise that there is something to learn."""
    rate, phase = np.random.default_rng(label).uniform(0, 6, (2, CHANNELS))
    angles = np.linspace(0, 1, steps)[:, None] * rate + phase
    return (np.sin(angles) + 3 * rng.standard_normal(angles.shape)).astype(np.float32)


def write_features(
    folder: Path, clips: int = 2000, classes: int = 10, steps: int = 20, sources: int = 0, seed: int = 0
) -> None:
    """With `sources`, the clips are by so many people. Otherwise each is a source of its own."""
    rng = np.random.default_rng(seed)
    for number in range(clips):
        person = f"subject{number // classes % sources}_" if sources else ""
        path = folder / f"class{number % classes}" / f"{person}clip{number}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, waves(number % classes, rng.integers(steps * 3 // 4, steps * 5 // 4 + 1), rng))


def write_recordings(folder: Path, recordings: int = 10, events: int = 30, seed: int = 0) -> None:
    """Feature files of events of five classes between pauses, and their table, `events.csv`."""
    rng, rows = np.random.default_rng(seed), ["file,start_step,end_step,label"]
    folder.mkdir()
    for number in range(recordings):
        parts, start = [], 0
        for label in rng.integers(5, size=events):
            pause, steps = rng.integers(5, 15), rng.integers(15, 26)
            parts += [rng.standard_normal((pause, CHANNELS), np.float32), waves(label, steps, rng)]
            rows.append(f"take{number}.npy,{start + pause},{start + pause + steps},class{label}")
            start += pause + steps
        np.save(folder / f"take{number}.npy", np.concatenate(parts))
    (folder / "events.csv").write_text("\n".join(rows) + "\n")


def write_videos(folder: Path, clips: int = 40, frames: int = 40, seed: int = 0) -> None:
    """A textured square circles over a still background, clockwise in one class of two."""
    rng, side = np.random.default_rng(seed), WIDTH // 3
    for number in range(clips):
        path = folder / f"class{number % 2}" / f"clip{number}.avi"
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = rng.integers(0, 256, (2 * HEIGHT // 4, WIDTH // 4, 3), np.uint8)
        background, texture = np.split(cv2.resize(noise, (WIDTH, 2 * HEIGHT)), 2)
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (WIDTH, HEIGHT))
        for angle in rng.uniform(0, 6) + np.arange(frames) / (8 if number % 2 else -8):
            x, y = round(WIDTH * (2 + np.cos(angle)) / 6), round(WIDTH * (1.2 + np.sin(angle)) / 6)
            image = background.copy()
            image[y : y + side, x : x + side] = texture[:side, :side]
            writer.write(image)
        writer.release()


@dataclass(frozen=True)
class Bench:
    """Inputs and models, each made when a command first needs it."""

    work: Path

    @property
    def out(self) -> Path:
        """A new name for a command's output."""
        return self.work / "out" / uuid4().hex

    def drawn(self, write: Callable[..., None], **sizes: int) -> Path:
        folder = self.work / "-".join([write.__name__, *(f"{key}{size}" for key, size in sizes.items())])
        if not folder.exists():
            write(partial := self.out, **sizes)
            partial.rename(folder)
        return folder / "events.csv" if write is write_recordings else folder

    def network(self) -> list[str]:
        weights = self.work / "network.pth"
        if not weights.exists():
            measure(sys.executable, "-c", SAVE_NETWORK, weights)
        settings = dict(model=NETWORK, weights=weights, size=64)
        return [f"data.appearance.{key}={value}" for key, value in settings.items()]

    def train(self, write: Callable[..., None], out: Path | None = None, **sizes: int) -> list[object]:
        network = ["--cfg-options", *self.network()] if write is write_videos else []
        return [*OCP, "train", self.drawn(write, **sizes), "--out", out or self.out, *network]

    def model(self, write: Callable[..., None]) -> Path:
        """One that was trained at the usual size. That also compiles the kernels and exports the network."""
        path = self.work / f"model-{write.__name__}" / "model.pth"
        if not path.exists():
            measure(*self.train(write, path.parent))
        return path

    def use(self, command: str, write: Callable[..., None], *options: object, **sizes: int) -> list[object]:
        clips = self.drawn(write, **sizes, seed=NEW)
        clips = clips.parent if command == "predict" and clips.is_file() else clips
        return [*OCP, command, self.model(write), clips, *options]

    def timeline(self, write: Callable[..., None], **sizes: int) -> list[object]:
        options = ["--timeline", "--explain", "--out", self.out, "--csv", self.out.with_suffix(".csv")]
        return self.use("predict", write, *options, **sizes)

    def prepare(self, **sizes: int) -> list[object]:
        places = [f"data.train={self.drawn(write_videos, **sizes)}", f"data.store={self.out}"]
        return [*OCP, "prepare", "configs/_base_/fast.py", "--cfg-options", *places, *self.network()]

    def filters(self, clips: int) -> list[object]:
        return self.use("filters", write_videos, "--out", self.out.with_suffix(".png"), clips=clips)

    def track(self, **sizes: int) -> list[object]:
        return [*OCP, "trajectories", self.drawn(write_videos, **sizes), "-o", self.out, "--format", "npz"]

    def mim(self, clips: int) -> list[object]:
        config = self.model(write_features).with_name("config.py")
        sides = [f"data.train={self.drawn(write_features, clips=clips)}", "data.test=None"]
        options = ["--work-dir", self.out, "--cfg-options", *sides]
        return [sys.executable, "-m", "mim", "train", "mmaction2", config, "--gpus", 0, *options]

    def test_script(self, clips: int) -> list[object]:
        model, test = self.model(write_features), self.drawn(write_features, clips=clips, seed=NEW)
        options = ["--work-dir", self.out, "--cfg-options", f"data.test={test}"]
        return [sys.executable, "tools/test.py", model.with_name("config.py"), model, *options]

    def predictor(self, clips: int) -> list[object]:
        arrays = self.drawn(write_features, clips=clips, seed=NEW)
        return [sys.executable, "-c", PREDICTOR, self.model(write_features), arrays]


def rows(bench: Bench) -> list[tuple[str, int, str, Callable[[int], list[object]]]]:
    """Each command, its usual size, what that counts, and its words at a size."""
    features, recordings, videos = write_features, write_recordings, write_videos
    train, use, timeline = bench.train, bench.use, bench.timeline
    return [
        ("`ocp train`", 40, "videos", lambda n: train(videos, clips=n)),
        ("`ocp train`", 2000, "feature files", lambda n: train(features, clips=n)),
        ("`ocp train`", 20, "steps a file, in 500", lambda n: train(features, clips=500, steps=n)),
        ("`ocp train`", 10, "classes, in 2,000 files", lambda n: train(features, classes=n)),
        ("`ocp train`", 5, "sources, in 500 files", lambda n: train(features, clips=500, sources=n)),
        ("`ocp train`", 10, "recordings of 30 segments", lambda n: train(recordings, recordings=n)),
        ("`ocp train`", 30, "segments each, in 10", lambda n: train(recordings, events=n)),
        ("`ocp test`", 40, "videos", lambda n: use("test", videos, clips=n)),
        ("`ocp test`", 2000, "feature files", lambda n: use("test", features, clips=n)),
        ("`ocp test`", 300, "segments each, in 10", lambda n: use("test", recordings, events=n)),
        ("`ocp predict`", 40, "videos", lambda n: use("predict", videos, clips=n)),
        ("`ocp predict`", 2000, "feature files", lambda n: use("predict", features, clips=n)),
        ("`ocp predict --timeline`", 1500, "frames", lambda n: timeline(videos, clips=1, frames=n)),
        ("`ocp predict --timeline`", 1000, "events", lambda n: timeline(recordings, recordings=1, events=n)),
        ("`ocp filters`", 40, "videos", bench.filters),
        ("`ocp prepare`", 40, "videos", lambda n: bench.prepare(clips=n)),
        ("`ocp prepare`", 300, "frames each, in 4", lambda n: bench.prepare(clips=4, frames=n)),
        ("`ocp trajectories`", 40, "videos", lambda n: bench.track(clips=n)),
        ("`ocp trajectories`", 1500, "frames", lambda n: bench.track(clips=1, frames=n)),
        ("`mim train`", 200, "feature files", bench.mim),
        ("`tools/test.py`", 2000, "feature files", bench.test_script),
        ("`Predictor`", 500, "arrays, one a call", bench.predictor),
    ]


@contextmanager
def bench_in(work: Path | None) -> Iterator[Bench]:
    with TemporaryDirectory() as scratch:
        bench = Bench((work or Path(scratch)).absolute())
        bench.out.parent.mkdir(parents=True, exist_ok=True)
        yield bench
        shutil.rmtree(bench.out.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT")
    parser.add_argument("--work", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    with bench_in(options.work) as bench:
        for write in (write_videos, write_features):
            bench.model(write)
        print(
            "| Command | Usual size | CPU seconds | At ten times | Ratio | Peak MB | At ten times | Ratio |"
        )
        print("|---|---|---:|---:|---:|---:|---:|---:|")
        for command, size, unit, words in rows(bench):
            title = f"| {command} | {size:,} {unit} |"
            if any(text in title for text in options.only):
                (time, peak), (more_time, more_peak) = (measure(*words(n)) for n in (size, 10 * size))
                print(
                    f"{title} {time:.1f} | {more_time:.1f} | {more_time / time:.1f} "
                    f"| {peak:,.0f} | {more_peak:,.0f} | {more_peak / peak:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
