"""Peak memory of `ocp trajectories` on 3,000 and on 30,000 frames, for each kind of output.

The frames are small, to keep this short; keeping their rows would still take several times the peak.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# Not ocp_mmaction: Linux counts a parent's peak memory as its child's too.
import cv2
import numpy as np

OCP = [Path(sys.executable).with_name("ocp"), "trajectories"]
LENGTHS = (3_000, 30_000)


def write_clip(path: Path, frames: int, width: int) -> None:
    """A textured square that circles over a still background."""
    height, side = width * 3 // 4, width // 3
    noise = np.random.default_rng(0).integers(0, 256, (2 * height, width, 3), np.uint8)
    background, texture = np.split(cv2.GaussianBlur(noise, (0, 0), 1.2), 2)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (width, height))
    for frame in range(frames):
        x = round(width / 3 + width / 6 * np.cos(frame * 12 / width))
        y = round(width / 5 + width / 6 * np.sin(frame * 12 / width))
        image = background.copy()
        image[y : y + side, x : x + side] = texture[:side, :side]
        writer.write(image)
    writer.release()


def peak_megabytes(*arguments: Path | str) -> float:
    with subprocess.Popen([*OCP, *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(message)
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=96, help="of the frames (default: 96)")
    parser.add_argument("--draw", action="store_true", help="draw the tracks too, which takes longer")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        work = Path(name)
        clips = [work / f"{frames}.avi" for frames in LENGTHS]
        for clip, frames in zip(clips, LENGTHS, strict=True):
            write_clip(clip, frames, arguments.width)
        peak_megabytes(clips[0], "-E", "20", "-o", work / "warm.txt")  # compiles, the first time
        drawing = ["--draw", work / "a.mp4"] if arguments.draw else []
        for output, options in (("a.txt", []), ("a.bin", []), ("a.npz", drawing)):
            short, long = (peak_megabytes(clip, "-o", work / output, *options) for clip in clips)
            print(
                f"{Path(output).suffix}{' with --draw' if options else ''}: {short:.0f}, then {long:.0f} MB "
                f"({long / short - 1:+.1%}), writing {(work / output).stat().st_size / 2**20:.0f} MB"
            )
            (work / output).unlink()


if __name__ == "__main__":
    main()
