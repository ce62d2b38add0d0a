"""Order-aware convolutional pooling for action recognition: an mmaction2 plugin.

Importing the package registers its datasets, transforms, models, hooks and runner with mmaction2, as soon as
that or mmengine's runner is imported too. A script that wants only the tracker, the layer or a `Predictor`
loads neither.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

from ocp_mmaction.errors import CannotStartError

if TYPE_CHECKING:
    from ocp_mmaction.workflows.predicting import Predictor

__all__ = ["Predictor"]

_started = False


def __getattr__(name: str) -> Any:
    """`Predictor` needs torch, and so is imported only when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("ocp_mmaction.workflows.predicting"), name)


def _register(_: ModuleType) -> None:
    global _started
    if _started:  # registering imports both hosts
        return
    _started = True
    try:
        import_module("ocp_mmaction.compat").import_mmaction_models()
        import_module("ocp_mmaction.plugin")
    except ImportError as error:
        raise CannotStartError(error) from error


for _host in ("mmaction", "mmengine.runner"):
    wrapt.register_post_import_hook(_register, _host)
