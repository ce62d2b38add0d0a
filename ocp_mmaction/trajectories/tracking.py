"""From frames to trajectories."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import closing
from functools import lru_cache

import numpy as np

from ocp_mmaction.errors import InputError, checked_count
from ocp_mmaction.trajectories.histograms import HistogramAdder
from ocp_mmaction.trajectories.motion import FrameMotion, MotionQueue
from ocp_mmaction.trajectories.pyramid import Pyramid
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import DEFAULTS, TrackSettings
from ocp_mmaction.trajectories.tracks import TrackPool

# Following the tracks is serial, and cannot keep up with more threads than this measuring motion.
_MOST_THREADS = 4
_LONGEST_SIDE = 8192
# Most videos of a set have one size, and making its tables takes as long as tracking a frame or two.
_pyramid_for = lru_cache(maxsize=8)(Pyramid)


class Tracker:
    """Tracks one video whose frames are given one at a time, in memory that does not grow with its length.

    Args:
        settings: What to extract.
        threads: Threads that measure motion. The rows do not depend on it, but with several they come up
            to five frames late.
        first_frame: The number of the first image.
        frame_count: How many images there will be. Only `t_pos` needs it, and is 0 when it is unknown.

    Attributes:
        tracked: The trajectories that end on this many frames have all been returned.
    """

    def __init__(
        self,
        settings: TrackSettings = DEFAULTS,
        *,
        threads: int = 1,
        first_frame: int = 0,
        frame_count: int | None = None,
    ) -> None:
        self.tracked = 0
        self._settings, self._first_frame, self._frame_count = settings, first_frame, frame_count
        self._threads = min(checked_count("threads", threads), _MOST_THREADS)
        self._nothing = Trajectories.concatenate([], settings)
        self._shape: tuple[int, ...] | None = None
        self._queue: MotionQueue | None = None
        self._previous: FrameMotion | None = None
        self._pushed = 0
        self._open = True

    def push(self, image: np.ndarray, boxes: np.ndarray | None = None) -> Trajectories:
        """Take the next frame, and return the trajectories that end on one frame. There may be none.

        Args:
            image: (height, width, 3) BGR uint8, all of one size. One smaller than the patch gives nothing.
            boxes: (n, 4) boxes x1, y1, x2, y2 around people, whose motion is then not taken for the camera's.
        """
        if not self._open:
            raise RuntimeError("This tracker has finished. Start another for the next video.")
        number = self._first_frame + self._pushed
        image, boxes = _checked_image(image, self._shape, number), _checked_boxes(boxes, number)
        if self._shape is None:
            self._start(image.shape)
        self._pushed += 1
        if self._queue is None:
            self.tracked += 1
            return self._nothing
        frame = self._queue.push(image, boxes)
        return self._nothing if frame is None else self._follow(frame)

    def finish(self) -> list[Trajectories]:
        """End the video, and return the trajectories of each frame that the threads were still at work on."""
        with closing(self):
            return [self._follow(frame) for frame in self._queue.drain()] if self._queue else []

    def close(self) -> None:
        """End the video and its threads, and drop what they have not delivered."""
        self._open = False
        if self._queue:
            self._queue.close()

    def _start(self, shape: tuple[int, ...]) -> None:
        self._shape, settings = shape, self._settings
        if min(shape[:2]) >= settings.patch:
            pyramid = _pyramid_for(shape[1], shape[0], settings)
            self._pool, self._histograms = TrackPool(pyramid, settings), HistogramAdder(pyramid, settings)
            self._size = np.array([shape[1], shape[0]], np.float32)
            self._queue = MotionQueue(pyramid, settings.stabilize, self._threads)

    def _follow(self, frame: FrameMotion) -> Trajectories:
        """Move the tracks on to a frame, and start new ones there."""
        settings, index, ended = self._settings, self.tracked, self._nothing
        if self._previous is not None:
            self._histograms.add(self._previous.grey, frame.steady_flow, self._pool.tracks)
            rows, points = self._pool.advance(frame.flow, frame.steady_flow)
            rows[:, 0] = self._first_frame + index
            rows[:, 7:9] = rows[:, 1:3] / self._size
            rows[:, 9] = (index - settings.length / 2) / self._frame_count if self._frame_count else 0
            np.minimum(rows[:, 7:10], 0.999, out=rows[:, 7:10])
            ended = Trajectories(rows, settings, points)
        if index % settings.reseed == 0:
            self._pool.seed(frame.strength, frame.limits)
        self._previous = frame
        self.tracked += 1
        return ended


def track(
    images: Iterable[np.ndarray],
    settings: TrackSettings = DEFAULTS,
    *,
    boxes: Sequence[np.ndarray] | None = None,
    threads: int = 1,
    first_frame: int = 0,
    frame_count: int | None = None,
) -> Iterator[Trajectories]:
    """Yield the trajectories that end on each frame, for the frames on which any do.

    The arguments are `Tracker`'s. `boxes` has an entry for each frame number, and `frame_count` is needed
    only if `images` has no length.
    """
    if frame_count is None and isinstance(images, Sized):
        frame_count = len(images)
    tracker = Tracker(settings, threads=threads, first_frame=first_frame, frame_count=frame_count)
    with closing(tracker):
        for number, image in enumerate(images, start=first_frame):
            if boxes is not None and number >= len(boxes):
                raise InputError(f"The boxes end before frame {number}. Give every frame an entry.")
            if ended := tracker.push(image, None if boxes is None else boxes[number]):
                yield ended
        yield from filter(len, tracker.finish())


def _checked_image(image: np.ndarray, shape: tuple[int, ...] | None, number: int) -> np.ndarray:
    """The kernels check no bounds, so everything is checked here."""
    # A copy, since a reader may reuse its buffer while a thread is still to see it.
    image = np.array(image, order="C")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError(
            f"Frame {number} is {image.dtype} of shape {image.shape}. Pass (height, width, 3) BGR uint8."
        )
    if shape not in (None, image.shape):
        raise InputError(f"Frame {number} has shape {image.shape}, not {shape}. Resize all to one size.")
    if max(image.shape) > _LONGEST_SIDE:
        raise InputError(f"Frame {number} has a side over {_LONGEST_SIDE} pixels. Scale the video down.")
    return image


def _checked_boxes(boxes: np.ndarray | None, number: int) -> np.ndarray:
    found = np.array([] if boxes is None else boxes, np.float64)
    if found.size and (found.shape[1:] != (4,) or not np.isfinite(found).all()):
        raise InputError(f"The boxes of frame {number} must be finite x1, y1, x2, y2, of shape (n, 4).")
    return found.reshape(-1, 4)
