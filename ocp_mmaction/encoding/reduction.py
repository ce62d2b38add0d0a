"""The supervised reduction: dimensions that respond alike to every class are merged."""

from collections.abc import Mapping

import numpy as np
from typing_extensions import Self

from ocp_mmaction.encoding import kernels
from ocp_mmaction.encoding.checks import check_finite, check_matrix, damaged, stored_array
from ocp_mmaction.encoding.estimator import Transformer
from ocp_mmaction.encoding.kmeans import kmeans
from ocp_mmaction.errors import InputError, checked_count

_ROWS_AT_ONCE = 16  # converted to float32 together


class SignatureReduction(Transformer):
    """Groups D dimensions by k-means on their signatures, which are their means in each class.

    The fit sees the labels, so the vectors it was fitted on look more separable than new ones will.
    In cross-validation, fit it again in every fold.

    Args:
        n_components: Groups to form, capped at D.
        random_state: Seed of the fit.

    Attributes:
        groups_: The group of each dimension, (D,). No group is empty.
        n_components_: The number of groups, min(n_components, D).
    """

    def __init__(self, n_components: int = 4096, random_state: int | None = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        """Fit on vectors (videos, D) and their labels. Without labels, each row is a class's mean."""
        checked_count("n_components", self.n_components)
        vectors = np.asarray(X)
        check_matrix("The vectors", vectors)
        labels = np.arange(len(vectors)) if y is None else np.asarray(y)
        if len(vectors) == 0 or labels.shape != (len(vectors),):
            raise InputError(
                f"Got {len(vectors)} vectors and labels of shape {labels.shape}. "
                "Pass at least one vector, and one label for each."
            )
        signatures = _class_means(vectors, labels).T
        check_finite("The vectors", signatures)
        count = min(self.n_components, len(signatures))
        return self._set_groups(kmeans(signatures, count, np.random.default_rng(self.random_state)))

    @classmethod
    def random_groups(cls, width: int, n_components: int = 4096, random_state: int | None = 0) -> Self:
        """The baseline that ignores signatures: `width` dimensions dealt at random into even groups."""
        checked_count("width", width)
        checked_count("n_components", n_components)
        groups = np.random.default_rng(random_state).permutation(width) % n_components
        return cls(n_components, random_state)._set_groups(groups)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Each group's sum over the square root of its size: (n, D) to float32 (n, n_components_)."""
        self.require_fitted()
        vectors = np.asarray(X)
        check_matrix("The vectors", vectors, len(self.groups_))
        reduced = np.zeros((len(vectors), self.n_components_), np.float32)
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            kernels.add_by_group(np.ascontiguousarray(vectors[part], np.float32), self.groups_, reduced[part])
        check_finite("The vectors", reduced)
        reduced *= self._scales
        return reduced

    def fit_transform(self, X: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        return self.fit(X, y).transform(X)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything fitted: the int32 `groups`."""
        self.require_fitted()
        return {"groups": self.groups_.astype(np.int32)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The reduction that `to_arrays` described."""
        groups = stored_array(arrays, "groups", (None,))
        names = np.unique(groups)
        if not np.array_equal(names, np.arange(len(names))):
            raise damaged("groups")
        return cls(len(names))._set_groups(groups)

    def _set_groups(self, groups: np.ndarray) -> Self:
        self.groups_ = groups.astype(np.uint32)
        self._scales = (np.bincount(self.groups_) ** -0.5).astype(np.float32)
        self.n_components_ = len(self._scales)
        return self


def _class_means(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(classes present, D), a row at a time so that half-precision vectors are never all widened."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), vectors.shape[1]), np.float32)
    for vector, index in zip(vectors, classes, strict=True):
        sums[index] += vector
    return sums / sizes[:, None].astype(np.float32)
