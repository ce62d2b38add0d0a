"""What the mixtures are given of a trajectory: its descriptors, perhaps with its place and mirror image."""

from dataclasses import dataclass

import numpy as np

from ocp_mmaction.errors import checked_switch
from ocp_mmaction.trajectories import TrackSettings, Trajectories
from ocp_mmaction.trajectories.settings import BINS

DESCRIPTORS = ("trajectory", "hog", "hof", "mbhx", "mbhy")
FRAME_DESCRIPTORS = ("hof", "mbhx", "mbhy")
_DIRECTIONS = 8  # bins, from the x axis on. HOF's ninth counts still pixels.


@dataclass(frozen=True)
class RowOptions:
    """How trajectories become rows of one descriptor.

    Attributes:
        position: End each row with the trajectory's `x_pos` and `y_pos`.
        mirror: Follow each row with the one that the video flipped left to right would give.
    """

    position: bool = False
    mirror: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checked_switch(name, value)

    @property
    def copies(self) -> int:
        """Rows for each trajectory."""
        return 2 if self.mirror else 1

    @property
    def coordinates(self) -> int:
        """Values that a row has beyond its descriptor."""
        return 2 if self.position else 0

    def rows(self, trajectories: Trajectories, name: str) -> np.ndarray:
        """The float32 rows of the descriptor `name`."""
        values = getattr(trajectories, name)
        if self.copies == 1 and not self.position:
            return values
        count, width = values.shape
        rows = np.empty((count, self.copies, width + self.coordinates), np.float32)
        rows[:, 0, :width] = values
        if self.mirror:
            rows[:, 1, :width] = _mirrored(values, name, trajectories.settings)
        if self.position:
            rows[:, :, -2] = trajectories.x_pos[:, None]
            rows[:, :, -1] = trajectories.y_pos[:, None]
            rows[:, 1:, -2] = 1 - rows[:, 1:, -2]
        return rows.reshape(-1, rows.shape[2])


def _mirrored(values: np.ndarray, name: str, settings: TrackSettings) -> np.ndarray:
    """A flip swaps the left and right cells, and reflects each direction."""
    if name == "trajectory":
        return values * np.tile(np.array([-1, 1], np.float32), settings.length)
    # It negates x, and the flow along x too. So of that flow's gradient, only the y part changes sign.
    axis = 0 if name == "mbhx" else _DIRECTIONS // 2
    bins = np.arange(BINS[name])
    bins[:_DIRECTIONS] = (axis - bins[:_DIRECTIONS]) % _DIRECTIONS
    side = settings.spatial_cells
    columns = np.arange(values.shape[1]).reshape(settings.temporal_cells, side, side, -1)  # time, x, y, bin
    return values.take(columns[:, ::-1, :, bins].ravel(), axis=1)
