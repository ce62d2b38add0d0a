"""Reading what a backbone returns as `(views, time, channels)` sequences."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ocp_mmaction.errors import InputError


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


@dataclass
class MapReader:
    """Averages a backbone's feature maps over space, and splits them into one sequence for each view.

    Attributes:
        in_channels: The width that a step must have.
        least_steps: Shorter sequences are stretched to this length.
        num_segments: On a 2-D recognizer, the frames in one view.
        frames_per_step: How many frames a 2-D backbone merges into one row.
    """

    in_channels: int
    least_steps: int = 2
    num_segments: int | None = None
    frames_per_step: int = 1

    def __call__(self, x: Any, lengths: Tensor | None, frames: int | None) -> Tensor:
        """Sequences pass as they are. Only a 2-D recognizer gives `frames`, a video's number of them."""
        if frames is None and isinstance(x, Tensor) and x.ndim == 3:
            return x
        if lengths is not None:
            raise InputError("lengths goes with (batch, time, channels) features, not with feature maps.")
        return self._sequences(x, frames)

    def _sequences(self, x: Any, frames: int | None) -> Tensor:
        """One sequence a view, of `least_steps` or more."""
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
        steps: Any = self.least_steps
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
