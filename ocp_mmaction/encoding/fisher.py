"""The improved Fisher vector of one kind of descriptor."""

from collections.abc import Iterable, Mapping

import numpy as np
import scipy
from typing_extensions import Self

from ocp_mmaction.encoding import kernels
from ocp_mmaction.encoding.checks import check_finite, check_matrix, damaged, stored_array
from ocp_mmaction.encoding.estimator import Transformer
from ocp_mmaction.encoding.mixture import BLOCK, Mixture, Posteriors, fit_mixture
from ocp_mmaction.errors import InputError, checked_count

DescriptorSets = np.ndarray | Iterable[np.ndarray]

_SAMPLES_PER_COMPONENT = 32
_SMALLEST_VARIANCE = 1e-6  # of the largest: whitening must not magnify mere rounding


class FisherEncoder(Transformer):
    """Turns a set of descriptors into one vector: whitened PCA, a mixture, and the mixture's gradient.

    Methods take sets of descriptors, each an (n, width) array; a lone 2-D array is one set.

    Args:
        n_components: Gaussians in the mixture, capped at one for every 32 descriptors fitted on.
        random_state: Seed of the fit.
        coordinates: How many of a descriptor's last values pass by the PCA, and are only standardised.

    Attributes:
        center_: The descriptors' mean, (width,).
        projection_: The whitening principal axes, (width, d). PCA keeps half of the values that it sees.
        mixture_: The Gaussians, with `weights` (K,), `means` (K, d) and `variances` (K, d).
    """

    def __init__(self, n_components: int = 256, random_state: int | None = 0, coordinates: int = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.coordinates = coordinates

    @property
    def width(self) -> int:
        """Values in a Fisher vector: 2 K d."""
        self.require_fitted()
        return 2 * self.mixture_.means.size

    def fit(self, X: DescriptorSets, y: object = None) -> Self:
        """Fit the PCA and the mixture on the descriptors of all the sets."""
        checked_count("n_components", self.n_components)
        sets = list(_checked_sets(X))
        count = sum(map(len, sets))
        reduced = sets[0].shape[1] - checked_count("coordinates", self.coordinates, least=0) if sets else 1
        if reduced < 1:
            raise InputError(f"coordinates is {self.coordinates}, which leaves the PCA nothing. Lower it.")
        needed = fewest_samples(reduced)
        if count < needed:
            raise InputError(f"Fitting needs at least {needed} descriptors, but got {count}. Give it more.")
        descriptors = np.concatenate(sets)
        self.center_ = descriptors.mean(axis=0, dtype=np.float64).astype(np.float32)
        descriptors -= self.center_
        parts = np.hsplit(descriptors, range(reduced, descriptors.shape[1]))
        self.projection_ = scipy.linalg.block_diag(*map(_whitening_axes, parts))
        components = max(1, min(self.n_components, count // _SAMPLES_PER_COMPONENT))
        rng = np.random.default_rng(self.random_state)
        self.mixture_ = fit_mixture(descriptors @ self.projection_, components, rng)
        return self

    def transform(self, X: DescriptorSets) -> np.ndarray:
        """One float32 row for each set, of unit length, or zero for an empty set.

        A row holds the (K, d) gradients of the means, then those of the variances.
        """
        self.require_fitted()
        vectors = []
        for descriptors in _checked_sets(X, len(self.center_)):
            gradient = GradientSum(self.mixture_)
            for start in range(0, len(descriptors), BLOCK):
                gradient.add(self.posteriors(descriptors[start : start + BLOCK]))
            vectors.append(gradient.fisher_vector())
        return np.array(vectors, np.float32).reshape(-1, self.width)

    def fit_transform(self, X: DescriptorSets, y: object = None) -> np.ndarray:
        sets = list(_checked_sets(X))
        return self.fit(sets).transform(sets)

    def score(self, X: DescriptorSets, y: object = None) -> float:
        """The mean log-likelihood of the projected descriptors."""
        self.require_fitted()
        points = self.project(np.concatenate(list(_checked_sets(X, len(self.center_)))))
        blocks = np.split(points, range(BLOCK, len(points), BLOCK))
        likelihoods = [scipy.special.logsumexp(self.mixture_.log_joint(block), axis=1) for block in blocks]
        return float(np.concatenate(likelihoods).mean(dtype=np.float64))

    def project(self, descriptors: np.ndarray) -> np.ndarray:
        """Descriptors (n, width) as the mixture sees them, (n, d)."""
        return (descriptors - self.center_) @ self.projection_

    def posteriors(self, descriptors: np.ndarray) -> Posteriors:
        """Project a block of checked float32 descriptors and share them among the components."""
        return self.mixture_.posteriors(self.project(descriptors))

    def to_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        """Everything fitted, as float32 arrays whose keys start with `prefix`."""
        self.require_fitted()
        return {
            f"{prefix}center": self.center_,
            f"{prefix}projection": self.projection_,
            f"{prefix}weights": self.mixture_.weights,
            f"{prefix}means": self.mixture_.means,
            f"{prefix}variances": self.mixture_.variances,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Self:
        """The encoder that `to_arrays` described."""
        center = stored_array(arrays, f"{prefix}center", (None,))
        projection = stored_array(arrays, f"{prefix}projection", (len(center), None))
        weights = stored_array(arrays, f"{prefix}weights", (None,))
        means = stored_array(arrays, f"{prefix}means", (len(weights), projection.shape[1]))
        variances = stored_array(arrays, f"{prefix}variances", means.shape)
        for key, positive in (("weights", weights), ("variances", variances)):
            if positive.min() <= 0:
                raise damaged(prefix + key)
        encoder = cls(len(weights))
        encoder.center_ = np.array(center, np.float32)
        encoder.projection_ = np.array(projection, np.float32, order="C")
        encoder.mixture_ = Mixture(weights, means, variances)
        return encoder


class GradientSum:
    """A mixture's gradient over any number of blocks of points, totalled in float64."""

    def __init__(self, mixture: Mixture) -> None:
        self._mixture = mixture
        self._total = np.zeros(2 * mixture.means.size)

    def add(self, found: Posteriors) -> None:
        gradient = np.zeros(len(self._total), np.float32)
        self._mixture.add_gradient(found, gradient)
        self._total += gradient

    def fisher_vector(self) -> np.ndarray:
        vector = self._total.astype(np.float32)
        kernels.signed_root_and_normalise(vector)
        return vector


def fewest_samples(width: int) -> int:
    """The fewest descriptors that can span half of `width` dimensions."""
    return max(1, width // 2) + 1


def _checked_sets(sets: DescriptorSets, width: int | None = None) -> Iterable[np.ndarray]:
    """Each set as finite float32 rows of one width."""
    lone = isinstance(sets, np.ndarray) and sets.ndim == 2
    for index, given in enumerate([sets] if lone else sets):
        name, descriptors = f"The descriptors of set {index}", np.asarray(given)
        check_matrix(name, descriptors, width)
        check_finite(name, descriptors)
        width = descriptors.shape[1]
        yield descriptors.astype(np.float32, copy=False)


def _whitening_axes(centred: np.ndarray) -> np.ndarray:
    """The leading half of the principal axes, as columns, each divided by its standard deviation."""
    blocks = (centred[start : start + BLOCK].astype(np.float64) for start in range(0, len(centred), BLOCK))
    variances, axes = np.linalg.eigh(sum(block.T @ block for block in blocks) / (len(centred) - 1))
    kept = max(1, len(variances) // 2)
    variances, axes = variances[::-1][:kept], axes[:, ::-1][:, :kept]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(kept)])  # LAPACK's own are arbitrary
    floor = _SMALLEST_VARIANCE * variances[0] if variances[0] > 0 else 1
    return np.array(axes * signs / np.sqrt(np.maximum(variances, floor)), np.float32, order="C")
