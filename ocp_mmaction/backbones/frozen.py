"""The backbone of a trained mmaction2 recognizer, as a frozen network that makes a stream."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from mmaction.models import ResNet3dSlowFast
from mmaction.registry import MODELS
from mmengine.config import Config
from mmengine.registry import DefaultScope
from torch import Tensor

from ocp_mmaction.backbones.time_axis import return_maps
from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.nesting import under_prefix
from ocp_mmaction.features.networks.interface import Network, NoGridError, for_each_frame, require_all_weights
from ocp_mmaction.features.settings import AppearanceSettings


class _Backbone2D(Network):
    """One map a frame. TSM shifts channels among a window's frames."""

    def forward(self, pixels: Tensor, with_maps: bool) -> tuple[Tensor, Tensor | None]:
        maps = self.model(pixels.flatten(0, 1))
        maps = maps if isinstance(maps, Tensor) else maps[-1]
        maps = maps.reshape(pixels.shape[0], -1, *maps.shape[1:])
        return maps.mean(dim=(3, 4)), maps if with_maps else None


class _Backbone3D(Network):
    """The last stage's maps, or those of both of SlowFast's pathways."""

    def forward(self, pixels: Tensor, with_maps: bool) -> tuple[Tensor, Tensor | None]:
        found = self.model(pixels.transpose(1, 2))
        if not isinstance(self.model, ResNet3dSlowFast):
            while not isinstance(found, Tensor):  # stages, and in MViT each one's patches and class token
                found = found[0] if isinstance(found[-1], Tensor) and found[-1].ndim == 2 else found[-1]
            found = [found]
        if found[0].ndim != 5:
            raise InputError(f"{type(self.model).__name__} keeps no time axis. Choose another recognizer.")
        pathways = [maps.transpose(1, 2) for maps in found]
        if with_maps and (len(pathways) > 1 or pathways[0].shape[3] != pathways[0].shape[4]):
            raise NoGridError("ends in no one square map")
        moments = max(int(maps.shape[1]) for maps in pathways)
        vectors = torch.cat([for_each_frame(maps.mean(dim=(3, 4)), moments) for maps in pathways], dim=2)
        return vectors, pathways[0] if with_maps else None


_KINDS = {"Recognizer2D": _Backbone2D, "Recognizer3D": _Backbone3D}


def load(settings: AppearanceSettings, blueprint: dict[str, Any] | None = None) -> Network:
    """The backbone with its checkpoint's weights. Given a blueprint, the config file is not read."""
    if settings.weights is None:
        raise InputError(
            f"The recognizer of {settings.model} needs its checkpoint. Give it as the network's `weights`, "
            "or with --weights for `ocp`."
        )
    blueprint = blueprint or _blueprint_of(settings)
    # The registry would import any dotted name, and a blueprint may come from a stranger's checkpoint.
    if odd := [name for name in _types_in(blueprint["backbone"]) if not str(name).isidentifier()]:
        raise InputError(f"{settings.model} builds {odd[0]}, but a stream takes only mmaction2's own layers.")
    try:
        with DefaultScope.overwrite_default_scope("mmaction"):
            backbone = MODELS.build(_as_tuples(blueprint["backbone"]))
    except (KeyError, TypeError, AssertionError) as error:
        raise InputError(f"The backbone of {settings.model} cannot be built: {error}") from error
    stored = read_checkpoint(settings.weights)
    state, own = under_prefix("backbone", stored.get("state_dict", stored)), backbone.state_dict()
    unset = [key for key in own if key not in state or state[key].shape != own[key].shape]
    require_all_weights(settings.weights, settings.model, [key for key in unset if "num_batches" not in key])
    if unused := sorted(key for key in state.keys() - own.keys() if key.endswith(".weight")):
        raise InputError(
            f"{settings.weights} has {unused[0]}, which {settings.model} lacks. Give its own config."
        )
    backbone.load_state_dict(state, strict=False)
    return_maps(backbone)
    return _KINDS[blueprint["kind"]](
        backbone, blueprint["frames"], blueprint["mean"], blueprint["std"], blueprint
    )


def _blueprint_of(settings: AppearanceSettings) -> dict[str, Any]:
    try:
        config = Config.fromfile(settings.model).to_dict()
        model = config["model"]
        if model["type"] not in _KINDS:
            raise InputError(f"{settings.model} is a {model['type']}. Choose a {' or a '.join(_KINDS)}.")
        pixels, backbone = model["data_preprocessor"], _without_downloads(model["backbone"])
        mean, std = ([value / 255 for value in pixels[name]] for name in ("mean", "std"))
        if settings.frames or model["type"] == "Recognizer2D":
            frames = settings.frames or backbone.get(
                "num_segments", 8 if backbone["type"].endswith("TSM") else 1
            )
        else:
            pipeline = config["test_dataloader"]["dataset"]["pipeline"]
            frames = next(step["clip_len"] for step in pipeline if "clip_len" in step)
    except (OSError, SyntaxError, KeyError, StopIteration) as error:
        raise InputError(
            f"{settings.model} is not a recognizer's whole config ({error!r}). Give one with a backbone, a "
            "data_preprocessor and a test pipeline, as `mim download mmaction2 --config NAME` writes."
        ) from error
    if len(mean) != 3:
        raise InputError(f"{settings.model} reads {len(mean)} channels. Choose a recognizer of RGB frames.")
    if "num_segments" in backbone or backbone["type"].endswith("TSM"):
        backbone["num_segments"] = frames
    return json.loads(
        json.dumps(dict(kind=model["type"], backbone=backbone, frames=frames, mean=mean, std=std))
    )


def _without_downloads(block: Any) -> Any:
    """A backbone's config with none of the weights that its training started from."""
    if not isinstance(block, Mapping):
        return block
    kept = {key: value for key, value in block.items() if key not in ("init_cfg", "_scope_")}
    return {key: None if key == "pretrained" else _without_downloads(value) for key, value in kept.items()}


def _as_tuples(block: Any) -> Any:
    """A config from JSON, which has only lists. Backbones insist on tuples."""
    if isinstance(block, Mapping):
        return {key: _as_tuples(value) for key, value in block.items()}
    return tuple(map(_as_tuples, block)) if isinstance(block, list) else block


def _types_in(block: Any) -> Iterator[Any]:
    if isinstance(block, Mapping):
        yield from [block["type"]] if "type" in block else []
        yield from [f"{block['_scope_']}.*"] if "_scope_" in block else []
        block = list(block.values())
    for each in block if isinstance(block, list) else ():
        yield from _types_in(each)
