"""`ocp prepare` on one core against two, and against the sum of its stages, each run alone on one core.

Linux only, for taskset. Start-up is a far larger share of this short job than of a real one, so the
ratios are printed with it and without.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ocp_mmaction.digests import digest_file
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.features.motion import MotionAccumulator, MotionCodebook, pack_trajectories
from ocp_mmaction.features.networks import FrozenNetwork, SlidingWindow, WindowBatcher
from ocp_mmaction.features.selection import choose_fit_videos
from ocp_mmaction.trajectories import Trajectories, track
from ocp_mmaction.video import find_videos, read_frames
from ocp_mmaction.workflows.configs import CONFIGS, load_config

OCP = Path(sys.executable).with_name("ocp")


def link_clips(source: Path, target: Path, count: int) -> None:
    """Clips in turn from the first two classes."""
    classes = [find_videos(folder) for folder in sorted(source.glob("*/"))[:2]]
    for video in [each for each in chain.from_iterable(zip_longest(*classes)) if each][:count]:
        (target / video.parent.name).mkdir(parents=True, exist_ok=True)
        (target / video.parent.name / video.name).symlink_to(video.resolve())


def time_stages(block: DataBlock) -> tuple[dict[str, float], int]:
    """Seconds in each stage, with its input ready in memory and nothing written, and the frame count."""
    settings, motion, clips = block.features, block.features.motion, block.read_sides().train.clips
    assert settings.appearance and motion
    seconds = dict.fromkeys(("decoding", "appearance", "tracking", "fitting", "encoding"), 0.0)

    def timed(stage: str, work: Callable, *arguments: object) -> Any:
        start = time.perf_counter()
        result = work(*arguments)
        seconds[stage] += time.perf_counter() - start
        return result

    def follow(images: list[np.ndarray]) -> Trajectories:
        return Trajectories.concatenate(list(track(images, motion.tracks)), motion.tracks)

    def encode(trajectories: Trajectories, frames: int) -> None:
        stream = MotionAccumulator(encoder, motion.tracks, settings.step)
        stream.push(pack_trajectories(trajectories))
        stream.finish(frames)

    batcher, tracked = WindowBatcher(FrozenNetwork(settings.appearance)), {}
    for clip in clips:
        images = [frame.image for frame in timed("decoding", list, read_frames(clip.path, settings.video))]
        window = SlidingWindow(batcher)
        timed("appearance", list, map(window.push, images[:: settings.step]))
        timed("appearance", window.finish)
        tracked[clip.path] = timed("tracking", follow, images), len(images)
    timed("appearance", batcher.flush)
    chosen = choose_fit_videos(clips, {p: digest_file(p) for p in tracked}, motion.fit_videos, motion.seed)
    readers = [partial(tracked.get, clip.path) for clip in chosen]
    encoder = timed("fitting", MotionCodebook.fit, readers, [c.label for c in chosen], motion, settings.step)
    for each in tracked.values():
        timed("encoding", encode, *each)
    return seconds, sum(frames for _, frames in tracked.values())


def time_command(cores: list[int], *words: object) -> float:
    start = time.perf_counter()
    command = ["taskset", "-c", ",".join(map(str, cores)), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a folder with one folder a class, such as UCF101's")
    parser.add_argument("--clips", type=int, default=12)
    parser.add_argument("--recipe", default="fast", choices=("fast", "paper", "best"))
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("This needs two cores.")
    with TemporaryDirectory() as name:
        work, config = Path(name), CONFIGS / "_base_" / f"{options.recipe}.py"
        link_clips(options.videos, work / "clips", options.clips)
        # As on all of UCF101, one clip in 13 is fitted on, though at least one a class.
        overrides = [f"data.train={work / 'clips'}", f"data.motion.fit_videos={max(2, options.clips // 13)}"]
        overrides += options.cfg_options
        block = DataBlock.from_dict(load_config(config, overrides).data)

        os.sched_setaffinity(0, cores[:1])
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
        with threadpool_limits(1):
            stages, frames = time_stages(block)

        def prepare(count: int, store: str) -> float:
            words = [OCP, "prepare", config, "--cfg-options", *overrides, f"data.store={work / store}"]
            return time_command(cores[:count], *words)

        one, two = prepare(1, "one"), prepare(2, "two")
        start_one, start_two = prepare(1, "one"), prepare(2, "two")  # on full stores
    total = sum(stages.values())
    print(f"{frames} frames. Stages: " + ", ".join(f"{stage} {s:.1f} s" for stage, s in stages.items()))
    print(f"Start-up, as a run with nothing to do: {start_one:.1f} s on one core, {start_two:.1f} s on two")
    for title, first, second in (("with", one, two), ("without", one - start_one, two - start_two)):
        print(
            f"{title:>7} start-up: {first:.1f} s on one core, {second:.1f} s on two ({frames / second:.0f} "
            f"frames/s), {first / second:.2f}x (target 1.8x)"
        )
    print(f"One core against start-up plus the stages: {one / (start_one + total) - 1:+.0%} (target +15%)")


if __name__ == "__main__":
    main()
