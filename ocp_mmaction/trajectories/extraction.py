"""From a video file to trajectories, at the video's own size and frame rate."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from threading import Event

import joblib
import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories.boxes import read_boxes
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
    return Clip(Path(path), start, end).track(
        settings, boxes, joblib.cpu_count() if threads is None else threads
    )


def check_range(start: int, end: int | None) -> None:
    if start < 0 or (end is not None and end < start):
        raise InputError(f"Cannot track from frame {start} to {end}. Frames count up from 0.")


class Clip:
    """A stretch of a video.

    It is decoded once beforehand: `t_pos` needs the number of frames, which headers misstate, and damage
    is then refused before any row is out. Setting `cancelled` makes any reading of it raise.
    """

    def __init__(self, path: Path, start: int, end: int | None, cancelled: Event | None = None) -> None:
        check_range(start, end)
        self.path, self.start, self.end, self._cancelled = path, start, end, cancelled or Event()
        last = None
        for last in self._frames():  # noqa: B007
            pass
        if last is None:
            raise InputError(f"{path} ends before frame {start}. Start earlier.")
        self.fps = last.index / last.time if last.time else 25.0
        self._last, self._scale = last.index, last.scale

    def images(self) -> Iterator[np.ndarray]:
        return (frame.image for frame in self._frames())

    def track(
        self, settings: TrackSettings, boxes: str | Path | None, threads: int
    ) -> Iterator[Trajectories]:
        # As in DenseTrackStab, a given end sets the duration even if the video is shorter.
        count = (self._last if self.end is None else self.end) - self.start + 1
        found = None if boxes is None else self._read_boxes(boxes)
        return track(
            self.images(), settings, boxes=found, threads=threads, first_frame=self.start, frame_count=count
        )

    def _read_boxes(self, path: str | Path) -> Sequence[np.ndarray]:
        boxes = read_boxes(path)
        if len(boxes) <= self._last:
            raise InputError(
                f"{path} lists {len(boxes)} frames, but {self.path} has at least {self._last + 1}. "
                "Give every frame a line, even if it has no boxes."
            )
        return [frame * np.tile(self._scale, 2) for frame in boxes]

    def _frames(self) -> Iterator[Frame]:
        with closing(read_frames(self.path, _UNCHANGED)) as frames:
            for frame in islice(frames, self.start, None if self.end is None else self.end + 1):
                if self._cancelled.is_set():
                    raise KeyboardInterrupt
                yield frame
