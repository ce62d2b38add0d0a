"""The heads with what mmaction2 asks of one: losses, and predictions from several views."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import torch
from mmaction.models.heads import BaseHead
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch import Tensor

from ocp_mmaction import models
from ocp_mmaction.errors import InputError

_STOCK_HEAD_OPTIONS = {"consensus", "dropout_ratio", "init_std", "is_shift", "spatial_type"}


class TrainableHead(BaseHead):
    """Follows a `CheckedHead` among a class's bases, and takes its sizes.

    Args:
        average_clips: How the scores of a video's views are combined.
        **kwargs: `BaseHead`'s other arguments.
    """

    misfit: str | None
    probabilities: Callable[[Tensor], Tensor]

    def __init__(self, average_clips: str = "prob", **kwargs: Any) -> None:
        if inherited := sorted(_STOCK_HEAD_OPTIONS & set(kwargs)):
            raise InputError(
                f"cls_head has {', '.join(inherited)}, which only stock heads take. "
                "Add _delete_=True to cls_head, so that it inherits nothing."
            )
        if unknown := sorted(set(kwargs) - set(signature(BaseHead).parameters)):
            raise InputError(
                f"cls_head.{unknown[0]} is no option of {type(self).__name__}. Correct or remove it."
            )
        if self.multi_class:
            kwargs.setdefault("loss_cls", dict(type="BCELossWithLogits"))
        kwargs |= dict(multi_class=self.multi_class, average_clips=average_clips)
        super().__init__(self.num_classes, self.in_channels, **kwargs)
        # `BaseHead` would put its accuracies on the device in float64, which Apple's GPU lacks.
        self._ranks: tuple[int, ...] = self.topk
        self.topk: tuple[int, ...] = ()

    def loss(self, feats: Any, data_samples: list[ActionDataSample], **kwargs: Any) -> dict[str, Tensor]:
        """The losses of a batch that has one view of each video."""
        self.misfit = None
        return self.loss_by_feat(self(feats, **kwargs), data_samples)

    def loss_by_feat(self, cls_scores: Tensor, data_samples: list[ActionDataSample]) -> dict[str, Tensor]:
        """The losses of these scores."""
        if len(cls_scores) != len(data_samples):
            raise InputError(
                f"Training takes one view of each video, not {len(cls_scores)} of {len(data_samples)}. Set "
                "the training sampler's num_clips to cls_head.num_segments, or on a 3-D recognizer to 1."
            )
        scores = cls_scores.float() + self.log_prior  # `BaseHead` hands them to NumPy, which has no bfloat16
        return self._accuracies(scores.detach(), data_samples) | super().loss_by_feat(scores, data_samples)

    def _accuracies(self, scores: Tensor, data_samples: list[ActionDataSample]) -> dict[str, Tensor]:
        labels = torch.stack([sample.gt_label.flatten() for sample in data_samples])
        if labels.shape[1] > 1:  # several labels, or mixed ones
            return {}
        hits = scores.argsort(dim=1, descending=True) == labels.to(scores.device)
        return {f"top{rank}_acc": hits[:, :rank].any(dim=1).float().mean() for rank in self._ranks}

    def average_clip(self, cls_scores: Tensor, num_segs: int = 1) -> Tensor:
        """Combine each video's views."""
        if self.average_clips == "prob":
            return self.probabilities(cls_scores.float()).unflatten(0, (-1, num_segs)).mean(dim=1)
        return super().average_clip(cls_scores.float(), num_segs)


@MODELS.register_module()
class OrderAwareConvHead(models.OrderAwareConvHead, TrainableHead):
    """`models.OrderAwareConvHead`, which here takes `BaseHead`'s arguments too."""


@MODELS.register_module()
class BaselinePoolingHead(models.BaselinePoolingHead, TrainableHead):
    """`models.BaselinePoolingHead`, which here takes `BaseHead`'s arguments too."""
