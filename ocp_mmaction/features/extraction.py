"""From videos to features: each video is decoded once, for both streams, on all cores."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.appearance import AppearanceModel, FrameBatcher
from ocp_mmaction.features.motion import MotionEncoder, MotionStream, pack_trajectories
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.parallel.cores import share_of_cores, worker_pool
from ocp_mmaction.trajectories import Trajectories, read_boxes, track
from ocp_mmaction.video import Frame, read_frames


@dataclass(frozen=True, eq=False)
class Job:
    """What is wanted of one video.

    Attributes:
        path: The video, or a folder of its frames.
        appearance: Run the image network.
        trajectories: Return the trajectories themselves.
        encoders: Encode the trajectories with each of these.
        tracked: The entries of its stored trajectories and frame times, which replace tracking.
    """

    path: Path
    appearance: bool = False
    trajectories: bool = False
    encoders: tuple[MotionEncoder, ...] = ()
    tracked: tuple[Path, Path] | None = None


@dataclass
class Extracted:
    """What came of a job.

    Attributes:
        streams: `times` (each working frame's, in seconds); `appearance` and `trajectories` if asked for.
        encoded: The `motion` and `global` streams from each of the job's encoders.
        error: Why the video cannot be used, if it cannot.
    """

    job: Job
    streams: dict[str, np.ndarray] = field(default_factory=dict)
    encoded: list[dict[str, np.ndarray]] = field(default_factory=list)
    error: InputError | None = None


def box_file(video: Path, settings: FeatureSettings) -> Path | None:
    """Where the video's human boxes are, if the settings ask for boxes: by its folder's name, or flat."""
    if not (folder := settings.motion and settings.motion.boxes):
        return None
    nested = Path(folder, video.parent.name, f"{video.stem}.bb")
    return nested if nested.is_file() else Path(folder, nested.name)


class _Worker:
    """Carries out one job on one thread. Frames wait in the batcher, so appearance may finish later."""

    def __init__(
        self, job: Job, settings: FeatureSettings, batcher: FrameBatcher | None, stop: threading.Event
    ) -> None:
        self.result = Extracted(job)
        self._job, self._settings, self._stop = job, settings, stop
        self._batcher = batcher if job.appearance else None
        self._times: list[float] = []
        self._appearance: deque[Future] = deque()
        self._rows: list[np.ndarray] = []

    def run(self, threads: int) -> "_Worker":
        try:
            self._extract(threads)
        except InputError as error:
            self.result.error = error
        except Exception as error:
            error.add_note(f"This happened while preparing {self._job.path}.")
            raise
        return self

    def is_complete(self) -> bool:
        """Collect the appearance features that have arrived, and say whether those are all."""
        while self._appearance and self._appearance[0].done():
            self._rows.append(self._appearance.popleft().result())
        return not self._appearance

    def finish(self) -> Extracted:
        self.is_complete()
        if self._rows and not self.result.error:
            self.result.streams["appearance"] = np.stack(self._rows)
            if not np.isfinite(self.result.streams["appearance"]).all():
                self.result.error = InputError(
                    f"{self._job.path}: the image network gave non-finite features. Check its weights."
                )
        return self.result

    def _extract(self, threads: int) -> None:
        job, motion = self._job, self._settings.motion
        frames = self._frames() if job.appearance or not job.tracked else iter(())
        encoding: list[MotionStream] = []
        if motion and (job.encoders or job.trajectories):
            encoding = [MotionStream(each, motion.tracks, self._settings.step) for each in job.encoders]
            kept = [pack_trajectories(Trajectories.concatenate([], motion.tracks))]
            for packed in [np.load(job.tracked[0], "r")] if job.tracked else self._track(frames, threads):
                for stream in encoding:
                    stream.push(packed)
                if job.trajectories:
                    kept.append(packed)
            if job.trajectories:
                self.result.streams["trajectories"] = np.concatenate(kept)
        deque(frames, maxlen=0)  # whatever tracking has not read
        times = np.load(job.tracked[1]) if job.tracked else np.array(self._times)
        self.result.streams["times"] = times
        self.result.encoded = [stream.finish(len(times)) for stream in encoding]

    def _frames(self) -> Iterator[Frame]:
        """Decode, handing every `step`-th frame to the image network on the way."""
        for number, frame in enumerate(read_frames(self._job.path, self._settings.video)):
            if self._stop.is_set():
                raise CancelledError
            self._times.append(frame.time)
            if self._batcher and number % self._settings.step == 0:
                self._appearance.append(self._batcher.submit(frame.image))
                self.is_complete()
            yield frame

    def _track(self, frames: Iterator[Frame], threads: int) -> Iterator[np.ndarray]:
        assert self._settings.motion
        path = box_file(self._job.path, self._settings)
        source_boxes = read_boxes(path) if path else []
        boxes: list[np.ndarray] = []

        def images() -> Iterator[np.ndarray]:
            for frame in frames:
                if path:
                    if frame.index >= len(source_boxes):
                        raise InputError(f"{path} ends before frame {frame.index}. Give each frame a line.")
                    boxes.append(source_boxes[frame.index] * np.tile(frame.scale, 2))
                yield frame.image

        chunks = track(images(), self._settings.motion.tracks, boxes=boxes if path else None, threads=threads)
        return map(pack_trajectories, chunks)


def extract(
    jobs: Sequence[Job], settings: FeatureSettings, model: AppearanceModel | None = None
) -> Generator[Extracted, None, None]:
    """Carry out jobs and yield each as it completes. A bad video does not stop the others."""
    if not jobs:
        return
    batcher = FrameBatcher(model) if model and any(job.appearance for job in jobs) else None
    stop = threading.Event()
    queued = (_Worker(job, settings, batcher, stop) for job in jobs)
    running: set[Future[_Worker]] = set()
    decoded: list[_Worker] = []
    with worker_pool(len(jobs)) as (pool, threads):
        ahead = 2 * share_of_cores()
        try:
            while True:
                running |= {pool.submit(each.run, threads) for each in islice(queued, ahead - len(running))}
                if not running:
                    break
                done, running = wait(running, return_when=FIRST_COMPLETED)
                decoded += [future.result() for future in done]
                for worker in [each for each in decoded if each.is_complete()]:
                    decoded.remove(worker)
                    yield worker.finish()
        finally:
            stop.set()
    if batcher:
        batcher.flush()
    yield from (worker.finish() for worker in decoded)
