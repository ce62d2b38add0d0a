"""Trajectories as rows of numbers with named fields."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories.settings import DEFAULTS, INFO, TrackSettings


class _Field:
    """A view of the column, or the descriptor's columns, that the attribute is named after."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: "Trajectories", owner: type) -> np.ndarray:
        if instance is None:
            return self
        where = INFO.index(self.name) if self.name in INFO else instance.settings.columns[self.name]
        return instance.rows[:, where]


@dataclass(frozen=True, eq=False)
class Trajectories:
    """One float32 row a trajectory, in DenseTrackStab's column order.

    Attributes:
        rows: (trajectories, settings.width).
        frame: The frame of the last point, as integers.
        mean_x, mean_y, std_x, std_y: Mean and standard deviation of the points, in full-size pixels.
        length: The summed length of the steps.
        scale: How many times smaller than the frame the trajectory's pyramid level is.
        x_pos, y_pos, t_pos: The centre, as a share of the video's width, height and duration.
        trajectory, hog, hof, mbhx, mbhy: The descriptors, (trajectories, values).
        points: (trajectories, settings.length + 1, 2) x and y in full-size pixels, on the frames from
            `frame - settings.length` to `frame`. None for rows from a file, which does not hold them.
    """

    rows: np.ndarray
    settings: TrackSettings = DEFAULTS
    points: np.ndarray | None = None

    mean_x = _Field()
    mean_y = _Field()
    std_x = _Field()
    std_y = _Field()
    length = _Field()
    scale = _Field()
    x_pos = _Field()
    y_pos = _Field()
    t_pos = _Field()
    trajectory = _Field()
    hog = _Field()
    hof = _Field()
    mbhx = _Field()
    mbhy = _Field()

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", np.asarray(self.rows, np.float32))
        if self.rows.ndim != 2 or self.rows.shape[1] != self.settings.width:
            raise InputError(
                f"Trajectories must have shape (N, {self.settings.width}), not {self.rows.shape}. "
                "Pass the settings that they were extracted with."
            )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def frame(self) -> np.ndarray:
        return self.rows[:, 0].astype(np.int64)

    @classmethod
    def concatenate(
        cls, parts: Iterable["Trajectories"], settings: TrackSettings = DEFAULTS
    ) -> "Trajectories":
        """Join chunks, of which there may be none."""
        rows = [np.empty((0, settings.width), np.float32)]
        points = [np.empty((0, settings.length + 1, 2), np.float32)]
        for part in parts:
            rows.append(cls(part.rows, settings).rows)
            if part.points is not None:
                points.append(part.points)
        return cls(
            np.concatenate(rows), settings, np.concatenate(points) if len(points) == len(rows) else None
        )
