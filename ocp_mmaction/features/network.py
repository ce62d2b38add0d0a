"""Loading a timm network so that every one of its weights comes from the file or the model hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_module_registration_hook
from torch.overrides import TorchFunctionMode

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.settings import AppearanceSettings
from ocp_mmaction.pickles import require_only_weights

_REMEDY = "Set data.appearance.weights (--weights for `ocp`) to a local file of this model's weights."
_MOST_NAMED = 8


def load_network(settings: AppearanceSettings) -> nn.Module:
    """The network without its classifier, on the CPU. Torch's random state stays as it was."""
    import timm  # takes over a second, which stored features never need

    name = re.sub(r"^(hf[-_]hub:)?timm/", "", settings.model)
    try:
        pretrained = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError as error:
        raise InputError(f"timm has no model {name!r}. Choose from timm.list_pretrained().") from error
    options: dict = {"img_size": settings.size} if pretrained and pretrained.fixed_input_size else {}
    if settings.weights is not None:
        if not Path(settings.weights).is_file():
            raise InputError(
                f"{settings.weights}: no such weights file. Give its place with data.appearance.weights, "
                "--weights for `ocp`, or model.use_weights() in Python."
            )
        options["pretrained_cfg_overlay"] = {"file": settings.weights, "custom_load": False}
    source = settings.weights or "the model hub"
    try:
        if settings.weights is not None:
            require_only_weights(settings.weights)
        with torch.random.fork_rng(devices=[]), _NoRandomStart(), _noting_mismatches() as mismatches:
            network = timm.create_model(name, pretrained=True, num_classes=0, **options).eval()
    except Exception as error:  # the hub client, safetensors and torch each have their own
        if settings.weights is not None:
            _require_weights_in(settings.weights)
        raise InputError(
            f"The weights of {name} could not be loaded from {source}: {error}\n{_REMEDY}"
        ) from error
    missing, unused = mismatches.get(network, ([], []))
    if unset := _unset(network, missing):
        raise InputError(f"{source} lacks weights of {name}: {_some(unset)}.\n{_REMEDY}")
    if settings.weights and (deeper := [key for key in unused if _is_further_block(network, key)]):
        raise InputError(f"{source} is of a deeper network than {name}: it has {_some(deeper)}.\n{_REMEDY}")
    return network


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
    """Refuse a file that holds no tensors. The libraries' own reasons are blank, or advise unsafe loading."""
    from timm.models import load_state_dict

    try:
        require_only_weights(path)
        has_tensors = any(map(torch.is_tensor, load_state_dict(path).values()))
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception:
        has_tensors = False
    if not has_tensors:
        raise InputError(
            f"{path} holds no weights that can be read: it may be empty, cut short, a web page or pickled "
            "code. Download it again, as a .safetensors file or a .pth file of a plain state dict."
        ) from None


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


def _some(keys: Sequence[str]) -> str:
    named = ", ".join(keys[:_MOST_NAMED])
    return named if len(keys) <= _MOST_NAMED else f"{named} and {len(keys) - _MOST_NAMED} more"
