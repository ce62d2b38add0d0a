"""Making stock backbones hand over their time axis, and freezing one."""

from functools import partial
from typing import Any

import torch
from mmaction.models import BaseRecognizer, Recognizer2D, RecognizerGCN, TimeSformer, VisionTransformer
from mmaction.registry import MODELS
from torch import Tensor, nn
from typing_extensions import Self

from ocp_mmaction.errors import InputError


def keep_time_axis(recognizer: BaseRecognizer) -> None:
    """Fit a recognizer's backbone to its order-aware head. No weight changes its name or shape."""
    backbone = recognizer.backbone
    if isinstance(recognizer, Recognizer2D):
        _agree_on_segments(recognizer)
        if getattr(backbone, "output_fmt", None) == "NHWC":  # timm's Swin, which mmaction2 takes for NCHW
            recognizer.feature_shape = "NHWC"
    elif isinstance(recognizer, RecognizerGCN):
        backbone.register_forward_hook(_skeletons_as_maps)
    else:
        return_maps(backbone)


def return_maps(backbone: nn.Module) -> None:
    """Make the transformers that end in one vector return `(batch, channels, time, rows, columns)`."""
    if isinstance(backbone, VisionTransformer):
        backbone.return_feat_map = True
        if backbone.fc_norm is not None:
            backbone.register_forward_hook(_normalise_each_step)
    elif isinstance(backbone, TimeSformer):
        if backbone.attention_type == "space_only":
            backbone.transformer_layers.register_forward_hook(partial(_class_tokens, backbone.num_frames))
        backbone.norm.register_forward_hook(
            partial(_tokens_as_maps, backbone.num_frames, backbone.attention_type != "space_only")
        )


def _agree_on_segments(recognizer: Recognizer2D) -> None:
    backbone, reader = recognizer.backbone, recognizer.cls_head.as_sequences
    if reader.num_segments is None:
        raise InputError(
            "A 2-D recognizer joins a video's crops and clips into one run of frames. "
            "Set cls_head.num_segments to the frames in one view (the training sampler's num_clips)."
        )
    if getattr(backbone, "num_segments", reader.num_segments) != reader.num_segments:
        raise InputError(
            f"The backbone shifts within {backbone.num_segments} frames, but the head reads "
            f"{reader.num_segments}. Give backbone.num_segments and cls_head.num_segments the same value."
        )
    if getattr(backbone, "temporal_pool", False):
        reader.frames_per_step = 2


def _skeletons_as_maps(_: nn.Module, __: Any, features: Tensor) -> Tensor:
    """A GCN returns `(batch, people, channels, time, joints)`. People and joints are its space."""
    return features.movedim(1, 3)


def _normalise_each_step(backbone: VisionTransformer, _: Any, maps: Tensor) -> Tensor:
    """VideoMAE normalises the mean of all its tokens, and skips that when it returns maps."""
    return backbone.fc_norm(maps.mean(dim=(3, 4)).transpose(1, 2)).transpose(1, 2)[..., None, None]


def _class_tokens(frames: int, _: nn.Module, __: Any, tokens: Tensor) -> Tensor:
    """Space-only TimeSformer goes on to average over frames. Give every frame all frames' class tokens."""
    return tokens[:, 0].unflatten(0, (-1, frames)).repeat_interleave(frames, dim=0)


def _tokens_as_maps(frames: int, has_class_token: bool, _: nn.Module, __: Any, tokens: Tensor) -> Tensor:
    """TimeSformer returns only the first token. Put `(channels, time, patches, 1)` in its place."""
    patches = tokens[:, int(has_class_token) :].unflatten(1, (-1, frames))
    return patches.permute(0, 3, 2, 1)[:, None, ..., None]


@MODELS.register_module()
class FrozenRecognizer2D(Recognizer2D):
    """`Recognizer2D` that trains only its head. timm's backbones have no `frozen_stages` to do that with."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.backbone.requires_grad_(False).eval()
        if self.backbone_from == "timm":  # faster, but some of mmaction2's own backbones cannot take it
            self.backbone.to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> Self:
        """Keep the backbone's batch statistics fixed too."""
        super().train(mode)
        self.backbone.eval()
        return self
