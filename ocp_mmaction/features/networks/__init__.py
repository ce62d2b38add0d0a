"""Frozen networks that turn frames into streams of features."""

from ocp_mmaction.features.networks.frozen import FrozenNetwork
from ocp_mmaction.features.networks.windows import SlidingWindow, WindowBatcher

__all__ = ["FrozenNetwork", "SlidingWindow", "WindowBatcher"]
