"""What lets a head stand on any mmaction2 backbone: reading its feature maps as sequences."""

from typing import Any

import torch
from mmaction.structures import ActionDataSample
from torch import Tensor

from ocp_mmaction.errors import InputError, checked_count
from ocp_mmaction.models.head import PoolingHead
from ocp_mmaction.models.stock import adapt_stock_models_to
from ocp_mmaction.pooling import OrderAwarePooling

_STOCK_HEAD_OPTIONS = {"consensus", "dropout_ratio", "init_std", "is_shift", "spatial_type"}


def stretch(x: Tensor, steps: int) -> Tensor:
    """Resample `(batch, time, channels)` linearly to `steps`, two or more, keeping the first and the last."""
    last = x.shape[1] - 1
    scaled = torch.arange(steps, device=x.device) * last
    before = scaled // (steps - 1)
    fraction = (scaled - before * (steps - 1)).to(x.dtype) / (steps - 1)  # ONNX export has no symbolic %
    start, end = x.index_select(1, before), x.index_select(1, (before + 1).clamp(max=last))
    return start + fraction[:, None] * (end - start)


def _average_space(x: Tensor, keep: int) -> Tensor:
    """Average all but the first `keep` axes. Half precision would round away small changes over time."""
    return x.unsqueeze(-1).flatten(keep).mean(-1, dtype=torch.promote_types(x.dtype, torch.float32))


class BackboneHead(PoolingHead):
    """A pooling head that also takes a backbone's feature maps, and gives one row of scores for each view.

    Args:
        *args: `PoolingHead`'s arguments.
        num_segments: On a 2-D recognizer, the frames in one view.
        **kwargs: `PoolingHead`'s arguments.

    Attributes:
        frames_per_step: How many frames a 2-D backbone merges into one row.
    """

    pooling: OrderAwarePooling

    def __init__(self, *args: Any, num_segments: int | None = None, **kwargs: Any) -> None:
        if inherited := sorted(_STOCK_HEAD_OPTIONS & set(kwargs)):
            raise InputError(
                f"cls_head has {', '.join(inherited)}, which only stock heads take. "
                "Add _delete_=True to cls_head, so that it inherits nothing."
            )
        super().__init__(*args, **kwargs)
        self.num_segments = None if num_segments is None else checked_count("num_segments", num_segments)
        self.frames_per_step = 1
        self._not_in_checkpoint: list[str] = []

    def forward(self, x: Any, lengths: Tensor | None = None, **kwargs: Any) -> Tensor:
        """Class scores, before the softmax, of `(batch, time, channels)` or of what a backbone returns."""
        frames = kwargs.get("num_segs")  # only a 2-D recognizer passes this
        if frames is not None or not isinstance(x, Tensor) or x.ndim != 3:
            if lengths is not None:
                raise InputError("lengths goes with (batch, time, channels) features, not with feature maps.")
            x = self._sequences(x, frames)
        return super().forward(x, lengths)

    def _sequences(self, x: Any, frames: int | None) -> Tensor:
        """One sequence a view, long enough for each segment of the pyramid to have a window of its own."""
        pathways = [self._steps(maps, frames) for maps in self._pathways(x)]
        if (width := sum([pathway.shape[2] for pathway in pathways])) != self.in_channels:
            raise InputError(
                f"The backbone gives {width} channels, but cls_head.in_channels is {self.in_channels}. "
                f"Set it to {width}."
            )
        if all([pathway.shape[1] == 1 for pathway in pathways]):
            raise InputError(
                "The backbone leaves one time step, so there is no order to read. Sample more frames "
                "(clip_len, or num_clips and num_segments), lower its temporal strides, or remove the neck."
            )
        steps: Any = self.pooling.interval + self.pooling.stride * (max(self.pooling.pyramid) - 1)
        for pathway in pathways:
            steps = torch.sym_max(steps, pathway.shape[1])
        return torch.cat([stretch(pathway, steps) for pathway in pathways], dim=2)

    def _pathways(self, x: Any) -> list[Tensor]:
        """Both of SlowFast's maps, or the last stage of a backbone that returns several."""
        if isinstance(x, Tensor):
            return [x]
        maps = [each if isinstance(each, Tensor) else each[0] for each in x]  # MViT: (patches, class token)
        return maps if sum([each.shape[1] for each in maps]) == self.in_channels else maps[-1:]

    def _steps(self, maps: Tensor, frames: int | None) -> Tensor:
        """`(views, time, channels)`, from `(views, channels, time, h, w)` or from one row a frame."""
        if maps.ndim == 5:
            sequences = _average_space(maps, keep=3).transpose(1, 2)
            # `fcn_test` has stacked a 2-D backbone's rows, by a count that need not be a view's.
            return sequences if frames is None else self._views(sequences.flatten(0, 1), frames)
        if maps.ndim == 4 or (maps.ndim == 2 and frames is not None):
            return self._views(_average_space(maps, keep=2), frames)
        raise InputError(
            f"Features of shape {tuple(maps.shape)} have no time axis. Give (batch, time, channels), or "
            "set model.backbone to one that returns (batch, channels, time, height, width)."
        )

    def _views(self, rows: Tensor, frames: int | None) -> Tensor:
        """Split one row a step into views. A video's crops and clips follow one another."""
        if self.num_segments is None:
            raise InputError("Set cls_head.num_segments to the frames in one view (the sampler's num_clips).")
        steps = self.num_segments // self.frames_per_step
        if (frames or 0) % self.num_segments or rows.shape[0] % steps:
            raise InputError(
                f"{frames or rows.shape[0]} frames are not whole views of cls_head.num_segments, "
                f"{self.num_segments}. Set the sampler's num_clips to it in every pipeline, and use no neck."
            )
        return rows.unflatten(0, (-1, steps))

    def loss(self, feats: Any, data_samples: list[ActionDataSample], **kwargs: Any) -> dict[str, Tensor]:
        """The losses of a batch that has one view of each video."""
        self._not_in_checkpoint = []
        scores = self(feats, **kwargs).float()  # the accuracy goes through NumPy, which has no bfloat16
        if len(scores) != len(data_samples):
            raise InputError(
                f"Training takes one view of each video, not {len(scores)} of {len(data_samples)}. Set the "
                "training sampler's num_clips to cls_head.num_segments, or on a 3-D recognizer to 1."
            )
        return self.loss_by_feat(scores, data_samples)

    def predict(
        self, feats: Any, data_samples: list[ActionDataSample], **kwargs: Any
    ) -> list[ActionDataSample]:
        """The samples, each with the mean of its views' predictions."""
        if self._not_in_checkpoint:
            raise InputError(
                f"The checkpoint was trained with another head: its {self._not_in_checkpoint[0]} is missing "
                "or of another shape. Test it with its own config, or train from it with load_from."
            )
        return self.predict_by_feat(self(feats, **kwargs).float(), data_samples)

    def average_clip(self, cls_scores: Tensor, num_segs: int = 1) -> Tensor:
        """Combine each video's views. Classes that can occur together do not share one softmax."""
        if self.multi_class and self.average_clips == "prob":
            return cls_scores.sigmoid().unflatten(0, (-1, num_segs)).mean(dim=1)
        return super().average_clip(cls_scores, num_segs)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        """Note weights that mmengine would only warn about. Training can do without them; testing cannot."""
        self._not_in_checkpoint = [
            name
            for name, tensor in self.state_dict(prefix=prefix).items()
            if name not in state_dict or state_dict[name].shape != tensor.shape
        ]
        super()._load_from_state_dict(state_dict, prefix, *args)


adapt_stock_models_to(BackboneHead)
