"""The live tracks: seeding them, moving them along the flow, and turning the good ones into rows."""

import math
from typing import NamedTuple

import numpy as np

from ocp_mmaction.kernels.jit import kernel, subroutine
from ocp_mmaction.trajectories.histograms import row_order, sums_width
from ocp_mmaction.trajectories.pyramid import Pyramid, aligned
from ocp_mmaction.trajectories.settings import INFO, TrackSettings

# In full-size pixels.
_LEAST_SPREAD = math.sqrt(3)
_MOST_SPREAD = 50
_JUMP = 20
_CAMERA_STEP = 1
_JUMP_SHARE = 0.7
_TRAJECTORY = len(INFO)


class Tracks(NamedTuple):
    """Storage for tracks, each of which keeps one slot for life."""

    points: np.ndarray  # (slot, 2): the latest x and y, in the level's pixels
    ages: np.ndarray  # (slot,): steps taken
    sums: np.ndarray  # (slot, temporal cell, histogram values)
    live: np.ndarray  # (level + 1, slot): each level's slots in seeding order, then the free slots
    counts: np.ndarray  # (level + 1,): how much of each row of `live` is used
    links: np.ndarray  # (slot, 2): the describer's working memory
    steps: np.ndarray  # (slot, step, 4): x and y before the step, and the step without camera motion


class TrackPool:
    """The tracks of one video."""

    def __init__(self, pyramid: Pyramid, settings: TrackSettings) -> None:
        self._pyramid, self._settings = pyramid, settings
        grids = pyramid.levels[:, 1:] // settings.stride
        self._cells = int(grids.prod(axis=1).sum())
        self._taken = np.zeros(grids[0, ::-1], bool)
        self._order = row_order(settings)
        # Tracks that end together were seeded together, so there is at most one for each cell.
        self._rows = np.zeros((self._cells, settings.width), np.float32)
        self._paths = np.zeros((self._cells, settings.length + 1, 2), np.float32)
        self.tracks = self._allocate(0)

    def seed(self, strength: np.ndarray, limits: np.ndarray) -> None:
        """Start a track in each empty grid cell that has enough texture."""
        if self.tracks.counts[-1] < self._cells:
            self._grow()
        _seed(self.tracks, self._pyramid.levels, strength, limits, self._settings.stride, self._taken)

    def advance(self, flow: np.ndarray, steady_flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move every track one step. Of those that end well, return the rows and the points.

        The rows' frame, x_pos, y_pos and t_pos are left to the caller.
        """
        pyramid, settings = self._pyramid, self._settings
        least_step = _CAMERA_STEP if settings.stabilize else -1
        count = _advance(
            self.tracks,
            pyramid.levels,
            pyramid.scales,
            flow,
            steady_flow,
            least_step,
            self._order,
            self._rows,
            self._paths,
        )
        return self._rows[:count].copy(), self._paths[:count].copy()

    def _allocate(self, slots: int) -> Tracks:
        lists = len(self._pyramid.levels) + 1
        return Tracks(
            np.zeros((slots, 2), np.float32),
            np.zeros(slots, np.int32),
            aligned(slots, self._settings.temporal_cells, sums_width(self._settings)),
            np.zeros((lists, slots), np.int32),
            np.zeros(lists, np.int64),
            np.zeros((slots, 2), np.int32),
            np.zeros((slots, self._settings.length, 4), np.float32),
        )

    def _grow(self) -> None:
        # Slots that are never used are never touched, so they take no memory.
        old, added = self.tracks, 4 * self._cells
        slots, free = len(old.ages), old.counts[-1]
        self.tracks = new = self._allocate(slots + added)
        for source, target in zip(old, new, strict=True):
            target[tuple(slice(size) for size in source.shape)] = source
        new.live[-1, :added] = np.arange(slots, slots + added)[::-1]
        new.live[-1, added : added + free] = old.live[-1, :free]
        new.counts[-1] += added


@kernel
def _seed(
    tracks: Tracks,
    levels: np.ndarray,
    strength: np.ndarray,
    limits: np.ndarray,
    stride: int,
    taken: np.ndarray,
) -> None:
    points, ages, _, live, counts, _, _ = tracks
    for level in range(len(levels)):
        top, width, height = levels[level]
        rows, columns = height // stride, width // stride
        for row in range(rows):
            for column in range(columns):
                taken[row, column] = False
        for k in range(counts[level]):
            column, row = int(points[live[level, k], 0] / stride), int(points[live[level, k], 1] / stride)
            if row < rows and column < columns:
                taken[row, column] = True
        for row in range(rows):
            for column in range(columns):
                x, y = column * stride + stride // 2, row * stride + stride // 2
                if not taken[row, column] and strength[top + y, x] > limits[level]:
                    counts[-1] -= 1
                    track = live[-1, counts[-1]]
                    points[track, 0], points[track, 1], ages[track] = x, y, 0
                    live[level, counts[level]] = track
                    counts[level] += 1


@subroutine
def _summarise(steps: np.ndarray, x: float, y: float, scale: float, least_step: int, row: np.ndarray) -> bool:
    """Write the shape of a track that ends at (x, y). False if it is still, erratic or the camera's."""
    end_x, end_y = x, y
    sum_x = sum_y = square_x = square_y = length = longest = steady_length = steady_longest = 0.0
    for k in range(len(steps) - 1, -1, -1):
        step = math.sqrt((x - steps[k, 0]) ** 2 + (y - steps[k, 1]) ** 2) * scale
        steady_step = math.sqrt(steps[k, 2] ** 2 + steps[k, 3] ** 2) * scale
        length, longest = length + step, max(longest, step)
        steady_length, steady_longest = steady_length + steady_step, max(steady_longest, steady_step)
        x, y = steps[k, 0], steps[k, 1]
        sum_x, sum_y = sum_x + (x - end_x), sum_y + (y - end_y)
        square_x, square_y = square_x + (x - end_x) ** 2, square_y + (y - end_y) ** 2
    points = len(steps) + 1
    spread_x = math.sqrt(square_x / points - (sum_x / points) ** 2) * scale
    spread_y = math.sqrt(square_y / points - (sum_y / points) ** 2) * scale
    if not _LEAST_SPREAD <= max(spread_x, spread_y) <= _MOST_SPREAD:
        return False
    if longest > max(_JUMP, _JUMP_SHARE * length) or steady_longest <= least_step:
        return False
    row[1], row[2] = (end_x + sum_x / points) * scale, (end_y + sum_y / points) * scale
    row[3], row[4], row[5], row[6] = spread_x, spread_y, length, scale
    for k in range(len(steps)):
        for axis in range(2):
            row[_TRAJECTORY + 2 * k + axis] = steps[k, 2 + axis] * scale / steady_length
    return True


@kernel
def _advance(
    tracks: Tracks,
    levels: np.ndarray,
    scales: np.ndarray,
    flow: np.ndarray,
    steady_flow: np.ndarray,
    least_step: int,
    order: np.ndarray,
    rows: np.ndarray,
    paths: np.ndarray,
) -> int:
    points, ages, sums, live, counts, _, steps = tracks
    length, first_histogram = steps.shape[1], rows.shape[1] - len(order)
    mean = np.float32(1 / (length // sums.shape[1]))
    flat_sums = sums.reshape(len(sums), sums.shape[1] * sums.shape[2])
    written = 0
    for level in range(len(levels)):
        top, width, height = levels[level]
        kept = 0
        for k in range(counts[level]):
            track = live[level, k]
            x, y, age = points[track, 0], points[track, 1], ages[track]
            column, row = min(int(np.rint(x)), width - 1), 2 * (top + min(int(np.rint(y)), height - 1))
            steps[track, age, 0], steps[track, age, 1] = x, y
            steps[track, age, 2], steps[track, age, 3] = (
                steady_flow[row, column],
                steady_flow[row + 1, column],
            )
            x, y = x + flow[row, column], y + flow[row + 1, column]
            inside = 0 < x < width and 0 < y < height
            if inside and age + 1 < length:
                points[track, 0], points[track, 1], ages[track] = x, y, age + 1
                live[level, kept] = track
                kept += 1
                continue
            if inside and _summarise(steps[track], x, y, scales[level], least_step, rows[written]):
                for index in range(len(order)):
                    rows[written, first_histogram + index] = flat_sums[track, order[index]] * mean
                for step in range(length):
                    for axis in range(2):
                        paths[written, step, axis] = steps[track, step, axis] * scales[level]
                paths[written, length, 0], paths[written, length, 1] = x * scales[level], y * scales[level]
                written += 1
            live[-1, counts[-1]] = track
            counts[-1] += 1
        counts[level] = kept
    return written
