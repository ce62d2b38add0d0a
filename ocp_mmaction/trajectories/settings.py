"""What can be chosen about tracking, and the row layout that follows from it."""

from dataclasses import asdict, dataclass
from typing import Any

from ocp_mmaction.errors import InputError, checked_count, checked_switch

INFO = ("frame", "mean_x", "mean_y", "std_x", "std_y", "length", "scale", "x_pos", "y_pos", "t_pos")
BINS = {"hog": 8, "hof": 9, "mbhx": 8, "mbhy": 8}

# Far beyond any published setting. The limits keep a typing slip from filling the memory.
_LIMITS = {
    "length": (1, 500),
    "stride": (1, 1000),
    "patch": (4, 512),
    "spatial_cells": (1, 8),
    "temporal_cells": (1, 50),
    "levels": (1, 100),
    "reseed": (1, 1_000_000),
}


@dataclass(frozen=True)
class TrackSettings:
    """The settings of improved dense trajectories, with DenseTrackStab's defaults.

    Attributes:
        length: Steps in a trajectory (-L).
        stride: Spacing of new points, in pixels of each level (-W).
        patch: Side of the described patch, in pixels of each level (-N).
        spatial_cells: Cells along each side of the patch (-s).
        temporal_cells: Cells along the trajectory (-t).
        levels: Most pyramid levels (-A).
        reseed: Frames between two searches for new points (-I).
        stabilize: Cancel camera motion. Without it the rows are plain dense trajectories.
        short_side: Shrink larger frames to this shorter side, which makes the finest level. Rows and boxes
            stay in the pixels of the frames given. DenseTrackStab has no such setting.
    """

    length: int = 15
    stride: int = 5
    patch: int = 32
    spatial_cells: int = 2
    temporal_cells: int = 3
    levels: int = 8
    reseed: int = 1
    stabilize: bool = True
    short_side: int | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            object.__setattr__(self, name, value := checked_count(name, getattr(self, name), least))
            if value > most:
                raise InputError(f"{name} must be {most:,} or less, not {value:,}.")
        checked_switch("stabilize", self.stabilize)
        if self.short_side is not None:  # the finest level must hold a patch
            object.__setattr__(self, "short_side", checked_count("short_side", self.short_side, self.patch))
        for cells, extent in (("temporal_cells", "length"), ("spatial_cells", "patch")):
            if getattr(self, cells) > getattr(self, extent):
                raise InputError(
                    f"{cells} ({getattr(self, cells)}) cannot exceed {extent} ({getattr(self, extent)})."
                )

    @property
    def key(self) -> dict[str, Any]:
        """What stored trajectories are known by. A setting that is None has no part in it."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def columns(self) -> dict[str, slice]:
        """Where each descriptor lies in a row."""
        cells = self.spatial_cells**2 * self.temporal_cells
        sizes = {"trajectory": 2 * self.length} | {name: bins * cells for name, bins in BINS.items()}
        columns, start = {}, len(INFO)
        for name, size in sizes.items():
            columns[name] = slice(start, start + size)
            start += size
        return columns

    @property
    def width(self) -> int:
        """Values in a row."""
        return self.columns["mbhy"].stop


DEFAULTS = TrackSettings()
