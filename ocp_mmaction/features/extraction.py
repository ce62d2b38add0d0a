"""From videos to features: each video is decoded once, for both streams, on all cores."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.appearance import AppearanceModel, FrameBatcher
from ocp_mmaction.features.motion import MotionAccumulator, MotionCodebook, pack_trajectories
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.parallel.batches import Allowance, run_batch
from ocp_mmaction.trajectories import Trajectories, track
from ocp_mmaction.trajectories.boxes import BoxFile
from ocp_mmaction.video import Frame, read_frames


@dataclass(frozen=True, eq=False)
class ExtractionJob:
    """What is wanted of one video.

    Attributes:
        path: The video, or a folder of its frames.
        appearance: Run the image network.
        trajectories: Return the trajectories themselves.
        encoders: Encode the trajectories with each of these.
        tracked: The entries of its stored trajectories and frame times, which replace tracking.
        boxes: Its file of boxes around people, as `trajectories.boxes.find_box_file` finds it.
    """

    path: Path
    appearance: bool = False
    trajectories: bool = False
    encoders: tuple[MotionCodebook, ...] = ()
    tracked: tuple[Path, Path] | None = None
    boxes: Path | None = None


@dataclass
class Extracted:
    """What came of a job.

    Attributes:
        streams: `times` (each working frame's, in seconds); `appearance` and `trajectories` if asked for.
        encoded: The `motion` and `global` streams from each of the job's encoders.
        error: Why the video cannot be used, if it cannot.
    """

    job: ExtractionJob
    streams: dict[str, np.ndarray] = field(default_factory=dict)
    encoded: list[dict[str, np.ndarray]] = field(default_factory=list)
    error: InputError | None = None


class _Worker:
    """Carries out one job on one thread. Frames wait in the batcher, so appearance may finish later."""

    def __init__(
        self,
        job: ExtractionJob,
        settings: FeatureSettings,
        batcher: FrameBatcher | None,
        allowance: Allowance,
    ) -> None:
        self.result = Extracted(job)
        self._job, self._settings, self._allowance = job, settings, allowance
        self._batcher = batcher if job.appearance else None
        self._times: list[float] = []
        self._appearance: deque[Future] = deque()
        self._rows: list[np.ndarray] = []

    def is_complete(self) -> bool:
        """Collect the appearance features that have arrived, and say whether those are all."""
        while self._appearance and self._appearance[0].done():
            self._rows.append(self._appearance.popleft().result())
        return not self._appearance

    def finish(self) -> Extracted:
        self.is_complete()
        if self._rows:
            self.result.streams["appearance"] = np.stack(self._rows)
            if not np.isfinite(self.result.streams["appearance"]).all():
                self.result.error = InputError(
                    f"{self._job.path}: the image network gave non-finite features. Check its weights."
                )
        return self.result

    def run(self) -> None:
        """Decode the video once, for all that is wanted of it."""
        job, motion = self._job, self._settings.motion
        frames = self._frames() if job.appearance or not job.tracked else iter(())
        encoding: list[MotionAccumulator] = []
        if motion and (job.encoders or job.trajectories):
            encoding = [MotionAccumulator(each, motion.tracks, self._settings.step) for each in job.encoders]
            kept = [pack_trajectories(Trajectories.concatenate([], motion.tracks))]
            for packed in [np.load(job.tracked[0], "r")] if job.tracked else self._track(frames):
                for accumulator in encoding:
                    accumulator.push(packed)
                if job.trajectories:
                    kept.append(packed)
            if job.trajectories:
                self.result.streams["trajectories"] = np.concatenate(kept)
        deque(frames, maxlen=0)  # whatever tracking has not read
        times = np.load(job.tracked[1]) if job.tracked else np.array(self._times)
        self.result.streams["times"] = times
        self.result.encoded = [accumulator.finish(len(times)) for accumulator in encoding]

    def _frames(self) -> Iterator[Frame]:
        """Decode, handing every `step`-th frame to the image network on the way."""
        frames = read_frames(self._job.path, self._settings.video)
        for number, frame in enumerate(self._allowance.until_stopped(frames)):
            self._times.append(frame.time)
            if self._batcher and number % self._settings.step == 0:
                self._appearance.append(self._batcher.submit(frame.image))
                self.is_complete()
            yield frame

    def _track(self, frames: Iterator[Frame]) -> Iterator[np.ndarray]:
        assert self._settings.motion
        source = BoxFile(self._job.boxes) if self._job.boxes else None
        boxes: list[np.ndarray] = []  # a frame's are added just before the tracker asks for them

        def images() -> Iterator[np.ndarray]:
            for frame in frames:
                if source:
                    boxes.append(source.scaled(frame.index, frame.scale))
                yield frame.image

        tracks, threads = self._settings.motion.tracks, self._allowance.threads
        chunks = track(images(), tracks, boxes=boxes if source else None, threads=threads)
        return map(pack_trajectories, chunks)


def extract(
    jobs: Sequence[ExtractionJob], settings: FeatureSettings, model: AppearanceModel | None = None
) -> Generator[Extracted, None, None]:
    """Carry out jobs and yield each as it completes. A bad video does not stop the others."""
    batcher = FrameBatcher(model) if model and any(job.appearance for job in jobs) else None

    def work(job: ExtractionJob, allowance: Allowance) -> _Worker:
        torch.set_num_threads(allowance.threads)
        worker = _Worker(job, settings, batcher, allowance)
        worker.run()
        return worker

    decoded: list[_Worker] = []
    own_threads = torch.get_num_threads()
    try:
        with closing(run_batch(work, jobs)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, InputError):
                    yield Extracted(job, error=outcome)
                else:
                    decoded.append(outcome)
                for worker in [each for each in decoded if each.is_complete()]:
                    decoded.remove(worker)
                    yield worker.finish()
    finally:
        torch.set_num_threads(own_threads)
    if batcher:
        batcher.flush()
    yield from (worker.finish() for worker in decoded)
