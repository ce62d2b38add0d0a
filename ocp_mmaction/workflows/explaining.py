"""Splitting a clip's class scores exactly over time and stream."""

from dataclasses import dataclass

import numpy as np
import torch

from ocp_mmaction.models import FeatureRecognizer, OrderAwareConvHead
from ocp_mmaction.models.branches.network import Network
from ocp_mmaction.models.clips import ClipFeatures


@dataclass(frozen=True, eq=False)
class Explanation:
    """Parts that add up to each class's score before the softmax.

    Attributes:
        streams: The names of the streams that the head reads. If there are several and networks have mixed
            them, those networks come last, as "mixed".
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
    names, steps = list(model.description.streams), int(whole.lengths[0])
    weight, bias = head.fc_cls.whole()
    terms = (weight * head.normalise(head.pooling(whole.frames, whole.lengths))).cpu().double()
    first, stop = head.pooling.spans(whole.frames, whole.lengths)[0].cpu().T

    # In the rows of filters the channel varies fastest. The networks' values follow them.
    branches = head.pooling.branches
    mixed = len(branches.networks) * Network.out_features if branches else 0
    stream = torch.repeat_interleave(torch.tensor(list(model.description.streams.values())))
    stream = stream.repeat((len(first) - mixed) // len(stream))
    if mixed and len(names) > 1:
        names.append("mixed")
    stream = torch.cat([stream, torch.full((mixed,), len(names) - 1)])

    # A term raises the evidence where its window begins, and lowers it again where that ends.
    changes, each_step = terms.new_zeros(len(terms), len(names) * (steps + 1)), terms / (stop - first)
    changes.index_add_(1, stream * (steps + 1) + first, each_step)
    changes.index_add_(1, stream * (steps + 1) + stop, -each_step)
    evidence = changes.unflatten(1, (len(names), -1)).cumsum(dim=2)[:, :, :steps]

    share, whole_video = 1.0, None
    if model.fusion and batch.video is not None:
        share, svm_share = model.fusion.mix.tolist()
        whole_video = svm_share * model.fusion.margins(batch.video)[0].cpu().numpy()
    return Explanation(names, share * evidence.numpy(), share * bias.cpu().numpy(), whole_video)
