"""Video models from transformers, by their name on the model hub or from a folder."""

import json
from pathlib import Path
from typing import Any

import transformers
from safetensors import SafetensorError
from torch import Tensor

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks.interface import (
    WEIGHTS_REMEDY,
    Network,
    folder_of,
    no_weights_in,
    require_all_weights,
    square_of,
)
from ocp_mmaction.features.settings import AppearanceSettings


class _XClip(Network):
    """X-CLIP's frame encoder. Its frames exchange messages, so each one's class token knows of motion."""

    def forward(self, pixels: Tensor, with_maps: bool) -> tuple[Tensor, Tensor | None]:
        is_resized = int(pixels.shape[-1]) != self.model.config.image_size
        tokens = self.model(pixels.flatten(0, 1), interpolate_pos_encoding=is_resized).last_hidden_state
        tokens = self.model.post_layernorm(tokens).reshape(-1, self.frames, *tokens.shape[1:])
        return tokens[:, :, 0], square_of(tokens[:, :, 1:]) if with_maps else None


class _PatchTokens(Network):
    """A transformer over all of a window's patches. A moment is the mean of its own."""

    def forward(self, pixels: Tensor, with_maps: bool) -> tuple[Tensor, Tensor | None]:
        config = self.model.config
        options = dict(skip_predictor=True) if config.model_type == "vjepa2" else {}
        tokens = self.model(pixels, **options).last_hidden_state
        windows, channels = tokens.shape[0], tokens.shape[2]
        if config.model_type == "timesformer":  # a class token, then each place's frames
            patches = tokens[:, 1:].reshape(windows, -1, self.frames, channels).transpose(1, 2)
        elif config.model_type == "vivit":  # a class token, then each tubelet's places
            patches = tokens[:, 1:].reshape(windows, self.frames // config.tubelet_size[0], -1, channels)
        else:
            patches = tokens.reshape(windows, self.frames // config.tubelet_size, -1, channels)
        return patches.mean(dim=2), square_of(patches) if with_maps else None


_KINDS = ("xclip", "videomae", "vivit", "timesformer", "vjepa2")
_ANY_LENGTH = ("xclip", "vjepa2")  # the others have learned a position for each frame


def load(settings: AppearanceSettings, blueprint: dict[str, Any] | None = None) -> Network:
    """The model that the settings name. Only safetensors are read, and no code comes from the hub."""
    place = folder_of(settings.weights) if settings.weights else settings.model
    source = place if Path(place).is_dir() else "the model hub"
    try:
        model, missing = _pretrained(place)
        pixels = _preprocessing(place)
    except InputError:
        raise
    except SafetensorError:
        raise no_weights_in(settings.weights or place) from None
    except Exception as error:  # the hub client and transformers each have their own
        raise InputError(
            f"{settings.model} could not be loaded from {settings.weights or source}: {error}\n"
            f"{WEIGHTS_REMEDY} It goes in a folder with the model's .json files."
        ) from error
    kind = model.config.model_type
    if kind == "xclip":
        model, missing = model.vision_model, [key for key in missing if key.startswith("vision_model.")]
    require_all_weights(source, settings.model, [key for key in missing if not key.startswith("pooler.")])
    own = model.config.frames_per_clip if kind == "vjepa2" else model.config.num_frames
    frames = settings.frames or own
    if frames != own and kind not in _ANY_LENGTH:
        raise InputError(f"{settings.model} reads {own} frames at once, not {frames}. Leave `frames` out.")
    blueprint = dict(frames=frames, mean=pixels["image_mean"], std=pixels["image_std"])
    if kind != "xclip":
        return _PatchTokens(model, blueprint=blueprint, **blueprint)
    for layer in model.encoder.layers:
        layer.num_frames = frames
    return _XClip(model, blueprint=blueprint, **blueprint)


def _pretrained(place: str) -> tuple[Any, list[str]]:
    """The model in single precision, and the weights that its files lack."""
    config = transformers.AutoConfig.from_pretrained(place, trust_remote_code=False)
    if config.model_type not in _KINDS:
        raise InputError(
            f"{place} is a {config.model_type} model. From transformers, choose one of: {', '.join(_KINDS)}. "
            "An image network comes from timm, by its name or as hf-hub:NAME."
        )
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it lists the classifier's weights as unused
    try:
        model, report = transformers.AutoModel.from_pretrained(
            place, config=config, use_safetensors=True, use_kernels=False, output_loading_info=True
        )
    finally:
        logging.set_verbosity(verbosity)
    return model.float(), sorted(report["missing_keys"])


def _preprocessing(place: str) -> dict[str, Any]:
    for name in ("preprocessor_config.json", "video_preprocessor_config.json"):
        if path := transformers.utils.cached_file(place, name, _raise_exceptions_for_missing_entries=False):
            return json.loads(Path(path).read_bytes())
    raise FileNotFoundError("it has no preprocessor_config.json, which says how pixels are scaled")
