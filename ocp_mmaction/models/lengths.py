"""Length is not a class: shortened copies of the videos of classes whose training videos are longer.

Maxima grow with length, and an outline gets smoother. A video may be longer because more was recorded, which
cropping undoes, or because it is slower, which thinning undoes.
"""

import torch
from torch import Tensor

from ocp_mmaction.models.examples import Examples

_LONGER = 1.5  # times the shortest class's median length
_MOST_SHORTENING = 8


def shorter_lengths(lengths: Tensor, examples: Examples) -> Tensor:
    """For each video of a long class, a length drawn from the shortest class. Other videos keep theirs."""
    classes = [members for members in (examples.targets & ~examples.validation[:, None]).T if members.any()]
    shortest = min((lengths[members] for members in classes), key=lambda each: int(each.median()))
    is_long = torch.zeros(len(lengths), dtype=torch.bool)
    for members in classes:
        if lengths[members].median() >= _LONGER * shortest.median():
            is_long |= members
    drawn = shortest[torch.randint(len(shortest), lengths.shape, generator=torch.Generator().manual_seed(0))]
    return torch.where(is_long, drawn.clamp(lengths // _MOST_SHORTENING, lengths), lengths)


def cropped_and_thinned(x: Tensor, lengths: Tensor, shorter: Tensor) -> list[Tensor]:
    """A padded batch of each video's middle `shorter` frames, and one of as many evenly spaced frames."""
    lengths, shorter = lengths[:, None], shorter[:, None]
    steps = torch.arange(int(shorter.max())).minimum(shorter - 1)
    choices = steps + (lengths - shorter) // 2, (2 * steps + 1) * lengths // (2 * shorter)
    return [x[torch.arange(len(x))[:, None], frames] for frames in choices]
