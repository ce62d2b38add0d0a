"""scikit-learn's protocol for a transformer. Its base classes take a second to import, at each prediction."""

import inspect
from typing import Any

from typing_extensions import Self

from ocp_mmaction.errors import InputError


class Transformer:
    """Lets pipelines and searches clone and set a class that keeps each argument under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of those."""
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise InputError(f"{self!r} has no {unknown[0]}. Set one of the arguments that it shows.")
        vars(self).update(params)
        return self

    def require_fitted(self) -> None:
        """Raise `NotFittedError` unless a fit has left attributes, whose names end in an underscore."""
        if not any(name.endswith("_") for name in vars(self)):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({arguments})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags())
