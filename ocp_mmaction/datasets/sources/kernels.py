"""Laying one series over another, in time that is in proportion to their length.

A series is (time, channels) float32. Many lie end to end in `steps`, the nth from `starts[n]` to
`starts[n + 1]`. A match gives, for each step of the shorter series, its step in the longer one, or -1.
"""

import numpy as np

from ocp_mmaction.kernels.jit import kernel, subroutine

_PROBE = 3  # steps that are sought in the other series
_LEAST_STEPS = 4
_LEAST_OF_SHORT, _LEAST_OF_LONG = 0.6, 0.25  # shares that must overlap
UNLIKE = 2.0  # the greatest distance between unit vectors
_TINY = 1e-30


@subroutine
def _squared_gap(first: np.ndarray, step: int, second: np.ndarray, other: int) -> float:
    total = np.float32(0)
    for channel in range(first.shape[1]):
        gap = first[step, channel] - second[other, channel]
        total += gap * gap
    return float(total)


@subroutine
def _sought_offset(short: np.ndarray, long: np.ndarray, start: int, stop: int) -> int:
    """Where `short` starts in `long`, going by the liveliest moment between two of its steps."""
    probe, liveliest = start, -1.0
    for step in range(start, stop):
        change = _squared_gap(short, step, short, step + _PROBE - 1)
        if change > liveliest:
            probe, liveliest = step, change
    found, least = probe, np.inf
    for place in range(len(long) - _PROBE + 1):
        gap = 0.0
        for step in range(_PROBE):
            if gap < least:
                gap += _squared_gap(short, probe + step, long, place + step)
        if gap < least:
            found, least = place, gap
    return found - probe


@subroutine
def _shifted_gap(short: np.ndarray, long: np.ndarray, offset: int) -> float:
    start, stop = max(0, -offset), min(len(short), len(long) - offset)
    if stop - start < max(_LEAST_OF_SHORT * len(short), _LEAST_OF_LONG * len(long)):
        return np.inf
    gap = 0.0
    for step in range(start, stop):
        gap += _squared_gap(short, step, long, step + offset)
    return gap / (stop - start)


@subroutine
def _stretched_gap(short: np.ndarray, long: np.ndarray, match: np.ndarray) -> float:
    """Match the two from end to end. A change of rate rounds in its own way, so each step has some play."""
    rate, total = len(long) / len(short), 0.0
    for step in range(len(short)):
        least = np.inf
        for other in range(max(0, int(step * rate) - 1), min(len(long), int((step + 1) * rate) + 1)):
            gap = _squared_gap(short, step, long, other)
            if gap < least:
                match[step], least = other, gap
        total += least
    return total / len(short)


@subroutine
def _best_match(short: np.ndarray, long: np.ndarray) -> np.ndarray:
    match = np.full(len(short), -1)
    if len(short) < _LEAST_STEPS:
        return match
    least = _stretched_gap(short, long, match) if len(short) < len(long) else np.inf
    probes = len(short) - _PROBE + 1
    early, late = (
        _sought_offset(short, long, 0, probes // 2),
        _sought_offset(short, long, probes // 2, probes),
    )
    for offset in (0, early, late):
        gap = _shifted_gap(short, long, offset)
        if gap < least:
            least = gap
            for step in range(len(short)):
                match[step] = step + offset if 0 <= step + offset < len(long) else -1
    return match


@subroutine
def _measure(short: np.ndarray, long: np.ndarray, match: np.ndarray) -> tuple[float, float]:
    """The distance between the matched steps as unit vectors: as they are, and less their means over time."""
    sums = np.zeros((2, short.shape[1]))
    count, first, second, both = 0, 0.0, 0.0, 0.0
    for step in range(len(short)):
        if match[step] >= 0:
            count += 1
            for channel in range(short.shape[1]):
                a, b = np.float64(short[step, channel]), np.float64(long[match[step], channel])
                sums[0, channel] += a
                sums[1, channel] += b
                first, second, both = first + a * a, second + b * b, both + a * b
    if count == 0:
        return UNLIKE, UNLIKE
    whole = _unit_distance(first, second, both, _TINY)
    rounding = 1e-12 * max(first, second) + _TINY
    for channel in range(short.shape[1]):
        a, b = sums[0, channel], sums[1, channel]
        first, second, both = first - a * a / count, second - b * b / count, both - a * b / count
    return whole, _unit_distance(first, second, both, rounding)


@subroutine
def _unit_distance(first: float, second: float, both: float, least: float) -> float:
    if min(first, second) < least:
        return UNLIKE
    return np.sqrt(max(0.0, 2 - 2 * both / np.sqrt(first * second)))


@kernel
def best_match(short: np.ndarray, long: np.ndarray) -> np.ndarray:
    """The match that fits best, of those that a trim or a change of rate can give."""
    return _best_match(short, long)


@subroutine
def _measure_detail(short: np.ndarray, long: np.ndarray, match: np.ndarray) -> tuple[float, float]:
    """The distance between the second differences, and the correlation of the residual from step to step."""
    steps = np.flatnonzero(match >= 0)
    first, second, both, spread, roughness = 0.0, 0.0, 0.0, 0.0, 0.0
    for channel in range(short.shape[1]):
        total, squares, last = 0.0, 0.0, 0.0
        for place in range(len(steps)):
            step = int(steps[place])
            residual = np.float64(short[step, channel]) - long[match[step], channel]
            total, squares = total + residual, squares + residual * residual
            if place > 0:
                roughness += (residual - last) ** 2
            if place > 1:
                a = _bend(short[:, channel], step - 2, step - 1, step)
                b = _bend(long[:, channel], match[step - 2], match[step - 1], match[step])
                first, second, both = first + a * a, second + b * b, both + a * b
            last = residual
        spread += squares - total * total / len(steps)
    return _unit_distance(first, second, both, _TINY), 1 - roughness / (2 * spread + _TINY)


@subroutine
def _bend(values: np.ndarray, before: int, at: int, after: int) -> float:
    return float(values[before]) - 2 * float(values[at]) + float(values[after])


@kernel
def pair_distances(steps: np.ndarray, starts: np.ndarray, pairs: np.ndarray, near: float) -> np.ndarray:
    """(pairs, 4): `_measure` under the best match, then `_measure_detail` where the changes are `near`."""
    distances = np.full((len(pairs), 4), UNLIKE)
    for row in range(len(pairs)):
        short = steps[starts[pairs[row, 0]] : starts[pairs[row, 0] + 1]]
        long = steps[starts[pairs[row, 1]] : starts[pairs[row, 1] + 1]]
        if len(short) > len(long):
            short, long = long, short
        match = _best_match(short, long)
        distances[row, 0], distances[row, 1] = _measure(short, long, match)
        if distances[row, 1] < near:
            distances[row, 2], distances[row, 3] = _measure_detail(short, long, match)
    return distances


@kernel
def summarise(steps: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(3, series, channels): the mean, the standard deviation and the greatest value over time."""
    found = np.empty((3, len(starts) - 1, steps.shape[1]))
    for row in range(len(starts) - 1):
        count = starts[row + 1] - starts[row]
        for channel in range(steps.shape[1]):
            total, squares, peak = 0.0, 0.0, -np.inf
            for step in range(starts[row], starts[row + 1]):
                value = np.float64(steps[step, channel])
                total, squares, peak = total + value, squares + value * value, max(peak, value)
            found[0, row, channel] = total / count
            found[1, row, channel] = np.sqrt(max(0.0, squares / count - (total / count) ** 2))
            found[2, row, channel] = peak
    return found
