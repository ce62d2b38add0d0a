"""From frames to trajectories."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, cycle

import numpy as np

from ocp_mmaction.errors import InputError, checked_count
from ocp_mmaction.trajectories.histograms import HistogramAdder
from ocp_mmaction.trajectories.motion import FrameMotion, MotionMeter
from ocp_mmaction.trajectories.pyramid import Pyramid
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import DEFAULTS, TrackSettings
from ocp_mmaction.trajectories.tracks import TrackPool

# Following the tracks is serial, and cannot keep up with more threads than this measuring motion.
_MOST_THREADS = 4
_LONGEST_SIDE = 8192
_NO_BOXES = np.empty((0, 4))

_Input = tuple[np.ndarray, np.ndarray]  # an image and its boxes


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

    Args:
        images: (height, width, 3) BGR uint8 frames of one size. Frames smaller than the patch give nothing.
        settings: What to extract.
        boxes: For each frame number, (n, 4) boxes x1, y1, x2, y2 around people, whose motion is then
            not taken for the camera's.
        threads: Threads that measure motion. The rows do not depend on it.
        first_frame: The number of the first image.
        frame_count: How many images there are, if `images` has no length. Only `t_pos` needs it, and is
            0 when it is unknown.
    """
    threads = checked_count("threads", threads)
    if frame_count is None and isinstance(images, Sized):
        frame_count = len(images)
    inputs = _checked(images, boxes, first_frame)
    if (first := next(inputs, None)) is None or min(first[0].shape[:2]) < settings.patch:
        return
    height, width = first[0].shape[:2]
    pyramid = Pyramid(width, height, settings)
    pool, histograms = TrackPool(pyramid, settings), HistogramAdder(pyramid, settings)
    inputs = chain([first], inputs)
    if threads == 1:
        frames = _measure(inputs, pyramid, settings.stabilize)
    else:
        frames = _measure_ahead(inputs, pyramid, settings.stabilize, min(threads, _MOST_THREADS))
    previous = None
    for index, frame in enumerate(frames):
        if previous is not None:
            histograms.add(previous.grey, frame.steady_flow, pool.tracks)
            rows, points = pool.advance(frame.flow, frame.steady_flow)
            if len(rows):
                rows[:, 0] = first_frame + index
                rows[:, 7:9] = rows[:, 1:3] / np.array([width, height], np.float32)
                rows[:, 9] = (index - settings.length / 2) / frame_count if frame_count else 0
                np.minimum(rows[:, 7:10], 0.999, out=rows[:, 7:10])
                yield Trajectories(rows, settings, points)
        if index % settings.reseed == 0:
            pool.seed(frame.strength, frame.limits)
        previous = frame


def _checked(
    images: Iterable[np.ndarray], boxes: Sequence[np.ndarray] | None, first_frame: int
) -> Iterator[_Input]:
    """The kernels check no bounds, so everything is checked here."""
    shape = None
    for number, image in enumerate(images, start=first_frame):
        # A copy, since a reader may reuse its buffer while a thread is still to see it.
        image = np.array(image, order="C")
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise InputError(
                f"Frame {number} is {image.dtype} of shape {image.shape}. Pass (height, width, 3) BGR uint8."
            )
        shape = shape or image.shape
        if image.shape != shape:
            raise InputError(f"Frame {number} has shape {image.shape}, not {shape}. Resize all to one size.")
        if max(shape) > _LONGEST_SIDE:
            raise InputError(f"Frame {number} has a side over {_LONGEST_SIDE} pixels. Scale the video down.")
        yield image, _NO_BOXES if boxes is None else _boxes_of(boxes, number)


def _boxes_of(boxes: Sequence[np.ndarray], number: int) -> np.ndarray:
    try:
        found = np.asarray(boxes[number], np.float64)
    except IndexError:
        raise InputError(f"The boxes end before frame {number}. Give every frame an entry.") from None
    if found.size and (found.shape[1:] != (4,) or not np.isfinite(found).all()):
        raise InputError(f"The boxes of frame {number} must be finite x1, y1, x2, y2, of shape (n, 4).")
    return found.reshape(-1, 4)


def _measure(inputs: Iterator[_Input], pyramid: Pyramid, stabilize: bool) -> Iterator[FrameMotion]:
    """Yield each frame's motion. It stays valid until the one after next is asked for."""
    meter = MotionMeter(pyramid, stabilize)
    previous, frame = FrameMotion(pyramid, stabilize), FrameMotion(pyramid, stabilize)
    # The tracker needs no flow but the latest, and sharing it spares the cache.
    previous.flow, previous.steady_flow = frame.flow, frame.steady_flow
    for index, (image, boxes) in enumerate(inputs):
        meter.measure_frame(image, frame)
        if index:
            meter.measure_pair(previous, frame, boxes)
        yield frame
        previous, frame = frame, previous


def _measure_ahead(
    inputs: Iterator[_Input], pyramid: Pyramid, stabilize: bool, threads: int
) -> Iterator[FrameMotion]:
    """The same as `_measure`, with threads working on the frames to come."""
    own = threading.local()

    def start_thread() -> None:
        own.meter = MotionMeter(pyramid, stabilize)

    def measure_frame(image: np.ndarray, frame: FrameMotion) -> FrameMotion:
        own.meter.measure_frame(image, frame)
        return frame

    def measure_pair(previous: Future, frame: Future, boxes: np.ndarray) -> FrameMotion:
        # Tasks start in order, so these two are running or done.
        own.meter.measure_pair(previous.result(), frame.result(), boxes)
        return frame.result()

    ahead = threads + 1
    frames = cycle([FrameMotion(pyramid, stabilize) for _ in range(ahead + 2)])
    pending: deque[Future] = deque()
    previous = None
    with ThreadPoolExecutor(threads, initializer=start_thread) as executor:
        for image, boxes in inputs:
            current = executor.submit(measure_frame, image, next(frames))
            pending.append(executor.submit(measure_pair, previous, current, boxes) if previous else current)
            previous = current
            if len(pending) > ahead:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
