"""Filling the store for a set of videos. Only what is missing or damaged is computed."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.appearance import AppearanceModel
from ocp_mmaction.features.encoder import VideoEncoder
from ocp_mmaction.features.extraction import Extracted, ExtractionJob, extract
from ocp_mmaction.features.motion import MotionEncoder, unpack_trajectories
from ocp_mmaction.features.room import estimate_bytes, require_room
from ocp_mmaction.features.selection import LabelledVideo, choose_fit_videos
from ocp_mmaction.features.settings import FeatureSettings, MotionSettings
from ocp_mmaction.features.store import (
    digest_file,
    digest_values,
    is_intact,
    stream_folder,
    tidy,
    write_entry,
    writing,
)
from ocp_mmaction.parallel.cores import map_on_cores
from ocp_mmaction.parallel.progress import say, with_progress
from ocp_mmaction.parallel.ranks import from_all_ranks, from_first_rank, own_share
from ocp_mmaction.trajectories import Trajectories
from ocp_mmaction.trajectories.boxes import find_box_file, refuse_shared_boxes
from ocp_mmaction.video import probe

Answer = TypeVar("Answer")
_FIT_FRAMES = 2000  # of each video. Fitting holds about half a megabyte for each frame of a video.


class _Plan(NamedTuple):
    """A job that is small enough to send between ranks: it names its encoders by their places in a list."""

    job: ExtractionJob
    places: list[int]

    def with_encoders(self, encoders: Sequence[MotionEncoder]) -> ExtractionJob:
        return replace(self.job, encoders=tuple(encoders[place] for place in self.places))


class Preparer:
    """Prepares videos under one set of settings, on all cores and ranks.

    A video that cannot be used does not stop the others. It is noted in `bad` and passed over from then on.

    Args:
        store: The store's folder.
        settings: Which features to make.
        appearance: The image network, if a trained model fixes it.

    Attributes:
        digests: The digest of each file seen so far.
        bad: What is wrong with each unusable file.
    """

    def __init__(
        self, store: Path, settings: FeatureSettings, appearance: AppearanceModel | None = None
    ) -> None:
        self.store, self.settings = store, settings
        self.appearance = appearance or (
            AppearanceModel(settings.appearance) if settings.appearance else None
        )
        if self.appearance:
            self.appearance.agree_with_other_ranks()
        self.digests: dict[Path, str] = {}
        self.bad: dict[Path, InputError] = {}
        self._track_names: dict[Path, str] = {}
        self._boxes: dict[Path, Path | None] = {}
        self._lengths: dict[Path, int] = {}
        self._has_forecast = False

    def identify(self, paths: Iterable[Path]) -> list[Path]:
        """Take the digests of new files, and return the files that are not known to be bad."""
        paths = list(dict.fromkeys(paths))
        for path, names in self._ask(self._names, [path for path in paths if path not in self.digests]):
            self.digests[path], self._track_names[path] = names
            self._boxes[path] = self._box_file(path)
        refuse_shared_boxes(self._boxes, self.digests.__getitem__)
        return [path for path in paths if path not in self.bad]

    def forecast(self, paths: Iterable[Path], trainings: Sequence[Sequence[LabelledVideo]]) -> None:
        """Say what fitting on each training set and then preparing `paths` will take, or refuse at once."""
        if (motion := self.settings.motion) is None:
            return
        paths = self.identify(paths)
        choices, stored = self._look_up(trainings, motion)
        if not all(stored):
            paths = self._measure(paths)  # videos that do not open change the choice
            choices, stored = self._look_up(trainings, motion)
        if all(stored):
            return
        tracked = {
            video.path for chosen, found in zip(choices, stored, strict=True) if not found for video in chosen
        }

        def size(path: Path) -> int:
            def lacks(stream: str, encoder: MotionEncoder | None = None) -> bool:
                return not self._entry(stream, path, encoder).is_file()

            encoders = sum(each is None or lacks("global", each) for each in stored)
            trajectories = (motion.keep_trajectories or path in tracked) and lacks("trajectories")
            return self._bytes(path, bool(self.appearance) and lacks("appearance"), encoders, trajectories)

        self._say_room([size(path) for path in own_share(paths)])
        self._has_forecast = True

    def fit(self, training: Sequence[LabelledVideo]) -> tuple[VideoEncoder, list[LabelledVideo]]:
        """The encoder of a training set, from the store or fitted now, and the videos whose labels it saw."""
        motion = self.settings.motion
        if motion is None:
            return VideoEncoder(self.settings, self.appearance), []
        while True:
            [chosen], [fitted] = self._look_up([training], motion)
            if fitted is None:
                self._fill([video.path for video in chosen], (), keep_trajectories=True)
                if any(video.path in self.bad for video in chosen):
                    continue
                fitted = from_first_rank(partial(self._fit_encoder, chosen, motion))
            return VideoEncoder(self.settings, self.appearance, fitted), chosen

    def prepare(self, paths: Iterable[Path], encoders: Sequence[VideoEncoder]) -> None:
        """Store the videos' features under each encoder, decoding each video at most once."""
        keep = bool(self.settings.motion and self.settings.motion.keep_trajectories)
        self._fill(self.identify(paths), [each.motion for each in encoders if each.motion], keep)

    def entries(self, path: Path, encoder: VideoEncoder) -> dict[str, Path]:
        """Where a video's `appearance`, `motion` and `global` streams are, as far as it has them."""
        names = ["appearance"] * bool(self.appearance) + (encoder.motion.streams if encoder.motion else [])
        return {name: self._entry(name, path, encoder.motion) for name in names}

    def _ask(self, question: Callable[[Path], Answer], paths: Sequence[Path]) -> list[tuple[Path, Answer]]:
        """The answer for each usable file, in order, from all cores and ranks. A failure makes a file bad."""

        def attempt(path: Path) -> tuple[Path, Answer | InputError]:
            try:
                return path, question(path)
            except InputError as error:
                return path, error

        paths = [path for path in paths if path not in self.bad]
        found = dict(from_all_ranks(list(map_on_cores(attempt, own_share(paths)))))
        answers = []
        for path in paths:
            if isinstance(answer := found[path], InputError):
                self.bad[path] = answer
            else:
                answers.append((path, answer))
        return answers

    def _box_file(self, path: Path) -> Path | None:
        return find_box_file(path, self.settings.motion.boxes if self.settings.motion else None)

    def _names(self, path: Path) -> tuple[str, str]:
        """The name of a video's appearance, and of its other entries, which depend on its boxes too."""
        digest, boxes = digest_file(path), self._box_file(path)
        return digest, digest_values(digest, digest_file(boxes)) if boxes else digest

    def _measure(self, paths: Sequence[Path]) -> list[Path]:
        """Read new videos' lengths from their headers, and return the videos that open."""
        new = [path for path in paths if path not in self._lengths]
        self._lengths.update(self._ask(partial(probe, settings=self.settings.video), new))
        return [path for path in paths if path not in self.bad]

    def _look_up(
        self, trainings: Sequence[Sequence[LabelledVideo]], motion: MotionSettings
    ) -> tuple[list[list[LabelledVideo]], list[MotionEncoder | None]]:
        """For each training set, the videos to fit on, and their encoder if the store has it."""
        choices = []
        for training in trainings:
            if not self.identify(video.path for video in training):
                reasons = "".join(f"\n  {error}" for error in self.bad.values())
                raise InputError(f"No training video can be used:{reasons}")
            usable = [video for video in training if video.path not in self.bad]
            choices.append(choose_fit_videos(usable, self.digests, motion.fit_videos, motion.seed))
        return choices, [from_first_rank(partial(self._stored_encoder, chosen, motion)) for chosen in choices]

    def _entry(self, stream: str, path: Path, encoder: MotionEncoder | None = None) -> Path:
        """Where a stream is kept. Its key holds all that it depends on and nothing else."""
        key: list[object] = [asdict(self.settings.video)]
        name = self._track_names[path]
        if stream == "appearance" and self.appearance:
            network = self.appearance.settings
            key += [self.settings.step, self.appearance.digest, network.size, network.grid, network.precision]
            name = self.digests[path]
        elif self.settings.motion:
            key.append(asdict(self.settings.motion.tracks))
            key += [encoder.digest] if encoder else []
            key += [self.settings.step] if stream == "motion" else []
        return stream_folder(self.store, stream, digest_values(*key)) / f"{name}.npy"

    def _encoder_file(self, videos: Sequence[LabelledVideo], motion: MotionSettings) -> Path:
        step, channels = (self.settings.step, motion.channels) if motion.reduction else (None, None)
        key = digest_values(
            [asdict(self.settings.video), step, asdict(motion.tracks)],
            [motion.gaussians, motion.samples, channels, motion.reduction, motion.seed],
            [motion.position, motion.mirror],
            [(self._track_names[video.path], video.label) for video in videos],
        )
        return stream_folder(self.store, "encoder", key).with_suffix(".npz")

    def _stored_encoder(
        self, videos: Sequence[LabelledVideo], motion: MotionSettings
    ) -> MotionEncoder | None:
        with suppress(InputError):
            return VideoEncoder.load(self._encoder_file(videos, motion)).motion
        return None

    def _fit_encoder(self, videos: Sequence[LabelledVideo], motion: MotionSettings) -> MotionEncoder:
        def read(path: Path) -> tuple[Trajectories, int]:
            packed = np.load(self._entry("trajectories", path), mmap_mode="r")
            frames = min(len(np.load(self._entry("times", path))), _FIT_FRAMES)
            count = bisect_left(packed["info"][:, 0], frames)  # rows are in order of their last frame
            return unpack_trajectories(packed[:count], motion.tracks), frames

        say(f"Fitting the motion encoder on {len(videos)} training videos")
        readers = [partial(read, video.path) for video in videos]
        fitted = MotionEncoder.fit(readers, [video.label for video in videos], motion, self.settings.step)
        with writing(file := self._encoder_file(videos, motion)):
            VideoEncoder(replace(self.settings, appearance=None), None, fitted).save(file)
        return fitted

    def _fill(
        self, paths: Sequence[Path], encoders: Sequence[MotionEncoder], keep_trajectories: bool
    ) -> None:
        if self.appearance:
            _ = self.appearance.digest  # loaded once, before threads race for it
        copies: dict[str, list[Path]] = {}
        for path in paths:
            copies.setdefault(self._track_names[path], []).append(path)
        planned = self._ask(
            partial(self._plan, encoders=encoders, keep_trajectories=keep_trajectories),
            [same[0] for same in copies.values()],
        )
        wanted = {path: work for path, work in planned if work}
        # Longest first, so that the cores and the ranks finish together.
        order = own_share(sorted(self._measure(list(wanted)), key=lambda path: -self._lengths[path]))
        jobs = [wanted[path].with_encoders(encoders) for path in order]
        self._say_room([self._bytes(j.path, j.appearance, len(j.encoders), j.trajectories) for j in jobs])
        if jobs:
            tidy(self.store)
        lengths = [self._lengths[path] for path in order]
        with closing(extract(jobs, self.settings, self.appearance)) as finished:
            for done in with_progress(finished, len(jobs), "Preparing videos", work=lengths):
                if error := done.error or self._change(done.job.path):
                    self.bad[done.job.path] = error
                else:
                    self._keep(done)
        self.bad.update(from_all_ranks(list(self.bad.items())))
        for first, *others in copies.values():
            if first in self.bad:
                self.bad |= {path: InputError(f"{path} is a copy of {self.bad[first]}") for path in others}

    def _plan(self, path: Path, encoders: Sequence[MotionEncoder], keep_trajectories: bool) -> _Plan | None:
        """What completes a video's entries, if any is missing."""

        def has(*streams: str, encoder: MotionEncoder | None = None) -> bool:
            return all(is_intact(self._entry(stream, path, encoder)) for stream in streams)

        appearance = self.appearance is not None and not has("appearance")
        missing = [place for place, each in enumerate(encoders) if not has(*each.streams, encoder=each)]
        wants_tracks = bool(missing) or (keep_trajectories and not encoders)
        if wants_tracks and has("trajectories", "times"):
            tracked = (self._entry("trajectories", path), self._entry("times", path))
            return (
                _Plan(ExtractionJob(path, appearance, tracked=tracked), missing)
                if appearance or missing
                else None
            )
        if appearance or wants_tracks:
            job = ExtractionJob(path, appearance, wants_tracks and keep_trajectories, boxes=self._boxes[path])
            return _Plan(job, missing)
        return None

    def _bytes(self, path: Path, appearance: bool, encoders: int, trajectories: bool) -> int:
        return estimate_bytes(
            self.settings,
            self._lengths[path],
            appearance_width=self.appearance.width if self.appearance and appearance else 0,
            encoders=encoders,
            trajectories=trajectories,
        )

    def _say_room(self, sizes: Sequence[int]) -> None:
        if (summary := require_room(self.store, sizes)) and not self._has_forecast:
            say(summary)

    def _change(self, path: Path) -> InputError | None:
        """Hours may pass between naming a video and decoding it. New bytes must not get the old name."""
        with suppress(InputError):
            if self._names(path) == (self.digests[path], self._track_names[path]):
                return None
        return InputError(f"{path} changed while it was being prepared. Run the same command again.")

    def _keep(self, done: Extracted) -> None:
        job = done.job
        for stream, array in done.streams.items():
            if stream != "times" or job.trajectories:
                write_entry(self._entry(stream, job.path), array)
        for encoder, streams in zip(job.encoders, done.encoded, strict=True):
            for stream, array in streams.items():
                write_entry(self._entry(stream, job.path, encoder), array)
