"""One video's frames, pushed one at a time, to its streams. Files and live video both come through here."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.flow import FlowGrid
from ocp_mmaction.features.motion import MotionAccumulator, MotionCodebook, pack_trajectories
from ocp_mmaction.features.networks import FrozenNetwork, SlidingWindow, WindowBatcher
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.features.tracking import FrameTracker
from ocp_mmaction.video import Frame
from ocp_mmaction.video.timing import RECENT, end_of


class DirectStream(Protocol):
    """Makes a row for each step straight from one video's frames."""

    @property
    def is_waiting(self) -> bool:
        """Whether rows are still to come for the frames that it has had."""

    def push(self, image: np.ndarray) -> None:
        """Take the next working frame."""

    def finish(self) -> None:
        """End the video."""

    def take(self) -> np.ndarray:
        """The rows that have arrived since the last call, in order."""


def open_streams(
    names: Sequence[str], batchers: Mapping[str, WindowBatcher], step: int
) -> dict[str, DirectStream]:
    """Start some of the settings' `direct_streams` on a video."""
    return {name: FlowGrid(step) if name == "flow" else SlidingWindow(batchers[name], step) for name in names}


class StreamMaker:
    """Hands each frame to the direct streams and the tracker.

    Args:
        settings: Which features.
        direct: From `open_streams`.
        encoders: Encode the trajectories with each of these.
        tracker: None if nothing is tracked. Stored trajectories can be given to `encode`.

    Attributes:
        kept: Set this to a list, and the packed trajectories are appended to it.
    """

    def __init__(
        self,
        settings: FeatureSettings,
        direct: Mapping[str, DirectStream],
        encoders: Sequence[MotionCodebook] = (),
        tracker: FrameTracker | None = None,
    ) -> None:
        motion = settings.motion
        self.accumulators = [
            MotionAccumulator(each, motion.tracks, settings.step) for each in encoders if motion
        ]
        self._direct, self.tracker = direct, tracker
        self.kept: list[np.ndarray] | None = None

    @property
    def is_waiting(self) -> bool:
        """Whether windows are still waiting in their batchers."""
        return any(stream.is_waiting for stream in self._direct.values())

    def push(self, frame: Frame) -> None:
        """Take the next working frame."""
        for stream in self._direct.values():
            stream.push(frame.image)
        for trajectories in self.tracker.push(frame) if self.tracker else ():
            self.encode(pack_trajectories(trajectories))

    def encode(self, packed: np.ndarray) -> None:
        """Take the next trajectories."""
        for accumulator in self.accumulators:
            accumulator.push(packed)
        if self.kept is not None:
            self.kept.append(packed)

    def finish(self) -> None:
        """End the video. Windows may still be waiting in their batchers."""
        for stream in self._direct.values():
            stream.finish()
        for trajectories in self.tracker.finish() if self.tracker else ():
            self.encode(pack_trajectories(trajectories))

    def rows(self) -> dict[str, np.ndarray]:
        """The direct streams' rows that have arrived since the last call."""
        rows = {name: stream.take() for name, stream in self._direct.items()}
        if not all(np.isfinite(each).all() for each in rows.values()):
            raise InputError("the network gave non-finite features. Check its weights.")
        return rows


def _end_of(times: Sequence[float], settings: FeatureSettings) -> float:
    return end_of(times) if len(times) > 1 else 1 / settings.video.folder_rate


def edges_of(times: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """When each step starts, then when the last one ends, from the time of each working frame."""
    return np.append(times[:: settings.step], _end_of(times[-RECENT:].tolist(), settings))


class Steps(NamedTuple):
    """Some steps in a row, perhaps none.

    Attributes:
        streams: Their rows by stream. The last steps of a video come with its `global` vector, if it has one.
        edges: When each starts, then when the last one ends, in seconds.
    """

    streams: dict[str, np.ndarray]
    edges: np.ndarray


class LiveSteps:
    """The steps of a video that is still running, each as soon as all its streams are final.

    They are those of the same frames in a file, but for rounding. Memory does not grow with the video.
    """

    def __init__(
        self,
        settings: FeatureSettings,
        networks: Mapping[str, FrozenNetwork],
        motion: MotionCodebook | None,
        boxes: Path | None = None,
    ) -> None:
        self._batchers = {name: WindowBatcher(network) for name, network in networks.items()}
        tracker = FrameTracker(settings.motion.tracks, boxes) if settings.motion and motion else None
        direct = open_streams(settings.direct_streams, self._batchers, settings.step)
        self._maker = StreamMaker(settings, direct, [motion] if motion else [], tracker)
        self._settings, self._frames, self._times = settings, 0, deque[float](maxlen=RECENT)
        # Of the steps that have not been returned.
        self._starts: list[float] = []
        self._rows: dict[str, list[np.ndarray]] = defaultdict(list)

    def push(self, frame: Frame) -> Steps:
        """Take the next working frame, whose time counts from the first."""
        maker = self._maker
        maker.push(frame)
        if self._frames % self._settings.step == 0:
            self._starts.append(frame.time)
        self._frames += 1
        self._times.append(frame.time)
        arrived = maker.rows()
        if maker.tracker:
            arrived |= maker.accumulators[0].take(maker.tracker.tracked)
        return self._final(arrived)

    def finish(self) -> Steps:
        """End the video, and return the steps that are left."""
        maker = self._maker
        if not self._frames:
            raise InputError("The video ended before its first frame. Give at least one.")
        maker.finish()
        for batcher in self._batchers.values():
            batcher.flush()
        arrived = maker.rows() | (maker.accumulators[0].finish(self._frames) if maker.tracker else {})
        whole = {"global": arrived.pop("global")} if "global" in arrived else {}
        self._starts.append(_end_of(self._times, self._settings))
        steps = self._final(arrived)
        return Steps(steps.streams | whole, steps.edges)

    def _final(self, arrived: Mapping[str, np.ndarray]) -> Steps:
        """The steps that have all their rows and their end."""
        starts = self._starts
        rows = {name: np.concatenate([*self._rows[name], each]) for name, each in arrived.items()}
        count = min([len(starts) - 1, *map(len, rows.values())])
        self._rows.update({name: [each[count:]] for name, each in rows.items()})
        edges = np.array(starts[: count + 1])
        del starts[:count]
        return Steps({name: each[:count] for name, each in rows.items()}, edges)
