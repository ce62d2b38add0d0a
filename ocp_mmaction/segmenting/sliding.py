"""Functions of a step's surroundings, on a sequence that arrives in pieces."""

from collections.abc import Callable

import torch
from torch import Tensor

_BLOCK = 4096  # steps that are worked on at once
# The mean of one step for so many of the reach stands for those outside. A lone step's noise, repeated for
# a long reach, would be taken for a lasting change.
_REACH_FOR_A_STEP = 16


class Sliding:
    """Gives each step's result once `reach` more steps are in. The ends stand for what is outside.

    Args:
        function: From `(steps + 2 * reach, channels)` to `(steps, results)`.
        reach: How many steps it reads on either side.
    """

    def __init__(self, function: Callable[[Tensor], Tensor], reach: int) -> None:
        self._function, self._reach = function, reach
        self._kept = torch.empty(0)
        self._has_start = False

    def __call__(self, steps: Tensor, last: bool) -> Tensor | None:
        """The results that these steps complete, if any. With `last`, the sequence ends here."""
        rows = torch.cat([self._kept, steps]) if len(self._kept) else steps
        if not self._has_start:
            if len(rows) < (1 if last else _end_steps(self._reach)):
                self._kept = rows.clone()
                return None
            rows, self._has_start = _with_start(rows, self._reach), True
        if last:
            rows = _with_end(rows, self._reach)
        margin = 2 * self._reach
        ready, block = max(len(rows) - margin, 0), max(_BLOCK, margin)
        self._kept = rows[ready:].clone()
        results = [self._function(rows[first : first + block + margin]) for first in range(0, ready, block)]
        return torch.cat(results) if results else None


def with_ends(steps: Tensor, reach: int) -> Tensor:
    """A whole sequence, with its ends repeated for the steps outside it."""
    return _with_end(_with_start(steps, reach), reach)


def _end_steps(reach: int) -> int:
    return max(1, reach // _REACH_FOR_A_STEP)


def _with_start(steps: Tensor, reach: int) -> Tensor:
    return torch.cat([steps[: _end_steps(reach)].mean(dim=0).expand(reach, -1), steps])


def _with_end(steps: Tensor, reach: int) -> Tensor:
    return torch.cat([steps, steps[-_end_steps(reach) :].mean(dim=0).expand(reach, -1)])
