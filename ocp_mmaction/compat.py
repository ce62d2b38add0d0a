"""The repairs without which mmaction2 does not import and train on today's Python and libraries."""

import sys
import warnings
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace


def import_mmaction_models() -> None:
    """Make the repairs, and import it."""
    _stand_in_for_drn()
    _let_mmengine_find_modules()
    _turn_off_broken_multimodal_models()
    with warnings.catch_warnings():
        # mmcv-lite announces that it lacks an operator which no recognizer uses.
        warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention``")
        # VindLU's, where timm and an older transformers are installed.
        warnings.filterwarnings("ignore", "Importing from timm.models.layers")
        import_module("mmaction.models")


def _stand_in_for_drn() -> None:
    """The wheel lacks the folder `localizers/drn`, without which `mmaction.models` does not import."""
    if (Path(str(import_module("mmaction").__file__)).parent / "models/localizers/drn").is_dir():
        return

    class DRN:
        def __init__(self, *args: object, **kwargs: object) -> None:
            raise ImportError("mmaction2's wheel lacks the DRN localizer. Install mmaction2 from source.")

    module = ModuleType("mmaction.models.localizers.drn.drn")
    module.DRN = DRN  # type: ignore[attr-defined]
    sys.modules.setdefault(module.__name__, module)


def _let_mmengine_find_modules() -> None:
    """It looks for mmcv's operators with `pkgutil.find_loader`, which Python 3.14 dropped for `find_spec`."""
    vars(import_module("mmengine.utils.dl_utils.misc"))["pkgutil"] = SimpleNamespace(find_loader=find_spec)


def _turn_off_broken_multimodal_models() -> None:
    """VindLU, which `mmaction.models` imports wherever transformers is, needs names that 4.56 dropped."""
    try:
        installed = tuple(map(int, version("transformers").split(".")[:2]))
    except PackageNotFoundError:
        return
    if installed >= (4, 56):
        import_module("mmaction.utils.dependency").WITH_MULTIMODAL = False  # type: ignore[attr-defined]
