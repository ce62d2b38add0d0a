"""Improved dense trajectories (Wang and Schmid, 2013), in the row format of their DenseTrackStab."""

from ocp_mmaction.trajectories.reading import read_trajectories
from ocp_mmaction.trajectories.rows import Trajectories
from ocp_mmaction.trajectories.settings import TrackSettings

__all__ = ["TrackSettings", "Trajectories", "read_trajectories"]
