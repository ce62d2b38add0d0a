"""Finding the clips that come from one person or recording, and so belong on one side of a split."""

from ocp_mmaction.datasets.sources.finding import Sources, check_copies_agree, find_sources
from ocp_mmaction.datasets.sources.sketches import sketch

__all__ = ["Sources", "check_copies_agree", "find_sources", "sketch"]
