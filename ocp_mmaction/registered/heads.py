"""The heads with what mmaction2 asks of one: losses, and predictions from several views."""

from collections.abc import Callable
from typing import Any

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
        if self.multi_class:
            kwargs.setdefault("loss_cls", dict(type="BCELossWithLogits"))
        kwargs |= dict(multi_class=self.multi_class, average_clips=average_clips)
        super().__init__(self.num_classes, self.in_channels, **kwargs)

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
        # The accuracy goes through NumPy, which has no bfloat16.
        return super().loss_by_feat(cls_scores.float() + self.log_prior, data_samples)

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
