"""All that the package does to its host. Importing this module does it, once mmaction2 is imported.

1. `compat` has made `mmaction.models` importable.
2. The package's classes enter mmaction2's registries.
3. Local checkpoints load although PyTorch now refuses mmengine's log history.
4. Three methods are wrapped. A head sees neither its backbone nor its pipelines, a config that only swaps
   `cls_head` names no hook or runner of ours, and mmaction2 has no other way in. Models with any other head
   pass through untouched.
"""

import copy
from functools import wraps
from typing import Any

from mmaction.models import BaseRecognizer
from mmaction.registry import MODELS, RUNNERS
from mmengine.runner import CheckpointLoader, Runner

import ocp_mmaction.registered  # noqa: F401
from ocp_mmaction.backbones.frame_order import keep_frame_order
from ocp_mmaction.backbones.time_axis import keep_time_axis
from ocp_mmaction.checkpoints.files import load_from_local
from ocp_mmaction.engine.launching import launch_on_any_device
from ocp_mmaction.engine.precision import survive_early_overflow
from ocp_mmaction.engine.runner import FeatureRunner
from ocp_mmaction.engine.saving import write_checkpoints_safely
from ocp_mmaction.models.head import PoolingHead
from ocp_mmaction.registered.blocks import is_of_type
from ocp_mmaction.registered.list_settings import with_list_settings

_build_recognizer, _build_runner = BaseRecognizer.__init__, Runner.from_cfg.__func__


def _names_our_head(cfg: Any) -> bool:
    model = cfg.get("model")
    return isinstance(model, dict) and is_of_type(model.get("cls_head"), MODELS, PoolingHead)


@wraps(_build_recognizer)
def _recognizer_init(recognizer: BaseRecognizer, *args: Any, **kwargs: Any) -> None:
    _build_recognizer(recognizer, *args, **kwargs)
    if isinstance(getattr(recognizer, "cls_head", None), PoolingHead):
        keep_time_axis(recognizer)


@wraps(_build_runner)
def _runner_from_cfg(cls: type[Runner], cfg: Any) -> Runner:
    # mmaction2's analysis tools ignore `runner_type`.
    if cls is Runner and is_of_type({"type": cfg.get("runner_type")}, RUNNERS, FeatureRunner):
        return RUNNERS.build(cfg)
    cfg = with_list_settings(cfg)
    if _names_our_head(cfg):
        cfg = copy.deepcopy(cfg)
        if cfg["model"].get("backbone"):
            keep_frame_order(cfg)
        write_checkpoints_safely(cfg)
        survive_early_overflow(cfg)
        launch_on_any_device(cfg)
    return _build_runner(cls, cfg)


# `init_recognizer` may be imported before any plugin is. It ends by handing the model its config, from which
# inference takes the test pipeline.
@wraps(BaseRecognizer.__setattr__)
def _recognizer_setattr(recognizer: BaseRecognizer, name: str, value: Any) -> None:
    if name == "cfg" and hasattr(value, "get") and _names_our_head(value):
        keep_frame_order(value)
    super(BaseRecognizer, recognizer).__setattr__(name, value)


CheckpointLoader.register_scheme("", load_from_local, force=True)
BaseRecognizer.__init__ = _recognizer_init
BaseRecognizer.__setattr__ = _recognizer_setattr
Runner.from_cfg = classmethod(_runner_from_cfg)
