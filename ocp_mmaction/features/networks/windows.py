"""Sliding a network along videos, so that every step gets a row however many frames it reads at once."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import count

import numpy as np

from ocp_mmaction.features.networks.frozen import FrozenNetwork

Window = Sequence[np.ndarray]


class WindowBatcher:
    """Gathers windows from any threads and videos. The thread that fills a batch runs it."""

    def __init__(self, network: FrozenNetwork) -> None:
        self.network = network
        self._size = network.batch_size  # loads and tries the network once, before threads race for it
        self._lock = threading.Lock()
        self._waiting: list[tuple[Window, Future]] = []

    def submit(self, window: Window) -> Future:
        """Queue a window of resized frames, and return the future of its rows."""
        future: Future = Future()
        with self._lock:
            self._waiting.append((window, future))
            if len(self._waiting) < self._size:
                return future
            batch, self._waiting = self._waiting, []
        self._run(batch)
        return future

    def flush(self) -> None:
        """Run the windows that are still waiting, once no thread submits any more."""
        batch, self._waiting = self._waiting, []
        if batch:
            self._run(batch)

    def _run(self, batch: list[tuple[Window, Future]]) -> None:
        windows, futures = zip(*batch, strict=True)
        for future, rows in zip(futures, self.network(windows), strict=True):
            future.set_result(rows)


class SlidingWindow:
    """One video's steps through one network, in windows that follow each other without overlap.

    The last window reaches back to be full. A video that is shorter than one has its steps repeated evenly.

    Args:
        batcher: The network's.
        step: Frames from one step to the next.
    """

    def __init__(self, batcher: WindowBatcher, step: int = 1) -> None:
        self._step, self._pushed = step, count()
        self._batcher, self._frames = batcher, batcher.network.frames
        self._latest: deque[np.ndarray] = deque(maxlen=self._frames)
        self._new = 0  # of the latest steps, those that no window has had
        self._pending: deque[tuple[Future, np.ndarray]] = deque()  # with the places of the wanted rows

    @property
    def is_waiting(self) -> bool:
        """Whether some window has not been run yet."""
        return any(not future.done() for future, _ in self._pending)

    def push(self, image: np.ndarray) -> None:
        """Take the next BGR frame."""
        if next(self._pushed) % self._step:
            return
        self._latest.append(self._batcher.network.resize(image))
        self._new += 1
        if self._new == self._frames:
            self._submit()

    def finish(self) -> None:
        """End the video, and hand over the steps that no window has had."""
        if self._new:
            self._submit()

    def _submit(self) -> None:
        steps = np.arange(self._frames) * len(self._latest) // self._frames
        places = np.searchsorted(steps, np.arange(len(self._latest) - self._new, len(self._latest)))
        self._pending.append((self._batcher.submit([self._latest[step] for step in steps]), places))
        self._new = 0

    def take(self) -> np.ndarray:
        """The rows that have arrived since the last call, in order."""
        rows = [np.empty((0, self._batcher.network.width), np.float16)]
        while self._pending and self._pending[0][0].done():
            future, places = self._pending.popleft()
            rows.append(future.result()[places])
        return np.concatenate(rows)
