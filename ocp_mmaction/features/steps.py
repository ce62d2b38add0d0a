"""One video's frames, pushed one at a time, to its streams. Files and live video both come through here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.flow import FlowGrid
from ocp_mmaction.features.motion import MotionAccumulator, MotionCodebook, pack_trajectories
from ocp_mmaction.features.networks import FrozenNetwork, SlidingWindow, WindowBatcher
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.trajectories import Tracker, Trajectories
from ocp_mmaction.trajectories.boxes import BoxFile
from ocp_mmaction.video import Frame


class StreamMaker:
    """Hands every `step`-th frame to the networks, and every frame to the flow and the tracker.

    Args:
        settings: Which features.
        batchers: Those of the networks to run, by stream.
        encoders: Encode the trajectories with each of these.
        tracker: None if nothing is tracked. Stored trajectories can be given to `encode`.
        boxes: The video's file of boxes around people.
        with_flow: Whether to make the flow's stream.

    Attributes:
        frames: How many have been pushed.
        starts: The time of each step's frame. Whoever reads them may remove them.
        kept: Set this to a list, and the packed trajectories are appended to it.
    """

    def __init__(
        self,
        settings: FeatureSettings,
        batchers: Mapping[str, WindowBatcher],
        encoders: Sequence[MotionCodebook] = (),
        tracker: Tracker | None = None,
        boxes: Path | None = None,
        with_flow: bool = False,
    ) -> None:
        self._flow = FlowGrid(settings.step) if with_flow else None
        self.windows = {name: SlidingWindow(batcher) for name, batcher in batchers.items()}
        motion = settings.motion
        self.accumulators = [
            MotionAccumulator(each, motion.tracks, settings.step) for each in encoders if motion
        ]
        self.tracker, self._boxes, self._settings = tracker, BoxFile(boxes) if boxes else None, settings
        self.frames, self._last_time = 0, 0.0
        self.starts: list[float] = []
        self.kept: list[np.ndarray] | None = None

    @property
    def end(self) -> float:
        """When the last frame ends, if it lasts as long as the others do on average."""
        return _end_of(self.frames, self._last_time, self._settings)

    def push(self, frame: Frame) -> None:
        """Take the next working frame."""
        if self.frames % self._settings.step == 0:
            self.starts.append(frame.time)
            for window in self.windows.values():
                window.push(frame.image)
        if self._flow:
            self._flow.push(frame.image)
        if self.tracker:
            boxes = self._boxes.scaled(frame.index, frame.scale) if self._boxes else None
            self._take_in(self.tracker.push(frame.image, boxes))
        self.frames, self._last_time = self.frames + 1, frame.time

    def encode(self, packed: np.ndarray) -> None:
        """Take the next trajectories."""
        for accumulator in self.accumulators:
            accumulator.push(packed)
        if self.kept is not None:
            self.kept.append(packed)

    def finish(self) -> None:
        """End the video. Windows may still be waiting in their batchers."""
        for window in self.windows.values():
            window.submit()
        if self._flow:
            self._flow.finish()
        for trajectories in self.tracker.finish() if self.tracker else ():
            self._take_in(trajectories)

    def rows(self) -> dict[str, np.ndarray]:
        """The rows of the networks and the flow that have arrived since the last call."""
        rows = {name: window.take() for name, window in self.windows.items()}
        if not all(np.isfinite(each).all() for each in rows.values()):
            raise InputError("the network gave non-finite features. Check its weights.")
        return rows | ({"flow": self._flow.take()} if self._flow else {})

    def _take_in(self, trajectories: Trajectories) -> None:
        if len(trajectories):
            self.encode(pack_trajectories(trajectories))


def _end_of(frames: int, last_time: float, settings: FeatureSettings) -> float:
    """When a video ends, given its number of frames and the last one's time from the first."""
    return last_time + (last_time / (frames - 1) if frames > 1 else 1 / settings.video.folder_rate)


def edges_of(times: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """When each step starts, then when the last one ends, from the time of each working frame."""
    return np.append(times[:: settings.step], _end_of(len(times), float(times[-1]), settings))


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
        tracker = Tracker(settings.motion.tracks) if settings.motion and motion else None
        self._maker = StreamMaker(
            settings, self._batchers, [motion] if motion else [], tracker, boxes, bool(settings.flow)
        )
        self._rows: dict[str, list[np.ndarray]] = defaultdict(list)

    def push(self, frame: Frame) -> Steps:
        """Take the next working frame, whose time counts from the first."""
        maker = self._maker
        maker.push(frame)
        arrived = maker.rows()
        if maker.tracker:
            arrived |= maker.accumulators[0].take(maker.tracker.tracked)
        return self._final(arrived)

    def finish(self) -> Steps:
        """End the video, and return the steps that are left."""
        maker = self._maker
        if not maker.frames:
            raise InputError("The video ended before its first frame. Give at least one.")
        maker.finish()
        for batcher in self._batchers.values():
            batcher.flush()
        arrived = maker.rows() | (maker.accumulators[0].finish(maker.frames) if maker.tracker else {})
        whole = {"global": arrived.pop("global")} if "global" in arrived else {}
        maker.starts.append(maker.end)
        steps = self._final(arrived)
        return Steps(steps.streams | whole, steps.edges)

    def _final(self, arrived: Mapping[str, np.ndarray]) -> Steps:
        """The steps that have all their rows and their end."""
        starts = self._maker.starts
        rows = {name: np.concatenate([*self._rows[name], each]) for name, each in arrived.items()}
        count = min([len(starts) - 1, *map(len, rows.values())])
        self._rows.update({name: [each[count:]] for name, each in rows.items()})
        edges = np.array(starts[: count + 1])
        del starts[:count]
        return Steps({name: each[:count] for name, each in rows.items()}, edges)
