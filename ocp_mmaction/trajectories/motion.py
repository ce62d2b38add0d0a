"""What is measured on one frame and the frame before it. Different pairs can be measured at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import cycle
from typing import Any

import cv2
import numpy as np

from ocp_mmaction.trajectories.camera import fit_homography, warp
from ocp_mmaction.trajectories.corners import LINES, CornerFinder, corner_strength
from ocp_mmaction.trajectories.flow import FlowSolver
from ocp_mmaction.trajectories.pyramid import Pyramid, aligned, grey_pyramid


class FrameMotion:
    """One frame's measurements, in arrays that later frames reuse.

    Attributes:
        grey: The grey pyramid.
        strength, limits: Corner strength, and what a seed must exceed on each level.
        flow: From the previous frame to this one.
        steady_flow: The same without the camera's motion.
    """

    def __init__(self, pyramid: Pyramid, stabilize: bool) -> None:
        self.grey = aligned(pyramid.rows, pyramid.pitch)
        self.strength = aligned(pyramid.rows, pyramid.pitch)
        self.limits = np.zeros(len(pyramid.levels), np.float32)
        self.expansion = aligned(pyramid.rows, 5 * pyramid.pitch)
        self.flow = aligned(2 * pyramid.rows, pyramid.pitch)
        self.steady_flow = aligned(2 * pyramid.rows, pyramid.pitch) if stabilize else self.flow


class MotionMeter:
    """Working memory for one thread."""

    def __init__(self, pyramid: Pyramid, stabilize: bool) -> None:
        self._pyramid, self._stabilize = pyramid, stabilize
        _, self._width, self._height = pyramid.levels[0].tolist()
        self._solver = FlowSolver(pyramid)
        self._corners = CornerFinder(self._width, self._height)
        self._lines = aligned(LINES, pyramid.pitch)
        self._warped = aligned(self._height, pyramid.pitch)
        self._warped_expansion = aligned(pyramid.rows, 5 * pyramid.pitch)

    def measure_frame(self, image: np.ndarray, frame: FrameMotion) -> None:
        levels = self._pyramid.levels
        if image.shape[:2] != (self._height, self._width):
            image = cv2.resize(image, (self._width, self._height), interpolation=cv2.INTER_AREA)
        grey_pyramid(image.reshape(len(image), -1), levels, self._pyramid.shrinking, frame.grey, self._lines)
        corner_strength(frame.grey, levels, frame.strength, frame.limits, self._lines)
        self._solver.expand(frame.grey, frame.expansion)

    def measure_pair(self, previous: FrameMotion, frame: FrameMotion, boxes: np.ndarray) -> None:
        self._solver.solve(previous.expansion, frame.expansion, frame.flow)
        if not self._stabilize:
            return
        boxes = boxes / self._pyramid.scales[0]
        corners = self._corners.find(previous.strength, previous.limits[0], boxes, self._lines)
        homography = fit_homography(corners, frame.flow).astype(np.float32)
        warp(previous.grey, frame.grey, homography, self._width, self._height, self._warped)
        self._solver.expand(self._warped, self._warped_expansion)
        self._solver.solve(previous.expansion, self._warped_expansion, frame.steady_flow)


class MotionQueue:
    """Measures frames in order. Several threads work ahead of the caller; a single one is the caller's own.

    A frame's flow stays valid until the next frame is asked for, and the rest of it one frame longer.
    """

    def __init__(self, pyramid: Pyramid, stabilize: bool, threads: int) -> None:
        self._pyramid, self._stabilize = pyramid, stabilize
        self._ahead = threads + 1 if threads > 1 else 0
        self._executor = ThreadPoolExecutor(threads) if self._ahead else _CallersThread()
        frames = [FrameMotion(pyramid, stabilize) for _ in range(self._ahead + 2)]
        if not self._ahead:  # only the latest flow is in use, and sharing it spares the cache
            frames[0].flow, frames[0].steady_flow = frames[1].flow, frames[1].steady_flow
        self._frames = cycle(frames)
        self._meters: dict[int, MotionMeter] = {}
        self._pending: deque[Future[FrameMotion]] = deque()
        self._latest: Future[FrameMotion] | None = None

    def push(self, image: np.ndarray, boxes: np.ndarray) -> FrameMotion | None:
        """Take the next frame, and return the oldest one's motion once the threads have enough to do."""
        submit, previous = self._executor.submit, self._latest
        self._latest = current = submit(self._measure_frame, image, next(self._frames))
        self._pending.append(submit(self._measure_pair, previous, current, boxes) if previous else current)
        return self._pending.popleft().result() if len(self._pending) > self._ahead else None

    def drain(self) -> Iterator[FrameMotion]:
        """The motion of the frames that `push` has not returned."""
        while self._pending:
            yield self._pending.popleft().result()

    def close(self) -> None:
        self._executor.shutdown()
        self._pending.clear()

    def _meter(self) -> MotionMeter:
        thread = threading.get_ident() if self._ahead else 0
        if thread not in self._meters:
            self._meters[thread] = MotionMeter(self._pyramid, self._stabilize)
        return self._meters[thread]

    def _measure_frame(self, image: np.ndarray, frame: FrameMotion) -> FrameMotion:
        self._meter().measure_frame(image, frame)
        return frame

    def _measure_pair(self, previous: Future, frame: Future, boxes: np.ndarray) -> FrameMotion:
        # Tasks start in order, so these two are running or done.
        self._meter().measure_pair(previous.result(), frame.result(), boxes)
        return frame.result()


class _CallersThread(Executor):
    """Runs each task at once."""

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        future: Future = Future()
        future.set_result(task(*arguments, **options))
        return future
