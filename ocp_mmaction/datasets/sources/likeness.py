"""What a comparison of clips offers: rough summaries of all, and close looks at chosen pairs."""

from typing import NamedTuple, Protocol

import numpy as np

MOST_CHANGE = 0.6  # between the changes of copies, as unit vectors. Unrelated ones are 1.41 apart


class Distances(NamedTuple):
    """Between pairs of clips that are laid over each other.

    Attributes:
        whole: The distance between all that they show.
        changes: That between their changes over time, which a shared background does not lessen.
        close: Whether they differ only as copies do.
    """

    whole: np.ndarray
    changes: np.ndarray
    close: np.ndarray


class Likeness(Protocol):
    """Compares the clips of one set.

    Attributes:
        summaries: (clips, values) that tell a clip's scene, and that a trim changes little.
        gap: Copies are apart by at most this share of their distance to any other clip.
    """

    summaries: np.ndarray
    gap: float

    def hints(self) -> np.ndarray:
        """(clips, a few) other clips, or -1, that could be copies even though their summaries differ."""

    def distances(self, pairs: np.ndarray) -> Distances:
        """Of (pairs, 2) clips."""
