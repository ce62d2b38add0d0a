"""Motion features: what is fitted on training videos to turn trajectories into vectors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from typing_extensions import Self

from ocp_mmaction.digests import digest_arrays
from ocp_mmaction.encoding import SignatureReduction, TrajectoryEncoder
from ocp_mmaction.encoding.projection import PrincipalReduction
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.features.settings import MotionSettings
from ocp_mmaction.parallel.cores import map_on_cores
from ocp_mmaction.trajectories import TrackSettings, Trajectories

_PCA_FRAMES_A_VIDEO = 4


def pack_trajectories(trajectories: Trajectories) -> np.ndarray:
    """Trajectories as the store keeps them: positions in single precision and descriptors in half.

    Fresh trajectories go through this too, so that they encode exactly as stored ones do.
    """
    start = trajectories.settings.columns["trajectory"].start
    layout = [("info", "<f4", start), ("desc", "<f2", trajectories.settings.width - start)]
    packed = np.empty(len(trajectories), layout)
    packed["info"], packed["desc"] = trajectories.rows[:, :start], trajectories.rows[:, start:]
    return packed


def unpack_trajectories(packed: np.ndarray, settings: TrackSettings) -> Trajectories:
    """The inverse of `pack_trajectories`."""
    return Trajectories(np.hstack([packed["info"], packed["desc"]], dtype=np.float32), settings)


@dataclass(frozen=True, eq=False)
class MotionCodebook:
    """PCA and mixtures for the Fisher vectors, and the supervised reduction of a frame's vector."""

    fisher: TrajectoryEncoder
    reduction: SignatureReduction | PrincipalReduction | None

    @property
    def streams(self) -> list[str]:
        """The names of what it makes."""
        return ["motion", "global"] if self.reduction else ["global"]

    @classmethod
    def fit(
        cls,
        videos: Sequence[Callable[[], tuple[Trajectories, int]]],
        labels: Sequence[int],
        settings: MotionSettings,
        step: int,
    ) -> Self:
        """Fit on training videos, each a function that reads its trajectories and frame count."""
        fisher = TrajectoryEncoder(
            settings.gaussians,
            settings.samples,
            settings.seed,
            position=settings.position,
            mirror=settings.mirror,
        )
        fisher.fit(read()[0] for read in videos)
        if settings.reduction is None:
            return cls(fisher, None)
        if settings.reduction == "random":
            return cls(
                fisher, SignatureReduction.random_groups(fisher.frame_width, settings.channels, settings.seed)
            )
        frames = map_on_cores(lambda read: fisher.transform_frames(*read(), step), videos)
        if settings.reduction == "pca":
            sample = [each[np.linspace(0, len(each) - 1, _PCA_FRAMES_A_VIDEO, dtype=int)] for each in frames]
            return cls(
                fisher, PrincipalReduction(settings.channels, settings.seed).fit(np.concatenate(sample))
            )
        classes, rows = np.unique(labels, return_inverse=True)
        sums = np.zeros((len(classes), fisher.frame_width), np.float32)
        for row, each in zip(rows, frames, strict=True):
            sums[row] += each.mean(axis=0)
        reduction = SignatureReduction(settings.channels, settings.seed)
        return cls(fisher, reduction.fit(sums / np.bincount(rows)[:, None], classes))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything that was fitted."""
        fisher, reduction = self.fisher.to_arrays(), self.reduction.to_arrays() if self.reduction else {}
        return with_prefix("fisher", fisher) | with_prefix("reduction", reduction)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`."""
        reduction = under_prefix("reduction", arrays)
        kind = PrincipalReduction if "axes" in reduction else SignatureReduction
        return cls(
            TrajectoryEncoder.from_arrays(under_prefix("fisher", arrays)),
            kind.from_arrays(reduction) if reduction else None,
        )

    @cached_property
    def digest(self) -> str:
        """A digest of everything that was fitted."""
        return digest_arrays(self.to_arrays())


class MotionAccumulator:
    """Encodes one video's packed trajectories as they arrive."""

    def __init__(self, encoder: MotionCodebook, settings: TrackSettings, step: int) -> None:
        reduction = encoder.reduction
        self._fisher = (
            encoder.fisher.stream(step, reduction.transform) if reduction else encoder.fisher.stream(None)
        )
        self._settings, self._names = settings, encoder.streams

    def push(self, packed: np.ndarray) -> None:
        """Take the next trajectories, in order of their last frame."""
        block = 4096  # rows unpacked at a time
        for start in range(0, len(packed), block):
            self._fisher.push(unpack_trajectories(packed[start : start + block], self._settings))

    def take(self, num_frames: int) -> dict[str, np.ndarray]:
        """Given a reduction, the steps of `motion` that have become final, perhaps none. They are not kept.

        Args:
            num_frames: All the trajectories that end on this many frames have been pushed: `Tracker.tracked`.
        """
        return self._streams({"motion": _unit_rows(self._fisher.take(num_frames))})

    def finish(self, num_frames: int) -> dict[str, np.ndarray]:
        """The video's `global` Fisher vector and, given a reduction, the steps of `motion` not yet taken."""
        frames, video = self._fisher.finish(num_frames)
        return self._streams({"motion": _unit_rows(frames), "global": video})

    def _streams(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: array.astype(np.float16) for name, array in arrays.items() if name in self._names}


def _unit_rows(frames: np.ndarray) -> np.ndarray:
    return frames / np.maximum(np.linalg.norm(frames, axis=1, keepdims=True), 1e-12)
