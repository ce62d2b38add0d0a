"""From videos to features: each video is decoded once, for all streams, on all cores."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.motion import MotionCodebook, pack_trajectories
from ocp_mmaction.features.networks import FrozenNetwork, WindowBatcher
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.features.steps import StreamMaker, edges_of, open_streams
from ocp_mmaction.features.tracking import FrameTracker
from ocp_mmaction.parallel.batches import Allowance, run_batch
from ocp_mmaction.trajectories import Trajectories
from ocp_mmaction.video import read_frames


@dataclass(frozen=True, eq=False)
class ExtractionJob:
    """What is wanted of one video.

    Attributes:
        path: The video, or a folder of its frames.
        direct: Which of the settings' `direct_streams` to make.
        trajectories: Return the trajectories themselves.
        encoders: Encode the trajectories with each of these.
        tracked: The entries of its stored trajectories and frame times, which replace tracking.
        boxes: Its file of boxes around people, as `trajectories.boxes.find_box_file` finds it.
    """

    path: Path
    direct: tuple[str, ...] = ()
    trajectories: bool = False
    encoders: tuple[MotionCodebook, ...] = ()
    tracked: tuple[Path, Path] | None = None
    boxes: Path | None = None


@dataclass
class Extracted:
    """What came of a job.

    Attributes:
        streams: `times` (each working frame's, in seconds) and the steps' `edges`; the direct streams and
            `trajectories` if asked for.
        encoded: The `motion` and `global` streams from each of the job's encoders.
        error: Why the video cannot be used, if it cannot.
    """

    job: ExtractionJob
    streams: dict[str, np.ndarray] = field(default_factory=dict)
    encoded: list[dict[str, np.ndarray]] = field(default_factory=list)
    error: InputError | None = None


class _Decoded:
    """A job that has been through its video. Windows wait in the batchers, so networks may finish later."""

    def __init__(self, result: Extracted, maker: StreamMaker) -> None:
        self._result, self._maker = result, maker

    def is_complete(self) -> bool:
        return not self._maker.is_waiting

    def result(self) -> Extracted:
        try:
            self._result.streams |= self._maker.rows()
        except InputError as error:
            self._result.error = InputError(f"{self._result.job.path}: {error}")
        return self._result


def _decode(
    job: ExtractionJob, settings: FeatureSettings, batchers: Mapping[str, WindowBatcher], allowance: Allowance
) -> _Decoded:
    """Decode a video once, for all that is wanted of it, or not at all if its trajectories are enough."""
    motion, tracker = settings.motion, None
    if motion and (job.encoders or job.trajectories) and not job.tracked:
        tracker = FrameTracker(motion.tracks, job.boxes, allowance.threads)
    direct = open_streams(job.direct, batchers, settings.step)
    maker = StreamMaker(settings, direct, job.encoders, tracker)
    if motion and job.trajectories:
        maker.kept = [pack_trajectories(Trajectories.concatenate([], motion.tracks))]
    seen = []
    try:
        frames = read_frames(job.path, settings.video) if job.direct or not job.tracked else ()
        for frame in allowance.until_stopped(frames):
            maker.push(frame)
            seen.append(frame.time)
        maker.finish()
    finally:
        if tracker:
            tracker.close()
    if job.tracked:
        maker.encode(np.load(job.tracked[0], "r"))
    times = np.load(job.tracked[1]) if job.tracked else np.array(seen)
    streams = dict(times=times, edges=edges_of(times, settings))
    if maker.kept:
        streams["trajectories"] = np.concatenate(maker.kept)
    encoded = [accumulator.finish(len(times)) for accumulator in maker.accumulators]
    return _Decoded(Extracted(job, streams, encoded), maker)


def extract(
    jobs: Sequence[ExtractionJob],
    settings: FeatureSettings,
    networks: Mapping[str, FrozenNetwork] | None = None,
) -> Generator[Extracted, None, None]:
    """Carry out jobs and yield each as it completes. A bad video does not stop the others."""
    wanted = {name for job in jobs for name in job.direct}
    batchers = {name: WindowBatcher(each) for name, each in (networks or {}).items() if name in wanted}

    def work(job: ExtractionJob, allowance: Allowance) -> _Decoded:
        torch.set_num_threads(allowance.threads)
        return _decode(job, settings, batchers, allowance)

    decoded: list[_Decoded] = []
    own_threads = torch.get_num_threads()
    try:
        with closing(run_batch(work, jobs)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, InputError):
                    yield Extracted(job, error=outcome)
                else:
                    decoded.append(outcome)
                for video in [each for each in decoded if each.is_complete()]:
                    decoded.remove(video)
                    yield video.result()
    finally:
        torch.set_num_threads(own_threads)
    for batcher in batchers.values():
        batcher.flush()
    yield from (video.result() for video in decoded)
