"""Order-aware convolutional pooling for action recognition: an mmaction2 plugin.

Importing the package registers its datasets, transforms, models, hooks and runner with mmaction2, as soon as
that or mmengine's runner is imported too. A script that wants only the tracker or the layer loads neither.
"""

from importlib import import_module
from types import ModuleType

import wrapt

from ocp_mmaction.errors import CannotStartError

_started = False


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
