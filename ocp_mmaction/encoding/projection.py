"""The unsupervised reduction that the supervised one is compared with."""

from collections.abc import Mapping

import numpy as np
from typing_extensions import Self


class PrincipalReduction:
    """Projects onto principal axes. Vectors are not centred, so a frame without motion stays zero.

    Attributes:
        axes_: `(n_components_, D)`.
    """

    def __init__(self, n_components: int = 512, random_state: int = 0) -> None:
        self.n_components, self.random_state = n_components, random_state

    @property
    def n_components_(self) -> int:
        """The width of the result: `n_components`, capped at the vectors fitted on."""
        return len(self.axes_)

    def fit(self, X: np.ndarray) -> Self:
        """Fit on vectors `(n, D)`."""
        from sklearn.utils.extmath import randomized_svd  # which a prediction can spare

        count = min(self.n_components, *X.shape)
        axes = randomized_svd(X - X.mean(axis=0), count, n_iter=1, random_state=self.random_state)[2]
        self.axes_ = np.ascontiguousarray(axes, np.float32)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """`(n, D)` to `(n, n_components_)`."""
        return X @ self.axes_.T

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything fitted."""
        return {"axes": self.axes_}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`."""
        reduction = cls(len(arrays["axes"]))
        reduction.axes_ = arrays["axes"]
        return reduction
