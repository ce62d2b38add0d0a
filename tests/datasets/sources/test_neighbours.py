import numpy as np
import pytest
from scipy.spatial import KDTree

from ocp_mmaction.datasets.sources.neighbours import near_neighbours


@pytest.mark.parametrize("count", [1, 3, 200])
def test_the_neighbours_in_a_small_set_are_exact(count):
    points = np.random.default_rng(0).normal(size=(count, 8))
    exact = KDTree(points).query(points, 5)[1][:, 1:]
    assert (
        near_neighbours(points, 4, np.arange(count)).tolist() == np.where(exact < count, exact, -1).tolist()
    )


def test_a_near_twin_is_found_in_a_large_set():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3000, 48))
    found = near_neighbours(
        np.vstack([points, points + rng.normal(0, 0.05, points.shape)]), 2, np.arange(3000)
    )
    assert np.mean(found[:, 0] == 3000 + np.arange(3000)) > 0.99
    assert (found[:, 0] != found[:, 1]).all()
