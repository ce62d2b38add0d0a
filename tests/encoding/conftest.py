import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from ocp_mmaction.encoding import TrajectoryEncoder
from ocp_mmaction.trajectories import TrackSettings, Trajectories

DEFAULT = TrackSettings()


@pytest.fixture(scope="session")
def make_video():
    """Trajectories with the given end frames, whose descriptors fall in six overlapping clusters."""

    def make(end_frames, seed=0, settings=DEFAULT):
        centres = np.random.default_rng(99).normal(0.2, 0.02, (6, settings.width))
        rng = np.random.default_rng(seed)
        rows = centres[rng.integers(6, size=len(end_frames))]
        rows += rng.normal(0, 0.05, rows.shape)
        rows[:, 0] = end_frames
        return Trajectories(rows, settings)

    return make


@pytest.fixture(scope="session")
def encoder(make_video):
    return TrajectoryEncoder(n_components=6).fit([make_video([20] * 1500, seed=1)])


@pytest.fixture(scope="session")
def reference_vector():
    """scikit-image's Fisher vector for a fitted FisherEncoder, in float64 and in this package's layout."""
    from skimage.feature import fisher_vector

    def compute(encoder, descriptors):
        arrays = {key: array.astype(np.float64) for key, array in encoder.to_arrays().items()}
        count = len(arrays["weights"])
        if len(descriptors) == 0:
            return np.zeros(2 * arrays["means"].size)
        mixture = GaussianMixture(count, covariance_type="diag")
        mixture.weights_, mixture.means_ = arrays["weights"], arrays["means"]
        mixture.covariances_, mixture.precisions_cholesky_ = arrays["variances"], arrays["variances"] ** -0.5
        points = (descriptors - arrays["center"]) @ arrays["projection"]
        means, variances = np.split(fisher_vector(points, mixture, improved=True)[count:], 2)
        vector = np.concatenate([means, -variances])
        return vector / np.linalg.norm(vector)

    return compute
