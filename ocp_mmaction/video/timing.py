"""Giving frames their times, and choosing those that make up the working rate."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_low
from typing import Generic, TypeVar

T = TypeVar("T")

_LOOKAHEAD = 4  # frames; covers the usual runs of B-frames
_JUMP = 16  # frames. No codec puts them further out of order
NEAR = 1.3
RECENT = 13  # frames that show the rate. Films are often stamped on a grid of 30, with a gap now and then
MOST_REPEATS = 60  # of one frame. A longer gap is a break in the recording, and is not filled
_ROUNDING = 1e-6


def in_time_order(stamped: Iterable[tuple[float | None, T]], fps: float) -> Iterator[tuple[float, T]]:
    """Keep the frames' order and give them rising times, in seconds from the first.

    AVI stamps frames 1, 2, 4, 3, 5 while the decoder's order is right, so the stamps are handed out sorted.
    Where one is missing, time goes on at its last pace. Where the clock starts anew, as in files that were
    joined, time follows the new one, unless the old one comes back.
    """
    origin, earlier, time, step = None, 0.0, 0.0, 1 / fps
    for stamp, frame in _with_sorted_stamps(stamped, fps):
        if origin is None:
            origin = earlier = stamp
        else:
            if abs(stamp - earlier - time) < _JUMP / fps:
                origin = earlier
            elif stamp - origin < time - _JUMP / fps:
                origin, earlier = stamp - time - step, origin
            if stamp - origin > time + _ROUNDING:
                step = stamp - origin - time
            time += step
        yield time, frame


def _with_sorted_stamps(stamped: Iterable[tuple[float | None, T]], fps: float) -> Iterator[tuple[float, T]]:
    stamps: list[float] = []
    frames: deque[T] = deque()
    latest = -1 / fps
    for stamp, frame in stamped:
        latest = latest + 1 / fps if stamp is None else stamp
        while stamps and latest < stamps[0] - _JUMP / fps:
            yield heapq.heappop(stamps), frames.popleft()
        heapq.heappush(stamps, latest)
        frames.append(frame)
        if len(frames) > _LOOKAHEAD:
            yield heapq.heappop(stamps), frames.popleft()
    yield from zip(sorted(stamps), frames, strict=True)


def end_of(times: Sequence[float]) -> float:
    """When the last of two or more frames ends, if it lasts as long as a usual one of the `RECENT`."""
    return times[-1] + median_low(after - before for before, after in pairwise(list(times)[-RECENT:]))


class Pace:
    """Chooses the frames that keep the rate to `max_fps`, give or take 5%."""

    def __init__(self, max_fps: float | None) -> None:
        self._period = 1 / max_fps if max_fps else 0.0
        self._due = self._last = self._previous = 0.0

    def takes(self, time: float) -> bool:
        """Whether the next frame, which has this time, is one of them."""
        step, self._previous = time - self._previous, time
        if time + 0.45 * step < self._due:  # the next frame will be nearer
            return False
        self._due += self._period
        # Follow a source that is nearly in step (30.02 or 59.94 a second), and never catch up after a pause.
        if abs(time - self._last - self._period) < 0.05 * self._period or time > self._due:
            self._due = time + self._period
        self._last = time
        return True


def at_most(max_fps: float | None, timed: Iterable[tuple[float, T]]) -> Iterator[tuple[int, float, T]]:
    """Yield (index, time, frame) for the frames that `Pace` takes."""
    pace = Pace(max_fps)
    return ((index, time, frame) for index, (time, frame) in enumerate(timed) if pace.takes(time))


class Retimer(Generic[T]):
    """Drops or repeats frames to bring them to a rate, wherever their own is over 1.3 times off it.

    People's speeds differ by more than that, so 24, 25 and 30 frames a second all pass for each other.

    Args:
        fps: That rate. With None, all frames pass.
    """

    def __init__(self, fps: float | None) -> None:
        self._period = 1 / fps if fps else 0.0
        self._times: deque[float] = deque(maxlen=RECENT)
        self._shown: list[T] = []  # the last frame, once there is one
        self._due = 0.0

    def push(self, time: float, frame: T) -> list[tuple[float, T]]:
        """Take a frame. Returns (time, frame) for any repeats of the last, and for it if it is kept."""
        self._times.append(time)
        timed = self._repeats_before(time)
        if not self._is_off:
            timed.append((time, frame))
            self._due = time + self._period
        elif self._due <= time + self._reach:
            timed.append((time, frame))
            self._due += self._period
        self._shown = [frame]
        return timed

    def finish(self) -> list[tuple[float, T]]:
        """The repeats of the last frame."""
        return self._repeats_before(end_of(self._times)) if self._is_off else []

    @property
    def _is_off(self) -> bool:
        if not self._period or len(self._times) < 2:
            return False
        gap = (self._times[-1] - self._times[0]) / (len(self._times) - 1)
        return not 1 / NEAR < gap / self._period < NEAR

    @property
    def _reach(self) -> float:
        """How far from a frame's time it is the nearest one. A tie goes to the earlier frame."""
        return min(self._times[-1] - self._times[-2], self._period) / 2 + _ROUNDING

    def _repeats_before(self, time: float) -> list[tuple[float, T]]:
        if not self._is_off:
            return []
        count = max(0, math.ceil((time - self._reach - self._due) / self._period))
        first, self._due = self._due, self._due + count * self._period
        if count > MOST_REPEATS:
            return []
        return [(first + number * self._period, self._shown[0]) for number in range(count)]


def at_rate(fps: float | None, timed: Iterable[tuple[float, T]]) -> Iterator[tuple[float, T]]:
    """Yield the (time, frame) that `Retimer` gives."""
    retimer = Retimer[T](fps)
    for time, frame in timed:
        yield from retimer.push(time, frame)
    yield from retimer.finish()
