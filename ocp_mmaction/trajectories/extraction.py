"""From a video file to trajectories, at the video's own size and frame rate."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.batches import Allowance
from ocp_mmaction.parallel.cores import share_of_cores
from ocp_mmaction.trajectories.boxes import BoxFile, find_box_file
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import DEFAULTS, TrackSettings
from ocp_mmaction.trajectories.tracking import track
from ocp_mmaction.video import Frame, VideoSettings, read_frames

_UNCHANGED = VideoSettings(short_side=None, max_fps=None)


def extract_trajectories(
    path: str | Path,
    settings: TrackSettings = DEFAULTS,
    *,
    start: int = 0,
    end: int | None = None,
    boxes: str | Path | None = None,
    threads: int | None = None,
) -> Iterator[Trajectories]:
    """Yield the trajectories that end on each frame of a video, or of a folder of images.

    Args:
        path: The video.
        settings: What to extract.
        start: The first frame, counted from 0.
        end: The last frame, included.
        boxes: A file of boxes around people, with a line for each frame of the whole video.
        threads: By default, one for each core. The rows do not depend on it.
    """
    allowance = Allowance(share_of_cores() if threads is None else threads)
    return FrameRange(Path(path), start, end, allowance).track(settings, find_box_file(Path(path), boxes))


def check_range(start: int, end: int | None) -> None:
    if start < 0 or (end is not None and end < start):
        raise InputError(f"Cannot track from frame {start} to {end}. Frames count up from 0.")


class FrameRange:
    """A stretch of a video.

    It is decoded once beforehand: `t_pos` needs the number of frames, which headers misstate, and damage
    is then refused before any row is out.
    """

    def __init__(self, path: Path, start: int, end: int | None, allowance: Allowance) -> None:
        check_range(start, end)
        self.path, self.start, self.end, self._allowance = path, start, end, allowance
        last = None
        for last in self._frames():  # noqa: B007
            pass
        if last is None:
            raise InputError(f"{path} ends before frame {start}. Start earlier.")
        self.fps = last.index / last.time if last.time else 25.0
        self._last, self._scale = last.index, last.scale

    def images(self) -> Iterator[np.ndarray]:
        return (frame.image for frame in self._frames())

    def track(self, settings: TrackSettings, box_file: Path | None) -> Iterator[Trajectories]:
        boxes = None
        if box_file:
            source = BoxFile(box_file)
            boxes = [source.scaled(index, self._scale) for index in range(self._last + 1)]
        # As in DenseTrackStab, a given end sets the duration even if the video is shorter.
        count = (self._last if self.end is None else self.end) - self.start + 1
        threads = self._allowance.threads
        return track(
            self.images(), settings, boxes=boxes, threads=threads, first_frame=self.start, frame_count=count
        )

    def _frames(self) -> Iterator[Frame]:
        stop = None if self.end is None else self.end + 1
        with closing(read_frames(self.path, _UNCHANGED)) as frames:
            yield from islice(self._allowance.until_stopped(frames), self.start, stop)
