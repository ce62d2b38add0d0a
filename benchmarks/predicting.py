"""What `ocp predict` costs: one clip from a cold start, and a stream.

    python benchmarks/predicting.py clip MODEL CLIP [--peer FOLDER --peer-model MODEL] [--runs 5]
    python benchmarks/predicting.py stream MODEL VIDEO [--minutes 1]

`clip` times the whole command, in turn with that of another checkout of this package. `stream` plays a video
in a loop, at 30 frames a second, through ffmpeg and `ocp predict -`, as fast as that reads. ffmpeg's own time
is not counted, nor the first tenth of the stream, in which the command starts.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import typer

FPS, WIDTH, HEIGHT, PARTS = 30, 320, 240, 10
OCP = [sys.executable, "-c", "from ocp_mmaction.cli import main; main()", "predict"]

app = typer.Typer(help=__doc__)


@app.command()
def clip(
    model: Path, clip: Path, peer: Path | None = None, peer_model: Path | None = None, runs: int = 5
) -> None:
    """Median seconds of the command, after one run that fills the caches."""
    sides = {"ours": (Path(__file__).parents[1], model)}
    if peer:
        sides["peer"] = (peer, peer_model or model)
    times = np.array([[timed(*side, clip) for side in sides.values()] for _ in range(runs + 1)])
    medians = np.median(times[1:], axis=0)
    for name, (cpu, wall) in zip(sides, medians, strict=True):
        print(f"{name}: {cpu:.2f} CPU-seconds, {wall:.2f} by the clock")
    if peer:
        print("ratio: {:.2f} in CPU time, {:.2f} by the clock".format(*medians[0] / medians[1]))


def timed(checkout: Path, model: Path, clip: Path) -> tuple[float, float]:
    """One command's CPU seconds, and seconds by the clock."""
    command, before = [*OCP, model.absolute(), clip.absolute()], os.times()
    subprocess.run(command, cwd=checkout, check=True, capture_output=True)
    _, _, user, system, elapsed = np.subtract(os.times(), before)
    return user + system, elapsed


@app.command()
def stream(model: Path, video: Path, minutes: float = 1) -> None:
    """CPU time and memory after each tenth of the stream."""
    source = ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", video, "-an", "-r", str(FPS)]
    source += ["-s", f"{WIDTH}x{HEIGHT}", "-pix_fmt", "yuv420p", "-f", "yuv4mpegpipe", "-"]
    seconds = 60 * minutes / PARTS
    with (
        subprocess.Popen(source, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ffmpeg,
        psutil.Popen([*OCP, model, "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as ocp,
    ):
        assert ffmpeg.stdout
        marks = []
        for part in range(1, PARTS + 1):
            for _ in range(round(seconds * FPS)):
                ocp.stdin.write(ffmpeg.stdout.read(WIDTH * HEIGHT * 3 // 2))
            marks.append((sum(ocp.cpu_times()[:2]), time.monotonic()))
            print(f"{part * seconds / 60:6.1f} minutes: {ocp.memory_info().rss / 2**20:.0f} MB", flush=True)
        ocp.kill()
        ffmpeg.kill()
    cpu, wall = np.subtract(marks[-1], marks[0]) / (seconds * (PARTS - 1))
    print(f"A second of video takes {cpu:.2f} CPU-seconds, and {wall:.2f} by the clock")


if __name__ == "__main__":
    app()
