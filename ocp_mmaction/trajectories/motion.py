"""What is measured on one frame and the frame before it. Different pairs can be measured at once."""

import numpy as np

from ocp_mmaction.trajectories.camera import fit_homography, warp
from ocp_mmaction.trajectories.corners import CornerFinder, corner_strength
from ocp_mmaction.trajectories.flow import FlowSolver
from ocp_mmaction.trajectories.pyramid import Pyramid, aligned, grey_pyramid


class FrameMotion:
    """One frame's measurements, in arrays that later frames reuse.

    Attributes:
        grey: The grey pyramid.
        strength, limits: Corner strength, and what a seed must exceed on each level.
        flow: From the previous frame to this one.
        steady_flow: The same without the camera's motion.
    """

    def __init__(self, pyramid: Pyramid, stabilize: bool) -> None:
        self.grey = aligned(pyramid.rows, pyramid.pitch)
        self.strength = aligned(pyramid.rows, pyramid.pitch)
        self.limits = np.zeros(len(pyramid.levels), np.float32)
        self.expansion = aligned(pyramid.rows, 5 * pyramid.pitch)
        self.flow = aligned(2 * pyramid.rows, pyramid.pitch)
        self.steady_flow = aligned(2 * pyramid.rows, pyramid.pitch) if stabilize else self.flow


class MotionMeter:
    """Working memory for one thread."""

    def __init__(self, pyramid: Pyramid, stabilize: bool) -> None:
        self._pyramid, self._stabilize = pyramid, stabilize
        _, self._width, self._height = pyramid.levels[0].tolist()
        self._solver = FlowSolver(pyramid)
        self._corners = CornerFinder(self._width, self._height)
        self._lines = aligned(10, pyramid.pitch)
        self._warped = aligned(self._height, pyramid.pitch)
        self._warped_expansion = aligned(pyramid.rows, 5 * pyramid.pitch)

    def measure_frame(self, image: np.ndarray, frame: FrameMotion) -> None:
        levels = self._pyramid.levels
        grey_pyramid(image.reshape(len(image), -1), levels, self._pyramid.shrinking, frame.grey, self._lines)
        corner_strength(frame.grey, levels, frame.strength, frame.limits, self._lines)
        self._solver.expand(frame.grey, frame.expansion)

    def measure_pair(self, previous: FrameMotion, frame: FrameMotion, boxes: np.ndarray) -> None:
        self._solver.solve(previous.expansion, frame.expansion, frame.flow)
        if not self._stabilize:
            return
        corners = self._corners.find(previous.strength, previous.limits[0], boxes, self._lines)
        homography = fit_homography(corners, frame.flow).astype(np.float32)
        warp(previous.grey, frame.grey, homography, self._width, self._height, self._warped)
        self._solver.expand(self._warped, self._warped_expansion)
        self._solver.solve(previous.expansion, self._warped_expansion, frame.steady_flow)
