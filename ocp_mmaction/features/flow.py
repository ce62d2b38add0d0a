"""Optical flow on a coarse grid: where in the picture things move, and which way.

It is fitted on nothing and costs little more than decoding. Under a fixed camera it tells movements apart
that a frozen network, which sees each frame alone or nearly so, does not.
"""

import cv2
import numpy as np

_SIZE = 128, 96  # pixels across and down that the whole frame is resized to
_CELLS = 16, 12
_GAP = 5  # most frames between the two of a pair. Neighbouring frames differ by too little at this size
_STILL = 1.0  # pixels of flow, summed over the cells, below which a row fades to zero
WIDTH = 4 * _CELLS[0] * _CELLS[1]


class FlowGrid:
    """One video's rows: for each cell, the root of its share of the flow to the right, down, left and up.

    A step's flow runs from its first frame to the next step's. Shares hide how fast a person works,
    and give a row about unit length, like the other streams'.
    """

    is_waiting = False

    def __init__(self, step: int) -> None:
        self._step, self._frames = step, 0
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._latest: np.ndarray | None = None
        self._compared: np.ndarray = np.zeros(0)  # the last frame that was in a pair
        self._compared_at = 0
        self._sum = np.zeros(WIDTH, np.float32)
        self._rows: list[np.ndarray] = []

    def push(self, image: np.ndarray) -> None:
        """Take the next BGR frame."""
        self._latest, place = image, self._frames % self._step
        if place % _GAP == 0:
            self._compare(image, self._frames)
        if place == 0 and self._frames:
            self._end_step(self._step)
        self._frames += 1

    def finish(self) -> None:
        """End the video. The last step's flow runs to the last frame."""
        if self._latest is not None:
            self._compare(self._latest, self._frames - 1)
            self._end_step(max((self._frames - 1) % self._step, 1))

    def take(self) -> np.ndarray:
        """The rows that have ended since the last call."""
        rows, self._rows = self._rows, []
        return np.array(rows, np.float16).reshape(-1, WIDTH)

    def _compare(self, image: np.ndarray, number: int) -> None:
        small = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), _SIZE, interpolation=cv2.INTER_AREA)
        if number > self._compared_at:
            flow = self._flow.calc(self._compared, small, None)  # type: ignore[call-overload]
            directions = np.concatenate([flow, -flow], axis=2).clip(min=0)
            self._sum += cv2.resize(directions, _CELLS, interpolation=cv2.INTER_AREA).ravel()
        self._compared, self._compared_at = small, number

    def _end_step(self, frames: int) -> None:
        flow = self._sum * _GAP / frames
        self._rows.append(np.sqrt(flow / (flow.sum() + _STILL)))
        self._sum = np.zeros_like(self._sum)
