"""From trajectories to Fisher vectors, per frame and per video, and their supervised reduction."""

from ocp_mmaction.encoding.accumulator import FisherAccumulator
from ocp_mmaction.encoding.encoder import TrajectoryEncoder
from ocp_mmaction.encoding.fisher import FisherEncoder
from ocp_mmaction.encoding.reduction import SignatureReduction

__all__ = ["FisherAccumulator", "FisherEncoder", "SignatureReduction", "TrajectoryEncoder"]
