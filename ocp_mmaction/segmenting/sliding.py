"""Functions of a step's surroundings, on a sequence that arrives in pieces."""

from collections.abc import Callable

import torch
from torch import Tensor

_BLOCK = 4096  # steps that are worked on at once


class Sliding:
    """Gives each step's result once `reach` more steps are in. The end steps stand for those outside.

    Args:
        function: From `(steps + 2 * reach, channels)` to `(steps, results)`.
        reach: How many steps it reads on either side.
    """

    def __init__(self, function: Callable[[Tensor], Tensor], reach: int) -> None:
        self._function, self._reach = function, reach
        self._kept: Tensor | None = None

    def __call__(self, steps: Tensor, last: bool) -> Tensor | None:
        """The results that these steps complete, if any. With `last`, the sequence ends here."""
        if self._kept is None:
            if not len(steps):
                return None
            self._kept = steps[:1].expand(self._reach, -1)
        rows = torch.cat([self._kept, steps])
        if last:
            rows = torch.cat([rows, rows[-1:].expand(self._reach, -1)])
        margin = 2 * self._reach
        ready, block = max(len(rows) - margin, 0), max(_BLOCK, margin)
        self._kept = rows[ready:].clone()
        results = [self._function(rows[first : first + block + margin]) for first in range(0, ready, block)]
        return torch.cat(results) if results else None


def with_ends(steps: Tensor, reach: int) -> Tensor:
    """A whole sequence, with its first and last step repeated for those outside it."""
    return steps[torch.arange(-reach, len(steps) + reach).clamp(0, len(steps) - 1)]
