"""Giving frames their times, and choosing those that make up the working rate."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_LOOKAHEAD = 4  # frames; covers the usual runs of B-frames


def in_time_order(stamped: Iterable[tuple[float | None, T]], fps: float) -> Iterator[tuple[float, T]]:
    """Keep the frames' order and give them rising times, in seconds from the first.

    AVI stamps frames 1, 2, 4, 3, 5 while the decoder's order is right, so the stamps are handed out sorted.
    Where one is missing or the clock jumps back, time goes on at its last pace.
    """
    origin, time, step = None, 0.0, 1 / fps
    for stamp, frame in _with_sorted_stamps(stamped, fps):
        if origin is None:
            origin = stamp
        else:
            if stamp - origin > time + 1e-6:
                step = stamp - origin - time
            time += step
        yield time, frame


def _with_sorted_stamps(stamped: Iterable[tuple[float | None, T]], fps: float) -> Iterator[tuple[float, T]]:
    stamps: list[float] = []
    frames: deque[T] = deque()
    latest = -1 / fps
    for stamp, frame in stamped:
        latest = latest + 1 / fps if stamp is None else stamp
        heapq.heappush(stamps, latest)
        frames.append(frame)
        if len(frames) > _LOOKAHEAD:
            yield heapq.heappop(stamps), frames.popleft()
    yield from zip(sorted(stamps), frames, strict=True)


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
