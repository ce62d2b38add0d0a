"""Labelling every moment of a recording, from a file or live: filters score each step, and chains decode."""

from ocp_mmaction.segmenting.runs import BACKGROUND, IGNORED, Runs
from ocp_mmaction.segmenting.segmenter import Live, Segmenter, Settled

__all__ = ["BACKGROUND", "IGNORED", "Live", "Runs", "Segmenter", "Settled"]
