"""A mixture of Gaussians with diagonal covariances, and its fit by stepwise EM."""

from typing import NamedTuple

import numpy as np

from ocp_mmaction.encoding import kernels

BLOCK = 512  # points handled at once, so that their scores stay in the cache

_ENCODING_MARGIN = 10.0  # nats: a posterior under 5e-5 of a point's largest counts as zero
_FITTING_MARGIN = 6.0
_VARIANCE_FLOOR = 1e-4  # of the points' unit variance; below it, float32 scores lose their precision
_EPOCHS = 24
_BATCH_PER_COMPONENT = 32
_STARVED = 0.2  # of the mean weight


class Posteriors(NamedTuple):
    """Points (n, d) and the odds of their few likely components, laid out by `kernels.near_components`."""

    points: np.ndarray
    starts: np.ndarray
    components: np.ndarray
    odds: np.ndarray

    def part(self, start: int, stop: int) -> "Posteriors":
        return Posteriors(self.points[start:stop], self.starts[start : stop + 1], self.components, self.odds)


class Mixture:
    """K Gaussians in d dimensions: `weights` (K,), `means` (K, d) and `variances` (K, d), in float32."""

    def __init__(self, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self.weights = np.array(weights, np.float32)
        self.means = np.array(means, np.float32, order="C")
        self.variances = np.array(variances, np.float32, order="C")
        precisions = 1 / self.variances
        self._inverse_sigmas = np.sqrt(precisions)
        self.gradient_scales = np.stack([self.weights, 2 * self.weights]) ** -0.5
        spread = np.log(2 * np.pi * self.variances) + self.means**2 * precisions
        constant = np.log(self.weights) - spread.sum(axis=1) / 2
        self._coefficients = np.vstack([(self.means * precisions).T, -precisions.T / 2, constant])

    def log_joint(self, points: np.ndarray) -> np.ndarray:
        """log(w_k N(x; mu_k, sigma_k)) as (n, K): one matrix product, since it is linear in (x, x^2, 1)."""
        ones = np.ones((len(points), 1), np.float32)
        return np.concatenate([points, points * points, ones], axis=1) @ self._coefficients

    def posteriors(self, points: np.ndarray, margin: float = _ENCODING_MARGIN) -> Posteriors:
        """Share each of about `BLOCK` points among the components within `margin` nats of its likeliest."""
        log_joint = self.log_joint(points)
        starts = np.empty(len(points) + 1, np.uint32)
        components = np.empty(log_joint.size + 1, np.uint32)
        gaps = np.empty(log_joint.size + 1, np.float32)
        kernels.near_components(log_joint, margin, starts, components, gaps)
        return Posteriors(points, starts, components[: starts[-1]].copy(), np.exp(gaps[: starts[-1]]))

    def add_gradient(self, found: Posteriors, gradient: np.ndarray) -> np.ndarray:
        """Add sum(g z) / sqrt(w), then sum(g (z^2 - 1)) / sqrt(2 w), to the float32 `gradient` (2 K d,).

        g is a point's posterior, w the component's weight, and z = (x - mu) / sigma. Returns sum(g), (K,).
        """
        mass, halves = np.zeros(len(self.weights), np.float32), gradient.reshape(2, *self.means.shape)
        kernels.add_gradient(*found, self.means, self._inverse_sigmas, self.gradient_scales, halves, mass)
        return mass


def fit_mixture(points: np.ndarray, count: int, rng: np.random.Generator) -> Mixture:
    """Fit `count` Gaussians to whitened float32 `points` (n, d).

    Stepwise EM updates the mixture after every small batch, from a running mean of the batches' moments,
    so a few passes over the points go as far as a hundred of plain EM. The running mean lengthens until
    it spans all the points.
    """
    batches = max(1, len(points) // (_BATCH_PER_COMPONENT * count))
    points = points[rng.permutation(len(points))]
    parts = np.array_split(points, batches)
    seeds = points[:count]
    mixture = Mixture(np.full(count, 1 / count), seeds, np.ones_like(seeds))
    moments = np.zeros((count, 1 + 2 * points.shape[1]))
    spans = np.geomspace(1, batches, _EPOCHS * batches)
    for update, span in enumerate(spans):
        moments += (_expectation(mixture, parts[update % batches]) - moments) / span
        if update % 2 and update < 0.7 * len(spans):  # the last updates let the halves settle
            _replace_starved(moments, rng)
        mixture = _maximisation(moments * span)
    return mixture


def _replace_starved(moments: np.ndarray, rng: np.random.Generator) -> None:
    """Give up the components that have lost their points, and split the heaviest in two instead."""
    mass = moments[:, 0]
    first, second = np.hsplit(moments[:, 1:], 2)
    order = np.argsort(mass, kind="stable")
    count = min(np.count_nonzero(mass < _STARVED * mass.mean()), len(mass) // 2)
    for light, heavy in zip(order[:count], order[::-1], strict=False):
        moments[light] = moments[heavy] = moments[heavy] / 2
        mean = first[heavy] / max(mass[heavy], 1e-12)
        sigma = np.sqrt(np.maximum(second[heavy] / max(mass[heavy], 1e-12) - mean**2, 0))
        shift = 0.1 * sigma * rng.standard_normal(len(sigma))
        for half, offset in ((light, shift), (heavy, -shift)):
            first[half] += mass[half] * offset
            second[half] += mass[half] * offset * (2 * mean + offset)


def _expectation(mixture: Mixture, points: np.ndarray) -> np.ndarray:
    """Each component's sums of g, g x and g x^2, side by side as (K, 1 + 2 d)."""
    mass, gradient = np.zeros(len(mixture.weights)), np.zeros(2 * mixture.means.size, np.float32)
    for start in range(0, len(points), BLOCK):
        found = mixture.posteriors(points[start : start + BLOCK], _FITTING_MARGIN)
        mass += mixture.add_gradient(found, gradient)
    zeroth, means = mass[:, None], mixture.means
    sums = gradient.reshape(2, *means.shape) / mixture.gradient_scales[:, :, None]
    offsets = sums[0] * np.sqrt(mixture.variances)
    first = zeroth * means + offsets
    second = (sums[1] + zeroth) * mixture.variances + means * (first + offsets)
    return np.hstack([zeroth, first, second])


def _maximisation(moments: np.ndarray) -> Mixture:
    """The mixture with these moments, each component also given one point's worth of unit variance.

    That point keeps a component with few members from collapsing onto them.
    """
    mass = moments[:, :1]
    first, second = np.hsplit(moments[:, 1:], 2)
    means = first / np.maximum(mass, 1e-12)
    variances = np.maximum((second - first * means + 1) / (mass + 1), _VARIANCE_FLOOR)
    return Mixture((mass[:, 0] + 1) / (mass + 1).sum(), means, variances)
