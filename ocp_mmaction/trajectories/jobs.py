"""Extracting many videos to files: deciding what goes where, then sharing out the cores."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import remove_abandoned
from ocp_mmaction.parallel.batches import Allowance, run_batch
from ocp_mmaction.trajectories.boxes import find_box_file, refuse_shared_boxes
from ocp_mmaction.trajectories.drawing import draw_trajectories
from ocp_mmaction.trajectories.extraction import FrameRange, check_range
from ocp_mmaction.trajectories.records import Origin, digest_input, record_origin, recorded_origin
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import TrackSettings
from ocp_mmaction.trajectories.tracking import track
from ocp_mmaction.trajectories.writing import FORMATS, Writer, file_writer, format_of
from ocp_mmaction.video import VIDEO_SUFFIXES, find_videos, is_frame_folder, write_video


@dataclass(frozen=True)
class ExportJob:
    """One video, its boxes, and the files to make from it."""

    path: Path
    boxes: Path | None
    output: Path | None
    drawing: Path | None

    @property
    def targets(self) -> list[Path]:
        return [path for path in (self.output, self.drawing) if path is not None]


@dataclass(frozen=True)
class Exporter:
    """What is the same for every video."""

    settings: TrackSettings
    start: int = 0
    end: int | None = None

    def __post_init__(self) -> None:
        check_range(self.start, self.end)

    def load_kernels(self) -> None:
        """Pay now for what the first video would otherwise wait for."""
        side = self.settings.patch
        deque(track(np.zeros((2, side, side, 3), np.uint8), self.settings), maxlen=0)

    def is_done(self, job: ExportJob) -> bool:
        """Whether the job's files are there, made from this very video and boxes with these settings."""
        recorded = [recorded_origin(target) for target in job.targets]
        try:
            return None not in recorded and recorded == [self._origin(job)] * len(recorded)
        except InputError:  # running the job will report it
            return False

    def _origin(self, job: ExportJob) -> Origin:
        boxes = digest_input(job.boxes) if job.boxes else None
        return asdict(self) | {"video": digest_input(job.path), "boxes": boxes}

    def run(self, job: ExportJob, allowance: Allowance, stream: Writer | None = None) -> int:
        """Make a job's files and count its trajectories. If it has no output, `stream` gets them."""
        origin = self._origin(job) if job.targets else {}  # first, in case the video changes meanwhile
        frames = FrameRange(job.path, self.start, self.end, allowance)
        chunks = frames.track(self.settings, job.boxes)
        count = 0
        with file_writer(job.output, self.settings) if job.output else nullcontext(stream) as write:

            def written() -> Iterator[Trajectories]:
                nonlocal count
                for chunk in chunks:
                    if write:
                        write(chunk)
                    count += len(chunk)
                    yield chunk

            if job.drawing:
                _save_drawing(job.drawing, frames, written())
                record_origin(job.drawing, origin)
            else:
                deque(written(), maxlen=0)
        if job.output:
            record_origin(job.output, origin)
        return count

    def run_all(
        self, jobs: Sequence[ExportJob], cores: int | None
    ) -> Generator[tuple[ExportJob, int | InputError], None, None]:
        """Yield each job as it ends, with its count or its error. One bad video does not stop the others."""
        for folder in {target.parent for job in jobs for target in job.targets}:
            remove_abandoned(folder)
        # The largest go first, so that none is left running alone at the end.
        ordered = sorted(jobs, key=lambda job: -job.path.stat().st_size if job.path.exists() else 0)
        return run_batch(self.run, ordered, cores)


def _save_drawing(path: Path, frames: FrameRange, chunks: Iterator[Trajectories]) -> None:
    try:
        write_video(path, draw_trajectories(frames.images(), chunks, frames.start), frames.fps)
    except BrokenPipeError:  # from the rows' stream, not from this file
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def plan_jobs(
    inputs: Sequence[Path],
    boxes: Path | None,
    output: Path | None,
    drawing: Path | None,
    format_name: str | None,
) -> list[ExportJob]:
    """Pair each video with its files. `boxes`, `output` and `drawing` are folders or, for one video, files.

    In a folder, a video's files take its name and its place below the folder in which it was found.
    """
    videos = [found for path in inputs for found in _videos_in(path)]
    alone = [video for video, _ in videos] == list(inputs[:1])
    if not alone and output is None and drawing is None:
        raise InputError("Several videos, or a folder of them, need a folder for their rows. Add -o FOLDER.")
    if boxes and not alone and not boxes.is_dir():
        raise InputError(f"{boxes} is not a folder. For several videos, give a folder of NAME.bb files.")

    def place(target: Path | None, name: Path, suffix: str) -> Path | None:
        if target is None or (alone and target.suffix and not target.is_dir()):
            return target
        if target.is_file() or (not target.exists() and _looks_like_file(target)):
            raise InputError(f"{target} names a file where a folder is needed. Give a folder.")
        return target / f"{name}{suffix}"

    jobs = [
        ExportJob(
            video,
            find_box_file(video, boxes),
            place(output, name, f".{format_name or 'txt'}"),
            place(drawing, name, ".mp4"),
        )
        for video, name in videos
    ]
    for job in jobs:
        if job.output and format_of(job.output) != (format_name or format_of(job.output)):
            raise InputError(
                f"{job.output} does not end in .{format_name}. Rename it, or leave the format out."
            )
    _refuse_clashes(jobs)
    refuse_shared_boxes({job.path: job.boxes for job in jobs})
    return jobs


def refuse_replacing(jobs: Sequence[ExportJob]) -> None:
    """Check that the jobs would replace nothing but outputs of earlier runs."""
    targets = [target for job in jobs for target in job.targets]
    if foreign := [path for path in targets if os.path.lexists(path) and recorded_origin(path) is None]:
        others = f" The same goes for {len(foreign) - 1} more." if len(foreign) > 1 else ""
        raise InputError(
            f"{foreign[0]} would be replaced, but this command has no record of making it as it is now."
            f"{others} Give -o or --draw another name, or add --overwrite."
        )


def _videos_in(path: Path) -> list[tuple[Path, Path]]:
    """Each video, with the name that its files get."""
    if not path.exists():
        raise InputError(f"{path} is missing. Check the path.")
    if not path.is_dir():
        return [(path, Path(path.stem))]
    if is_frame_folder(path):
        return [(path, Path(path.resolve().name))]
    if not (videos := find_videos(path)):
        raise InputError(f"{path} holds no videos. Check the path.")
    return [
        (video, (video if video.is_dir() else video.with_suffix("")).relative_to(path)) for video in videos
    ]


def _looks_like_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES or path.suffix.lower()[1:] in FORMATS


def _refuse_clashes(jobs: Sequence[ExportJob]) -> None:
    inputs = {path.resolve() for job in jobs for path in (job.path, job.boxes) if path}
    makers: dict[Path, Path] = {}
    for job in jobs:
        for target in job.targets:
            if target.resolve() in inputs:
                raise InputError(f"Writing {target} would replace an input. Choose another name.")
            if target.resolve() in makers:
                raise InputError(
                    f"{makers[target.resolve()]} and {job.path} would both be saved as {target}. "
                    "Rename one, or extract them separately."
                )
            makers[target.resolve()] = job.path
