"""Tracking a video's working frames, of which some may be repeats."""

from collections import deque
from pathlib import Path

from ocp_mmaction.trajectories import Tracker, TrackSettings, Trajectories
from ocp_mmaction.trajectories.boxes import BoxFile
from ocp_mmaction.video import Frame

_LATE = 16  # frames, more than the tracker's threads fall behind


class FrameTracker:
    """Passes over repeats, which would make every movement stutter, but counts them in frame numbers.

    A trajectory then spans more working frames than its length, and is numbered so that its middle is right.

    Args:
        settings: What to extract.
        boxes: The video's file of boxes around people.
        threads: As for `Tracker`.
    """

    def __init__(self, settings: TrackSettings, boxes: Path | None = None, threads: int = 1) -> None:
        self._tracker, self._boxes = Tracker(settings, threads=threads), BoxFile(boxes) if boxes else None
        self._half = (settings.length + 1) // 2
        self._fresh, self._repeats, self._index = 0, 0, -1
        # How many repeats came before each of the latest fresh frames.
        self._before = deque([0] * (self._half + _LATE), maxlen=self._half + _LATE)

    @property
    def tracked(self) -> int:
        """The trajectories that end on this many working frames have all been returned."""
        return self._working(self._tracker.tracked)

    def push(self, frame: Frame) -> list[Trajectories]:
        """Take the next working frame, and return any trajectories that have ended."""
        if frame.index == self._index:
            self._repeats += 1
            return []
        self._fresh, self._index = self._fresh + 1, frame.index
        self._before.append(self._repeats)
        boxes = self._boxes.scaled(frame.index, frame.scale) if self._boxes else None
        return self._renumbered([self._tracker.push(frame.image, boxes)])

    def finish(self) -> list[Trajectories]:
        """End the video, and return the rest."""
        return self._renumbered(self._tracker.finish())

    def close(self) -> None:
        """End the tracker's threads."""
        self._tracker.close()

    def _renumbered(self, by_frame: list[Trajectories]) -> list[Trajectories]:
        ended = list(filter(len, by_frame))
        for each in ended:
            each.rows[:, 0] = self._working(int(each.rows[0, 0]))
        return ended

    def _working(self, fresh: int) -> int:
        return fresh + self._before[fresh - self._half - self._fresh]
