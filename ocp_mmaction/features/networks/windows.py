"""Sliding a network along videos, so that every step gets a row however many frames it reads at once."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future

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
    """

    def __init__(self, batcher: WindowBatcher) -> None:
        self._batcher, self._frames = batcher, batcher.network.frames
        self._latest: deque[np.ndarray] = deque(maxlen=self._frames)
        self._new = 0  # of the latest steps, those that no window has had
        self._pending: deque[tuple[Future, np.ndarray]] = deque()  # with the places of the wanted rows

    @property
    def is_waiting(self) -> bool:
        """Whether some window has not been run yet."""
        return any(not future.done() for future, _ in self._pending)

    def push(self, image: np.ndarray) -> None:
        """Take the next step's BGR frame."""
        self._latest.append(self._batcher.network.resize(image))
        self._new += 1
        if self._new == self._frames:
            self.submit()

    def submit(self) -> None:
        """Hand over the steps that no window has had, as at the end of the video."""
        if self._new:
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
