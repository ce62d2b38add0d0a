"""Encoding a video's trajectories as they arrive."""

from collections.abc import Mapping

import numpy as np

from ocp_mmaction.encoding.checks import check_finite
from ocp_mmaction.encoding.descriptors import DESCRIPTORS, FRAME_DESCRIPTORS, RowOptions
from ocp_mmaction.encoding.fisher import FisherEncoder, GradientSum
from ocp_mmaction.encoding.mixture import BLOCK
from ocp_mmaction.encoding.window import FrameWindow, Reduce
from ocp_mmaction.errors import InputError, checked_count
from ocp_mmaction.trajectories import Trajectories


class FisherAccumulator:
    """One video's per-frame and global Fisher vectors, from chunks of trajectories in end-frame order.

    Made by `TrajectoryEncoder.stream`. Rows are encoded in blocks of a fixed size, so the result does not
    depend on how they were chunked. Each belongs to one thread; an encoder can serve many.
    """

    def __init__(
        self,
        encoders: Mapping[str, FisherEncoder],
        row_options: RowOptions,
        step: int | None = 1,
        reduce: Reduce | None = None,
        *,
        with_global: bool = True,
        block_rows: int = 16,
    ) -> None:
        self._encoders, self._row_options = encoders, row_options
        self._widths = fitted_widths(encoders, row_options)
        length = self._widths["trajectory"] // 2  # a displacement (x, y) for each frame
        mixtures = [encoders[name].mixture_ for name in FRAME_DESCRIPTORS]
        self._window = (
            None
            if step is None
            else FrameWindow(mixtures, length, checked_count("step", step), reduce, block_rows)
        )
        self._totals = {name: GradientSum(encoders[name].mixture_) for name in DESCRIPTORS if with_global}
        self._needed = DESCRIPTORS if with_global else FRAME_DESCRIPTORS
        self._waiting: Trajectories | None = None  # too few to fill a block
        self._latest = -1
        self._settled = 0  # frames on which no more trajectories may end
        self._open = True

    def push(self, trajectories: Trajectories) -> None:
        """Take in any number of trajectories, none ending before one already pushed."""
        check_trajectories("The trajectories", trajectories, self._widths)
        self.push_checked(trajectories)

    def push_checked(self, trajectories: Trajectories) -> None:
        """`push`, for trajectories that have passed `check_trajectories`."""
        self._check_open()
        rows, end_frames = trajectories.rows, trajectories.frame
        if len(rows) == 0:
            return
        if (np.diff(end_frames, prepend=max(self._latest, self._settled)) < 0).any():
            raise InputError("Trajectories must come in order of their end frame, from 0. Sort them by it.")
        self._latest = int(end_frames[-1])
        size, start = BLOCK // self._row_options.copies, 0
        while start < len(rows):
            waiting = self._waiting.rows if self._waiting else rows[:0]
            taken = rows[start : start + size - len(waiting)]
            start += len(taken)
            # A copy of what stays, since the caller may reuse its array.
            block = taken if len(taken) == size else np.concatenate([waiting, taken])
            self._waiting = Trajectories(block, trajectories.settings)
            if len(block) == size:
                self._encode_waiting()

    def take(self, num_frames: int) -> np.ndarray:
        """The frame vectors that have become final, after `reduce`. They are not kept or returned again.

        A frame's is final once the trajectories that start on it have ended.

        Args:
            num_frames: All the trajectories that end on this many frames have been pushed.
        """
        self._settle(num_frames)
        if self._window is None:
            return np.empty((0, 0), np.float32)
        if self._window.has_rows(num_frames):
            self._encode_waiting()
        return self._window.take(num_frames)

    def finish(self, num_frames: int) -> tuple[np.ndarray, np.ndarray]:
        """End a video of `num_frames` frames.

        Returns:
            The ceil(num_frames / step) rows of frame vectors, after `reduce` and less those taken,
            and the global vector.
        """
        self._settle(num_frames)
        self._open = False
        self._encode_waiting()
        vectors = [total.fisher_vector() for total in self._totals.values()]
        frames = self._window.finish(num_frames) if self._window else np.empty((0, 0), np.float32)
        return frames, np.concatenate([np.empty(0, np.float32), *vectors])

    def _settle(self, num_frames: int) -> None:
        self._check_open()
        check_num_frames("The trajectories", num_frames, self._latest)
        self._settled = checked_count("num_frames", num_frames, least=self._settled)

    def _encode_waiting(self) -> None:
        block, self._waiting = self._waiting, None
        if block is None:
            return
        found = {
            name: self._encoders[name].posteriors(self._row_options.rows(block, name))
            for name in self._needed
        }
        for name, total in self._totals.items():
            total.add(found[name])
        if self._window:
            end_frames = block.frame.repeat(self._row_options.copies)
            self._window.add(end_frames, [found[name] for name in FRAME_DESCRIPTORS])

    def _check_open(self) -> None:
        if not self._open:
            raise RuntimeError("This stream has finished. Start another for the next video.")


def fitted_widths(encoders: Mapping[str, FisherEncoder], row_options: RowOptions) -> dict[str, int]:
    return {name: len(encoder.center_) - row_options.coordinates for name, encoder in encoders.items()}


def descriptor_widths(trajectories: Trajectories) -> dict[str, int]:
    columns = trajectories.settings.columns
    return {name: columns[name].stop - columns[name].start for name in DESCRIPTORS}


def check_trajectories(name: str, trajectories: Trajectories, widths: Mapping[str, int]) -> None:
    """The trajectories must be finite, and their descriptors as wide as `widths` says."""
    if descriptor_widths(trajectories) != widths:
        raise InputError(
            f"{name}: the descriptors' widths are {descriptor_widths(trajectories)}, but the encoder's are "
            f"{widths}. Track every video with the same settings."
        )
    check_finite(name, trajectories.rows)


def check_num_frames(name: str, num_frames: int, latest_end: int) -> None:
    checked_count("num_frames", num_frames, least=0)
    if latest_end >= num_frames:
        raise InputError(
            f"{name}: one ends at frame {latest_end}, counted from 0, but num_frames is {num_frames}. "
            "Pass the number of frames that were tracked."
        )
