"""Image networks from timm, with every one of their weights from the file or the model hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub.errors import EntryNotFoundError
from timm.models._hub import download_from_hf, load_model_config_from_hf
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook
from torch.overrides import TorchFunctionMode

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks.interface import (
    WEIGHTS_REMEDY,
    Network,
    NoGridError,
    folder_of,
    no_weights_in,
    require_all_weights,
    some_keys,
    square_of,
)
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.pickles import require_only_weights


class _ImageNetwork(Network):
    """A frame's vector is the pre-logits: fc7 for VGG16."""

    def forward(self, pixels: Tensor, with_maps: bool) -> tuple[Tensor, Tensor | None]:
        maps = self.model.forward_features(pixels.flatten(0, 1))
        vectors = self.model.forward_head(maps, pre_logits=True).flatten(1)
        return vectors[:, None], self._as_image(maps)[:, None] if with_maps else None

    def _as_image(self, maps: Tensor | Sequence[Tensor]) -> Tensor:
        """The last feature map, however it is laid out, as `(batch, channels, rows, columns)`."""
        if not isinstance(maps, Tensor):
            raise NoGridError("ends in several branches")
        if maps.ndim == 3:
            return square_of(maps[:, getattr(self.model, "num_prefix_tokens", 0) :])
        return maps.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", "") == "NHWC" else maps


def load(settings: AppearanceSettings, blueprint: dict[str, Any] | None = None) -> Network:
    """The model that the settings name, without its classifier."""
    name, file = re.sub(r"^(hf[-_]hub:)?timm/", "", settings.model), settings.weights
    if file and name.startswith("local-dir:"):  # timm reads such a model only as a whole folder
        name, file = f"local-dir:{folder_of(file)}", None
    if settings.frames not in (None, 1):
        raise InputError(f"{name} is an image network, and reads one frame at once. Leave `frames` out.")
    options: dict = {"img_size": settings.size} if _has_fixed_size(name) else {}
    if file:
        options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
    source = settings.weights or "the model hub"
    try:
        for each in _files_of(name, file):
            require_only_weights(each)
        with _NoRandomStart(), _noting_mismatches() as mismatches:
            model: Any = timm.create_model(name, pretrained=True, num_classes=0, **options)
    except Exception as error:  # the hub client, safetensors and torch each have their own
        if file:
            _require_weights_in(file)
        raise InputError(
            f"The weights of {name} could not be loaded from {source}: {error}\n{WEIGHTS_REMEDY}"
        ) from error
    missing, unused = mismatches.get(model, ([], []))
    require_all_weights(source, name, _unset(model, missing))
    if settings.weights and (deeper := [key for key in unused if _is_further_block(model, key)]):
        raise InputError(
            f"{source} is of a deeper network than {name}: it has {some_keys(deeper)}.\n{WEIGHTS_REMEDY}"
        )
    pixels = {key: list(model.pretrained_cfg[key]) for key in ("mean", "std")}
    # A name that timm knows fixes how pixels are scaled. Any other has that in a file, which can change.
    blueprint = pixels if ":" in name else None
    return _ImageNetwork(model.to(memory_format=torch.channels_last), 1, **pixels, blueprint=blueprint)


def _files_of(name: str, weights: str | None) -> list[Path]:
    """The files that timm may open, but for those of its own list of models."""
    source, _, place = name.partition(":")
    if weights or not place:
        return [Path(weights)] if weights else []
    if source == "local-dir":
        return [file for file in Path(place).iterdir() if file.name.endswith((".pth", ".pth.tar", ".bin"))]
    named = load_model_config_from_hf(place)[0].get("hf_hub_filename")
    try:
        return [Path(download_from_hf(place, named or "model.safetensors"))]
    except EntryNotFoundError:
        return [Path(download_from_hf(place, named or "pytorch_model.bin"))]


def _has_fixed_size(name: str) -> bool:
    """Whether the network has to be built for the size of its input."""
    try:
        if ":" in name:
            with _NoRandomStart():
                return timm.create_model(name).pretrained_cfg.get("fixed_input_size", False)  # type: ignore[union-attr, operator]
        pretrained = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except Exception as error:
        remedy = f"Check the name ({error})" if ":" in name else "Choose from timm.list_pretrained()"
        raise InputError(f"timm has no model {name!r}. {remedy}.") from error
    return bool(pretrained and pretrained.fixed_input_size)


class _NoRandomStart(TorchFunctionMode):
    """Skips drawing weights that are about to be replaced, which takes seconds.

    They become zero, because a truncated normal would redraw for ever whatever else the memory held.
    """

    _DRAWS = frozenset({"uniform_", "normal_", "kaiming_uniform_", "erfinv_"})

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if getattr(func, "__name__", "") in self._DRAWS:
            return nn.init.zeros_(args[0] if args else (kwargs or {})["tensor"])
        return func(*args, **(kwargs or {}))


@contextmanager
def _noting_mismatches() -> Iterator[dict[nn.Module, tuple[list[str], list[str]]]]:
    """Yield the missing and the unused keys of each network that is built and loaded within the block.

    timm does both in one call, which converts other layouts on the way, and it keeps these keys to itself.
    """
    mismatches: dict[nn.Module, tuple[list[str], list[str]]] = {}
    with ExitStack() as hooks:

        def watch(parent: nn.Module, name: str, child: nn.Module) -> None:
            if hasattr(parent, "forward_features"):
                hooks.enter_context(parent.register_load_state_dict_post_hook(mismatches.__setitem__))

        hooks.enter_context(register_module_module_registration_hook(watch))
        yield mismatches


def _require_weights_in(path: str) -> None:
    """Refuse a file that holds no tensors."""
    from timm.models import load_state_dict

    try:
        require_only_weights(path)
        has_tensors = any(map(torch.is_tensor, load_state_dict(path).values()))
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception:
        has_tensors = False
    if not has_tensors:
        raise no_weights_in(path) from None


def _unset(network: nn.Module, missing: Sequence[str]) -> list[str]:
    """Of the keys that were missing, those whose tensor was not loaded under another key either."""
    state = network.state_dict(keep_vars=True)
    loaded = {id(state[key]) for key in state.keys() - missing}
    return [key for key in missing if id(state[key]) not in loaded]


def _is_further_block(network: nn.Module, key: str) -> bool:
    """Whether an unused key goes on numbering a run of blocks, rather than being of a head or a decoder."""
    module = network
    for part in key.split("."):
        children = dict(module.named_children())
        if part not in children:
            return part.isdigit() and isinstance(module, nn.Sequential | nn.ModuleList)
        module = children[part]
    return False
