"""Time and peak memory of `ocp prepare` on a set, on ten times the videos, and at ten times their length.

The videos are drawn and small, to keep this short. The encoder is fitted on the same number in every run.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

# Not ocp_mmaction: Linux counts a parent's peak memory as its child's too.
from trajectory_memory import write_clip

OCP = Path(sys.executable).with_name("ocp")
CONFIG = Path(__file__).parents[1] / "configs/ocp_demo.py"


def prepare(work: Path, overrides: list[str]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    places = [f"data.train={work / 'clips'}", "data.test=None", f"data.store={work / 'store'}"]
    command = [OCP, "prepare", CONFIG, "--cfg-options", *places, "data.motion.fit_videos=2", *overrides]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(message)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=6, help="in the usual set (default: 6)")
    parser.add_argument("--frames", type=int, default=180, help="in the usual video (default: 180)")
    parser.add_argument("--width", type=int, default=128, help="of the frames (default: 128)")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    usual = None
    for more, longer in ((1, 1), (10, 1), (1, 10)):
        videos, frames = more * options.videos, longer * options.frames
        with TemporaryDirectory() as name:
            work = Path(name)
            write_clip(work / "clip.avi", frames, options.width)
            content = (work / "clip.avi").read_bytes()
            for number in range(videos):
                path = work / "clips" / f"class{number % 2}" / f"clip{number}.avi"
                path.parent.mkdir(parents=True, exist_ok=True)
                # Copies would be prepared once, so each gets a chunk of its own that readers skip.
                path.write_bytes(content + b"JUNK" + (4).to_bytes(4, "little") + number.to_bytes(4))
            seconds, peak = prepare(work, options.cfg_options)
            idle, _ = prepare(work, options.cfg_options)
        usual = usual or (seconds - idle, peak)
        print(
            f"{videos} videos of {frames} frames: {seconds:.1f} s, and {idle:.1f} s with nothing to do; "
            f"work {(seconds - idle) / usual[0]:.1f}x; peak {peak:.0f} MB, {peak / usual[1]:.2f}x"
        )


if __name__ == "__main__":
    main()
