"""Splitting a clip's class scores exactly over time and stream."""

from dataclasses import dataclass

import numpy as np
import torch

from ocp_mmaction.models import FeatureRecognizer, OrderAwareConvHead
from ocp_mmaction.workflows.clips import ClipFeatures


@dataclass(frozen=True, eq=False)
class Explanation:
    """Parts that add up to each class's score before the softmax.

    Attributes:
        streams: The names of the streams that the head reads.
        evidence: `(classes, streams, steps)`, measured from the mean training clip.
        constant: `(classes,)`, the classifier's bias.
        whole_video: `(classes,)`, the fused SVM's part, which has no time. None without fusion.
    """

    streams: list[str]
    evidence: np.ndarray
    constant: np.ndarray
    whole_video: np.ndarray | None

    @property
    def scores(self) -> np.ndarray:
        """The sum of all parts, `(classes,)`."""
        fused = 0 if self.whole_video is None else self.whole_video
        return self.evidence.sum(axis=(1, 2)) + self.constant + fused


@torch.no_grad()
def explain(model: FeatureRecognizer, clip: ClipFeatures) -> Explanation:
    """The classifier is linear in the pooled values. Each term is spread evenly over its window."""
    head, batch = model.cls_head, clip.batch(model)
    assert isinstance(head, OrderAwareConvHead)
    [whole] = batch.parts
    widths, steps = model.description.streams, int(whole.lengths[0])
    pooled, [starts] = head.pooling.locate(whole.frames, whole.lengths)
    terms = (head.fc_cls.weight * head.normalise(pooled)).cpu().double()  # (classes, features)
    terms, of_means = terms.tensor_split([len(starts)], dim=1)

    # Windows may reach past both ends of the clip, where its first and last steps are repeated.
    interval = head.pooling.interval
    span = interval + steps
    # The channel varies fastest in the pooled vector.
    stream = torch.repeat_interleave(torch.tensor(list(widths.values())))
    cells = stream.repeat(terms.shape[1] // len(stream)) * span + starts.cpu() + interval
    by_start = terms.new_zeros(len(terms), len(widths) * span).index_add_(1, cells, terms)
    by_start = by_start.unflatten(1, (len(widths), span))
    evidence = terms.new_zeros(len(terms), len(widths), steps)
    for offset in range(interval):
        evidence.index_add_(
            2, (torch.arange(-interval, steps) + offset).clamp(0, steps - 1), by_start / interval
        )
    if head.pooling.with_mean:
        by_stream = torch.stack(
            [part.sum(dim=1) for part in of_means.split(list(widths.values()), dim=1)], dim=1
        )
        evidence += by_stream[:, :, None] / steps

    share, whole_video = 1.0, None
    if model.fusion and batch.video is not None:
        share, svm_share = model.fusion.mix.tolist()
        whole_video = svm_share * model.fusion.margins(batch.video)[0].cpu().numpy()
    return Explanation(
        list(widths), share * evidence.numpy(), share * head.fc_cls.bias.cpu().numpy(), whole_video
    )
