"""Whether two sets of trajectories agree.

The limits allow for what other compiler flags and other RANSAC draws do to DenseTrackStab's own output.
Where the camera's motion is hard to estimate, that program misses them against itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics.pairwise import paired_cosine_distances

from ocp_mmaction.trajectories import Trajectories

LEAST_COSINE = {"trajectory": 0.97, "hog": 0.999, "hof": 0.995, "mbhx": 0.995, "mbhy": 0.995}
LEAST_PAIRED = 0.90
MOST_COUNT_ERROR = 0.07


@dataclass(frozen=True)
class Agreement:
    count_ratio: float
    paired: float
    cosines: dict[str, float]  # the median over the pairs

    @property
    def holds(self) -> bool:
        alike = all(self.cosines[name] >= least for name, least in LEAST_COSINE.items())
        return alike and self.paired >= LEAST_PAIRED and abs(self.count_ratio - 1) <= MOST_COUNT_ERROR

    def __str__(self) -> str:
        cosines = ", ".join(f"{name} {cosine:.4f}" for name, cosine in self.cosines.items())
        verdict = "agrees" if self.holds else "DIFFERS"
        return f"{verdict}: count {self.count_ratio:.3f}, paired {self.paired:.3f}, {cosines}"


def pair_up(reference: Trajectories, ours: Trajectories) -> tuple[np.ndarray, np.ndarray]:
    """The indices of mutual nearest neighbours within a pixel, on the same end frame and level."""
    theirs, mine = (
        np.column_stack([10 * rows.frame, 10 * np.rint(2 * np.log2(rows.scale)), rows.mean_x, rows.mean_y])
        for rows in (reference, ours)
    )
    gap, nearest = KDTree(mine).query(theirs)
    returned = KDTree(theirs).query(mine)[1][nearest]
    found = np.flatnonzero((gap <= 1) & (returned == np.arange(len(theirs))))
    return found, nearest[found]


def compare(reference: Trajectories, ours: Trajectories) -> Agreement:
    theirs, mine = pair_up(reference, ours)
    cosines = {}
    for name in LEAST_COSINE:
        a, b = getattr(reference, name)[theirs].astype(float), getattr(ours, name)[mine].astype(float)
        cosines[name] = float(np.median(1 - paired_cosine_distances(a, b)))
    return Agreement(len(ours) / len(reference), len(theirs) / len(reference), cosines)
