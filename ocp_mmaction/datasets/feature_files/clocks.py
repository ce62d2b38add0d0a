"""A table's column of times or row numbers, which must agree with the rate that its rows are given."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocp_mmaction.errors import InputError

_TELLS_TIME = re.compile(r"time|sec|milli|\bms\b|\bt\b", re.IGNORECASE)
_TICKS_A_SECOND = (1, 1e3, 1e6, 1e9)
_SLACK_SECONDS, _SLACK_ROWS = 0.5, 2  # by which a row may miss its place, as jitter does
_RATE_SLACK = 0.02  # a sensor's own clock is seldom exact


class Clock(NamedTuple):
    """A column's title, its rising values, and the line of each."""

    title: str
    values: np.ndarray
    lines: np.ndarray

    def rate_near(self, fps: float) -> float | None:
        """Its rows a second, in the unit that comes nearest to `fps`. None if it may only count the rows."""
        steps = np.diff(self.values)
        if not _TELLS_TIME.search(self.title) or (steps == 1).all() or not steps.mean() > 0:
            return None
        rates = (float(ticks / steps.mean()) for ticks in _TICKS_A_SECOND)
        return min(rates, key=lambda rate: abs(np.log(rate / fps)))

    def late_start(self, fps: float) -> float:
        """The second that it shows in the first row, or 0 if that is about the start."""
        rate = self.rate_near(fps)
        start = float(self.values[0] / np.diff(self.values).mean() / rate) if rate else 0
        return start if start > max(_SLACK_SECONDS, _SLACK_ROWS / fps) else 0

    def require_rate(self, path: Path, fps: float) -> None:
        """Refuse rows that are not evenly spaced, or that come at another rate."""
        rows, steps = len(self.values), np.diff(self.values)
        if rows < 3 or not (step := steps.mean()) > 0:
            return
        misplaced = np.abs((self.values - self.values[0]) / step - np.arange(rows)).max()
        if misplaced > max(_SLACK_ROWS, _SLACK_SECONDS * fps):
            row = int(steps.argmax()) + 1
            raise InputError(
                f"{path}, line {self.lines[row]}: column {self.title} goes from {self.values[row - 1]:g} to "
                f"{self.values[row]:g}, so the rows are not evenly spaced, and events would get wrong times. "
                "Resample the rows to one rate, or split the file at its gaps."
            )
        rate = self.rate_near(fps) or fps
        if abs(rate / fps - 1) > _RATE_SLACK and abs(rows / rate - rows / fps) > _SLACK_SECONDS:
            raise InputError(
                f"{path}: column {self.title} shows {rate:.4g} rows a second, not {fps:g}. Give that rate "
                "(--fps), or remove the column if it is in another unit than seconds or their thousandths."
            )
