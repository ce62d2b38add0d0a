"""Improved dense trajectories (Wang and Schmid, 2013), in the row format of their DenseTrackStab."""

from ocp_mmaction.trajectories.boxes import read_boxes
from ocp_mmaction.trajectories.extraction import extract_trajectories
from ocp_mmaction.trajectories.reading import read_trajectories
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import TrackSettings
from ocp_mmaction.trajectories.tracking import Tracker, track
from ocp_mmaction.trajectories.writing import write_trajectories

__all__ = [
    "TrackSettings",
    "Tracker",
    "Trajectories",
    "extract_trajectories",
    "read_boxes",
    "read_trajectories",
    "track",
    "write_trajectories",
]
