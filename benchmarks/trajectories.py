"""`ocp trajectories` against DenseTrackStab, both through their command lines: speed, then agreement.

Build DenseTrackStab yourself, outside this project. Times are CPU seconds of the whole process on one
thread, start-up included. Exits 1 if the two programs disagree on a clip given to --agree-on.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import joblib
from trajectory_agreement import compare

from ocp_mmaction.trajectories import TrackSettings, read_trajectories
from ocp_mmaction.video import VideoSettings, find_videos, read_frames, write_video

OCP = [Path(sys.executable).with_name("ocp"), "trajectories"]
ONE_THREAD = {"OPENCV_FOR_THREADS_NUM": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
NATIVE = VideoSettings(short_side=None, max_fps=None)
FLAGS = {
    "": TrackSettings(),
    "-H": TrackSettings(),
    "-S 3 -E 40 -L 10 -W 4 -t 2 -A 3": TrackSettings(length=10, stride=4, temporal_cells=2, levels=3),
    "-E 44 -L 17 -N 25 -s 3": TrackSettings(length=17, patch=25, spatial_cells=3),
    # With -I above 1, DenseTrackStab seeds only its first frame, so later tracks have nothing to match.
    "-E 16 -I 2": TrackSettings(reseed=2),
}
Versions = dict[str, dict[str, str]]  # each version's name, and the environment variables that select it


@dataclass(frozen=True)
class Seconds:
    cpu: float
    wall: float


def run(command: list, output: Path | str = os.devnull, **variables: str) -> Seconds:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with Path(output).open("wb") as file:
        done = subprocess.run(
            command, stdout=file, stderr=subprocess.PIPE, env=os.environ | ONE_THREAD | variables
        )
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr.decode()}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Seconds(cpu, time.perf_counter() - started)


def count_frames(video: Path, most: int | None = None) -> int:
    return sum(1 for _ in islice(read_frames(video, NATIVE), most))


def race(
    title: str, videos: list[Path], originals: dict[str, Path], versions: Versions, most: int, work: Path
) -> None:
    frames = sum(count_frames(video, most or None) for video in videos)
    limit = ["-E", str(most - 1)] if most else []
    print(f"\n{title}, {frames} frames. Frames per CPU-second:")
    for kind, original in originals.items():
        theirs = sum(run([original, v, *limit], work / f"{v.stem}.{kind}").cpu for v in videos)
        options = [*limit, "-j", "1", "--format", kind]
        for version, variables in versions.items():
            ours = {"one call": run([*OCP, *videos, *options, "-o", work / version], **variables).cpu}
            if len(videos) > 1:
                calls = (run([*OCP, v, *options], work / "single", **variables) for v in videos)
                ours["a call a clip"] = sum(call.cpu for call in calls)
            for how, cpu in ours.items():
                rates = f"{frames / cpu:.1f} against {frames / theirs:.1f}"
                print(f"  {version}, {kind}, {how}: {rates}, {theirs / cpu:.1f}x")
    for video in videos:
        rows = [read_trajectories(folder / f"{video.stem}.{kind}") for folder in (work, work / "ours")]
        print(f"  {video.stem}: {compare(*rows) if all(rows) else [len(part) for part in rows]}")


def write_boxes(video: Path, path: Path) -> None:
    """Two boxes that drift over the middle of the picture, and none on every tenth frame."""
    lines = []
    for frame in read_frames(video, NATIVE):
        height, width = frame.image.shape[:2]
        lefts = [] if frame.index % 10 == 9 else [width * (at + frame.index % 50 / 500) for at in (0.2, 0.55)]
        boxes = "".join(f" {x:.1f} {0.35 * height} {x + 0.2 * width:.1f} {0.9 * height} 1.0" for x in lefts)
        lines.append(f"{frame.index}{boxes}\n")
    path.write_text("".join(lines))


def agrees(video: Path, original: Path, work: Path) -> bool:
    write_boxes(video, work / "people.bb")
    print(f"\n{video.name}:")
    verdicts = []
    for flags, settings in FLAGS.items():
        arguments = [video, *flags.split(), *([work / "people.bb"] if flags == "-H" else [])]
        run([original, *arguments], work / "theirs.txt")
        run([*OCP, *arguments], work / "ours.txt")
        result = compare(*(read_trajectories(work / name, settings) for name in ("theirs.txt", "ours.txt")))
        print(f"  {flags or 'defaults'}: {result}")
        verdicts.append(result.holds)
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original", type=Path, help="the DenseTrackStab program")
    parser.add_argument("videos", type=Path, help="a folder of UCF101 clips, of which ten are drawn")
    parser.add_argument("--binary-original", type=Path, help="a build that writes float32 instead of text")
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release, to time as well")
    parser.add_argument("--large", type=Path, help="a 640x480 clip (default: an eleventh clip, enlarged)")
    parser.add_argument(
        "--agree-on", type=Path, nargs="*", default=[], help="clips to try boxes and flags on"
    )
    parser.add_argument("--frames", type=int, default=80, help="of each clip; 0 for all (default: 80)")
    arguments = parser.parse_args()
    originals = {"txt": arguments.original.resolve()}
    if arguments.binary_original:
        originals["bin"] = arguments.binary_original.resolve()
    versions: Versions = {"ours": {}}
    if arguments.earlier:
        versions["earlier"] = {"PYTHONPATH": str(arguments.earlier.resolve())}
    # The kernels were tuned on clips of group 1.
    unseen = [video for video in find_videos(arguments.videos) if "_g01_" not in video.name]
    *clips, spare = random.Random(0).sample(unseen, 11)
    with TemporaryDirectory() as name:
        work = Path(name)
        large = arguments.large or work / f"{spare.stem}_enlarged.avi"
        if not arguments.large:
            write_video(large, (cv2.resize(f.image, (640, 480)) for f in read_frames(spare, NATIVE)), 25)
        for version, variables in versions.items():
            run([*OCP, clips[0], "-E", "20"], **variables)  # compiles, the first time
            start_up = run([*OCP, clips[0], "-E", "1"], **variables)
            print(f"Start-up, {version}: {start_up.cpu:.2f} CPU seconds a call")
        race("Ten UCF101 clips", clips, originals, versions, arguments.frames, work)
        race("One 640x480 clip", [large], originals, versions, arguments.frames, work)
        cores = joblib.cpu_count()
        one, every = (run([*OCP, large, "--format", "bin", "-j", str(n)]).wall for n in (1, cores))
        print(f"  whole, by the clock: {one:.1f} s on one core, {every:.1f} s on {cores}, {one / every:.2f}x")
        verdicts = [agrees(video, originals["txt"], work) for video in arguments.agree_on]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
