"""The classifier's start: a convex solution, with its settings chosen on held-out videos.

SGD from zero falls well short on inputs this wide. Ridge regression to the labels has a closed form, and so
do its scores for each source when that is left out. Their likelihood is differentiable, which lets a few
steps of L-BFGS choose each contrast's share of the variance, the ridge and the calibration.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ocp_mmaction.errors import InputError
from ocp_mmaction.models.calibration import Calibration, Prior, most_probable
from ocp_mmaction.models.contrasts import Contrasts, combine_rows
from ocp_mmaction.models.examples import SEARCH_VIDEOS, Examples
from ocp_mmaction.models.head import PoolingHead
from ocp_mmaction.models.ridge import left_out_outputs, ridge_classifier

_RIDGE = Prior(0.3, 1.5)
_CALIBRATION = Calibration.priors(temperature=Prior(10.0, 1.0))
_SHARE_SPREAD = 0.5
_FEWEST_FEATURES = 12
_SEARCHED, _SEARCHED_A_CLASS = 700, 15  # videos that are enough to choose a dozen numbers


@dataclass(frozen=True)
class Start:
    """A linear classifier on pooled vectors less their mean.

    Attributes:
        mean: That of each pooled value over the training videos.
        variance: Likewise.
        videos: How many those were.
        weight: `(classes, features)`.
        bias: `(classes,)`.
        held_out: `(videos, classes)`, each video's scores from a fit without its source.
    """

    mean: Tensor
    variance: Tensor
    videos: int
    weight: Tensor
    bias: Tensor
    held_out: Tensor

    def install(self, head: PoolingHead) -> None:
        """Fix a head's normalisation, and make its classifier this one."""
        head.normalise.fix(self.mean, self.variance, self.videos)
        gain = head.normalise.gain.cpu()
        head.fc_cls.weight.data.copy_(torch.where(gain > 0, self.weight / gain, 0))
        head.fc_cls.bias.data.copy_(self.bias)


def find_start(
    pooled: Tensor,
    streams: Sequence[int],
    row_groups: Sequence[int],
    examples: Examples,
    ignored: Tensor | None = None,
) -> Start:
    """Fit a linear classifier.

    Args:
        pooled: `(videos, features)`, which this overwrites. Validation videos come after the training videos.
        streams: Widths of the streams that a row of pooled values is made of.
        row_groups: How many rows each group has. Those of one group are contrasted.
        examples: The videos.
        ignored: `(directions, features)`. Moving a pooled vector along these changes no score.
    """
    videos = int((~examples.validation).sum())
    variance, mean = torch.var_mean(pooled[:videos], dim=0, correction=0)
    if not variance.sum().isfinite():
        raise InputError("The features are too large to square in single precision. Scale them down.")
    pooled -= mean
    axes = _orthonormal(pooled[:0] if ignored is None else ignored)
    pooled.addmm_(pooled @ axes.T, axes, alpha=-1)
    blocks = _blocks(pooled, streams, row_groups)
    bases, ridge = _choose_bases(blocks, videos, examples)
    for basis, values in zip(bases, blocks, strict=True):
        combine_rows(basis, values)
    weight, bias, left_out = ridge_classifier(pooled[:videos], ridge, examples[:videos])
    outputs = torch.cat([left_out, pooled[videos:] @ weight.T + bias])
    for basis, values in zip(bases, _blocks(weight, streams, row_groups), strict=True):
        combine_rows(basis.T, values)
    weight.addmm_(weight @ axes.T, axes, alpha=-1)

    log_loss = examples.judging()
    best = most_probable(lambda each: log_loss(Calibration.of_values(each, examples)(outputs)), _CALIBRATION)
    calibrate = Calibration.of_values(best, examples)
    weight *= calibrate.gain[:, None]
    bias, held_out = calibrate(bias), calibrate(outputs)
    common = 0 if examples.multi_label else bias.mean()  # which a softmax ignores
    return Start(mean, variance, videos, weight, (bias - common).float(), (held_out - common).float())


def search(grams: Tensor, shares: Tensor, examples: Examples) -> tuple[Tensor, float]:
    """Choose the shares and the ridge under which held-out videos are most likely.

    Args:
        grams: Each part's products between videos, `(parts, videos, videos)`, with mean diagonal 1 at most.
        shares: Each part's share before any evidence.
        examples: The videos.
    """
    judge = examples.judging()

    def log_loss(values: Tensor) -> Tensor:
        ridge, calibration, shares = values.split([1, len(_CALIBRATION), len(grams)])
        gram = torch.tensordot((shares / shares.sum()).float(), grams, dims=1)
        outputs = left_out_outputs(gram, ridge, examples)
        return judge(Calibration.of_values(calibration, examples)(outputs))

    best = most_probable(
        log_loss, [_RIDGE, *_CALIBRATION, *(Prior(share, _SHARE_SPREAD) for share in shares.tolist())]
    )
    shares = best[-len(grams) :]
    return (shares / shares.sum()).float(), float(best[0])


def _choose_bases(blocks: list[Tensor], videos: int, examples: Examples) -> tuple[list[Tensor], float]:
    """For each block, the matrix that turns its rows into weighted contrasts; and the ridge."""
    contrasts = [Contrasts.fit(values[:videos]) for values in blocks]
    enough = max(_SEARCHED, _SEARCHED_A_CLASS * examples.targets.shape[1])
    rows = examples.balanced_rows(min(enough, SEARCH_VIDEOS))
    grams = [
        gram for each, values in zip(contrasts, blocks, strict=True) for gram in each.grams(values[rows])
    ]
    shares, ridge = search(torch.stack(grams), torch.cat([each.shares for each in contrasts]), examples[rows])
    by_block = shares.split([len(each.parts) for each in contrasts])
    return [each.scaled(share) for each, share in zip(contrasts, by_block, strict=True)], ridge


def _orthonormal(vectors: Tensor) -> Tensor:
    """Rows that span the same space. Where it would be much of a very short vector, there are none."""
    if not vectors.any() or vectors.shape[1] < _FEWEST_FEATURES:
        return vectors[:0]
    _, sizes, axes = torch.linalg.svd(vectors, full_matrices=False)
    return axes[sizes > 1e-4 * sizes[0]]


def _blocks(vectors: Tensor, streams: Sequence[int], row_groups: Sequence[int]) -> list[Tensor]:
    """Views of `(count, features)` as `(count, rows, channels)`, for each group of rows and stream."""
    groups = vectors.unflatten(1, (-1, sum(streams))).split(list(row_groups), dim=1)
    return [block for group in groups for block in group.split(list(streams), dim=2)]
