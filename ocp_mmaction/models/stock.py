"""Where a swapped head meets mmaction2's recognizers and runner.

A head sees neither its backbone nor its pipelines, and a config that only swaps `cls_head` names no hook or
runner of ours. So three places are wrapped. Models with any other head pass through them untouched.
"""

import copy
from functools import wraps
from typing import Any

from mmaction.models import BaseRecognizer
from mmaction.registry import MODELS
from mmengine.runner import Runner

from ocp_mmaction.datasets.list_settings import with_list_settings
from ocp_mmaction.models.backbones import keep_time_axis
from ocp_mmaction.models.sampling import keep_frame_order, type_name


def adapt_stock_models_to(head_class: type) -> None:
    """From now on, adapt the backbone and the frame sampling of every model with a head of this class."""
    build_recognizer, build_runner = BaseRecognizer.__init__, Runner.from_cfg.__func__

    def names_the_head(cfg: Any) -> bool:
        model = cfg.get("model")
        if not (isinstance(model, dict) and model.get("backbone") and model.get("cls_head")):
            return False
        head = MODELS.module_dict.get(type_name(model["cls_head"]))
        return isinstance(head, type) and issubclass(head, head_class)

    @wraps(build_recognizer)
    def init(recognizer: BaseRecognizer, *args: Any, **kwargs: Any) -> None:
        build_recognizer(recognizer, *args, **kwargs)
        if isinstance(getattr(recognizer, "cls_head", None), head_class):
            keep_time_axis(recognizer)

    @wraps(build_runner)
    def from_cfg(cls: type[Runner], cfg: Any) -> Runner:
        cfg = with_list_settings(cfg)
        if names_the_head(cfg):
            cfg = copy.deepcopy(cfg)
            keep_frame_order(cfg)
        return build_runner(cls, cfg)

    # `init_recognizer` is imported before any plugin is. It ends by handing the model its config, from which
    # inference takes the test pipeline.
    @wraps(BaseRecognizer.__setattr__)
    def set_attribute(recognizer: BaseRecognizer, name: str, value: Any) -> None:
        if name == "cfg" and hasattr(value, "get") and names_the_head(value):
            keep_frame_order(value)
        super(BaseRecognizer, recognizer).__setattr__(name, value)

    BaseRecognizer.__init__ = init
    BaseRecognizer.__setattr__ = set_attribute
    Runner.from_cfg = classmethod(from_cfg)
