"""Fisher vectors of improved dense trajectories, per frame and per video."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from os import PathLike
from pathlib import Path

import numpy as np
from typing_extensions import Self

from ocp_mmaction.encoding.accumulator import (
    FisherAccumulator,
    check_num_frames,
    check_trajectories,
    descriptor_widths,
    fitted_widths,
)
from ocp_mmaction.encoding.checks import stored_array
from ocp_mmaction.encoding.descriptors import DESCRIPTORS, FRAME_DESCRIPTORS, RowOptions
from ocp_mmaction.encoding.estimator import Transformer
from ocp_mmaction.encoding.fisher import FisherEncoder, fewest_samples
from ocp_mmaction.encoding.sampling import fair_sample
from ocp_mmaction.encoding.window import Reduce
from ocp_mmaction.errors import InputError, TooFewTrajectoriesError, checked_count
from ocp_mmaction.parallel.cores import map_on_cores
from ocp_mmaction.trajectories import TrackSettings, Trajectories, read_trajectories
from ocp_mmaction.wording import counted

Video = Trajectories | str | PathLike[str]


class TrajectoryEncoder(Transformer):
    """One `FisherEncoder` for each of the five descriptors.

    A video is given as its `Trajectories` or as the path of a file of them. In every vector, each
    descriptor's part has unit length, or is zero if there is no trajectory.

    Args:
        n_components: Gaussians in each mixture, capped at one for every 32 trajectories fitted on.
        max_samples: Most trajectories to fit on, drawn evenly from the videos.
        random_state: Seed of the sample and the fit.
        position: Model each trajectory's place in the frame along with its descriptors.
        mirror: Count each trajectory's mirror image too, so that left and right cannot be told apart.

    Attributes:
        encoders_: The `FisherEncoder` of "trajectory", "hog", "hof", "mbhx" and "mbhy".
        row_options_: What those are given of a trajectory.
    """

    def __init__(
        self,
        n_components: int = 256,
        max_samples: int = 256_000,
        random_state: int | None = 0,
        *,
        position: bool = False,
        mirror: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_samples = max_samples
        self.random_state = random_state
        self.position = position
        self.mirror = mirror

    @property
    def frame_width(self) -> int:
        """Values in a frame's vector, of HOF, MBHx and MBHy."""
        self.require_fitted()
        return sum(self.encoders_[name].width for name in FRAME_DESCRIPTORS)

    @property
    def global_width(self) -> int:
        """Values in a video's vector, of all five descriptors."""
        self.require_fitted()
        return sum(encoder.width for encoder in self.encoders_.values())

    def fit(self, videos: Video | Iterable[Video], y: object = None) -> Self:
        """Fit on a sample of the videos' trajectories. Videos are read once, one at a time."""
        checked_count("n_components", self.n_components)
        checked_count("max_samples", self.max_samples)
        row_options, settings = RowOptions(self.position, self.mirror), TrackSettings()

        def rows_of_each() -> Iterator[np.ndarray]:
            nonlocal settings
            for _, trajectories in _load_each(videos):
                settings = trajectories.settings
                checked_count("max_samples", self.max_samples, row_options.copies * _fewest(settings))
                yield trajectories.rows

        size = max(1, self.max_samples // row_options.copies)
        parts = fair_sample(rows_of_each(), size, np.random.default_rng(self.random_state))
        count = sum(map(len, parts))
        if not parts:
            raise InputError("There are no videos to fit the encoder on. Pass at least one.")
        if count < _fewest(settings):
            raise TooFewTrajectoriesError(
                f"Fitting the encoder needs {_fewest(settings)} trajectories, but found {count} in "
                f"{counted(len(parts), 'video')}. Add videos that show motion and outlast a trajectory."
            )

        def fit_descriptor(name: str) -> FisherEncoder:
            encoder = FisherEncoder(self.n_components, self.random_state, row_options.coordinates)
            return encoder.fit(row_options.rows(Trajectories(part, settings), name) for part in parts)

        # The pool's one BLAS thread a descriptor gives the same result on any number of cores.
        self.encoders_ = dict(zip(DESCRIPTORS, map_on_cores(fit_descriptor, DESCRIPTORS), strict=True))
        self.row_options_ = row_options
        return self

    def transform(self, videos: Video | Iterable[Video]) -> np.ndarray:
        """Each video's global vector: float32 (videos, global_width)."""
        self.require_fitted()
        vectors = []
        for _, trajectories in _load_each(videos, self._widths):
            parts = [
                self.encoders_[name].transform(self.row_options_.rows(trajectories, name))
                for name in DESCRIPTORS
            ]
            vectors.append(np.hstack(parts))
        return np.array(vectors, np.float32).reshape(-1, self.global_width)

    def fit_transform(self, videos: Video | Iterable[Video], y: object = None) -> np.ndarray:
        kept = list(_as_iterable(videos))
        return self.fit(kept).transform(kept)

    def transform_frames(self, video: Video, num_frames: int, step: int = 1) -> np.ndarray:
        """Row i encodes the trajectories through frame i * step: (ceil(num_frames / step), frame_width)."""
        self.require_fitted()
        checked_count("step", step)
        [(name, trajectories)] = _load_each([video], self._widths)
        end_frames = trajectories.frame
        check_num_frames(name, num_frames, int(end_frames.max(initial=-1)))
        if (np.diff(end_frames) < 0).any():
            rows = trajectories.rows[np.argsort(end_frames, kind="stable")]
            trajectories = Trajectories(rows, trajectories.settings)
        stream = FisherAccumulator(
            self.encoders_, self.row_options_, step, with_global=False, block_rows=num_frames // step + 1
        )
        stream.push_checked(trajectories)
        return stream.finish(num_frames)[0]

    def stream(self, step: int | None = 1, reduce: Reduce | None = None) -> FisherAccumulator:
        """Start on one video whose trajectories will come in chunks.

        Args:
            step: Frames from one row of frame vectors to the next, or None for the global vector alone.
            reduce: Maps float32 (m, frame_width) to (m, k). It is applied to a few rows at a time, as they
                are completed, and must not keep the array that it is given.
        """
        self.require_fitted()
        return FisherAccumulator(self.encoders_, self.row_options_, step, reduce)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything fitted, as float32 arrays with keys such as "hof_means"."""
        self.require_fitted()
        parts = [encoder.to_arrays(f"{name}_") for name, encoder in self.encoders_.items()]
        parts.append({"describing": np.array(astuple(self.row_options_), np.float32)})
        return {key: array for part in parts for key, array in part.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The encoder that `to_arrays` described. Other keys are ignored."""
        encoders = {name: FisherEncoder.from_arrays(arrays, f"{name}_") for name in DESCRIPTORS}
        position, mirror = map(bool, stored_array(arrays, "describing", (2,)))
        encoder = cls(encoders["hof"].n_components, position=position, mirror=mirror)
        encoder.encoders_, encoder.row_options_ = encoders, RowOptions(position, mirror)
        return encoder

    @property
    def _widths(self) -> dict[str, int]:
        return fitted_widths(self.encoders_, self.row_options_)


def _fewest(settings: TrackSettings) -> int:
    """The fewest trajectories that an encoder can be fitted on."""
    return max(fewest_samples(part.stop - part.start) for part in settings.columns.values())


def _as_iterable(videos: Video | Iterable[Video]) -> Iterable[Video]:
    return [videos] if isinstance(videos, Trajectories | str | PathLike) else videos


def _load_each(
    videos: Video | Iterable[Video], widths: Mapping[str, int] | None = None
) -> Iterator[tuple[str, Trajectories]]:
    """Each video's name and checked trajectories. Without `widths`, the first video sets them."""
    for index, video in enumerate(_as_iterable(videos)):
        if isinstance(video, Trajectories):
            name, trajectories = f"Video {index}", video
        elif isinstance(video, str | PathLike):
            name, trajectories = str(video), read_trajectories(Path(video))
        else:
            raise InputError(
                f"Video {index} is a {type(video).__name__}. Pass Trajectories(rows), or a file's path."
            )
        widths = widths or descriptor_widths(trajectories)
        check_trajectories(name, trajectories, widths)
        yield name, trajectories
