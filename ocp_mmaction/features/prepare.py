"""Filling the store for a set of videos. Only what is missing or damaged is computed."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.appearance import AppearanceModel
from ocp_mmaction.features.encoder import VideoEncoder
from ocp_mmaction.features.extraction import Extracted, Job, box_file, extract
from ocp_mmaction.features.motion import MotionEncoder, unpack_trajectories
from ocp_mmaction.features.progress import say, with_progress
from ocp_mmaction.features.ranks import from_all_ranks, from_first_rank, own_share
from ocp_mmaction.features.selection import LabelledVideo, choose_fit_videos
from ocp_mmaction.features.settings import FeatureSettings, MotionSettings
from ocp_mmaction.features.store import digest_file, digest_values, is_intact, stream_folder, write_entry
from ocp_mmaction.features.threads import map_on_cores
from ocp_mmaction.trajectories import Trajectories
from ocp_mmaction.video import probe

_TRAJECTORIES_A_FRAME = 100  # the mean on UCF101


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
        self.digests: dict[Path, str] = {}
        self.bad: dict[Path, InputError] = {}
        self._track_names: dict[Path, str] = {}

    def identify(self, paths: Iterable[Path]) -> list[Path]:
        """Take the digests of new files, and return the files that are not known to be bad."""

        def identify_one(path: Path) -> tuple[Path, tuple[str, str] | InputError]:
            try:
                digest, boxes = digest_file(path), box_file(path, self.settings)
                return path, (digest, digest_values(digest, digest_file(boxes)) if boxes else digest)
            except InputError as error:
                return path, error

        paths = list(dict.fromkeys(paths))
        new = [path for path in paths if path not in self.digests and path not in self.bad]
        for path, found in from_all_ranks(list(map_on_cores(identify_one, own_share(new)))):
            if isinstance(found, InputError):
                self.bad[path] = found
            else:
                self.digests[path], self._track_names[path] = found
        return [path for path in paths if path not in self.bad]

    def fit(self, training: Sequence[LabelledVideo]) -> tuple[VideoEncoder, list[LabelledVideo]]:
        """The encoder of a training set, from the store or fitted now, and the videos whose labels it saw."""
        motion = self.settings.motion
        if motion is None:
            return VideoEncoder(self.settings, self.appearance), []
        self.identify(video.path for video in training)
        while True:
            usable = [video for video in training if video.path not in self.bad]
            chosen = choose_fit_videos(usable, self.digests, motion.fit_videos, motion.seed)
            if not chosen:
                raise InputError(f"No training video can be used. {next(iter(self.bad.values()), '')}")
            fitted = from_first_rank(partial(self._stored_encoder, chosen, motion))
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
        names = ["appearance"] * bool(self.appearance) + ["motion", "global"] * bool(encoder.motion)
        return {name: self._entry(name, path, encoder.motion) for name in names}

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
        key = digest_values(
            [asdict(self.settings.video), self.settings.step, asdict(motion.tracks)],
            [motion.gaussians, motion.samples, motion.channels, motion.reduction, motion.seed],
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
            packed, times = (np.load(self._entry(stream, path)) for stream in ("trajectories", "times"))
            return unpack_trajectories(packed, motion.tracks), len(times)

        say(f"Fitting the motion encoder on {len(videos)} training videos")
        readers = [partial(read, video.path) for video in videos]
        fitted = MotionEncoder.fit(readers, [video.label for video in videos], motion, self.settings.step)
        VideoEncoder(replace(self.settings, appearance=None), None, fitted).save(
            self._encoder_file(videos, motion)
        )
        return fitted

    def _fill(
        self, paths: Sequence[Path], encoders: Sequence[MotionEncoder], keep_trajectories: bool
    ) -> None:
        if self.appearance:
            _ = self.appearance.digest  # loaded once, before threads race for it
        copies: dict[str, list[Path]] = {}
        for path in paths:
            copies.setdefault(self._track_names[path], []).append(path)
        distinct = own_share([same[0] for same in copies.values()])
        planned = map_on_cores(lambda path: self._plan(path, encoders, keep_trajectories), distinct)
        jobs = self._check_room([job for job in planned if job])
        with closing(extract(jobs, self.settings, self.appearance)) as finished:
            for done in with_progress(finished, len(jobs), "Preparing videos"):
                if done.error:
                    self.bad[done.job.path] = done.error
                else:
                    self._keep(done)
        self.bad.update(from_all_ranks(list(self.bad.items())))
        for first, *others in copies.values():
            if first in self.bad:
                self.bad |= {path: InputError(f"{path} is a copy of {self.bad[first]}") for path in others}

    def _plan(self, path: Path, encoders: Sequence[MotionEncoder], keep_trajectories: bool) -> Job | None:
        """The job that completes a video's entries, if any is missing."""

        def has(*streams: str, encoder: MotionEncoder | None = None) -> bool:
            return all(is_intact(self._entry(stream, path, encoder)) for stream in streams)

        appearance = self.appearance is not None and not has("appearance")
        missing = tuple(each for each in encoders if not has("motion", "global", encoder=each))
        wants_tracks = bool(missing) or (keep_trajectories and not encoders)
        if wants_tracks and has("trajectories", "times"):
            tracked = (self._entry("trajectories", path), self._entry("times", path))
            return Job(path, appearance, False, missing, tracked) if appearance or missing else None
        if appearance or wants_tracks:
            return Job(path, appearance, wants_tracks and keep_trajectories, missing)
        return None

    def _check_room(self, jobs: Sequence[Job]) -> list[Job]:
        """Say what the jobs will add to the store, refuse if it does not fit, and return those that open."""

        def count_frames(job: Job) -> int | InputError:
            try:
                return probe(job.path, self.settings.video)
            except InputError as error:
                return error

        sizes = {}
        for job, frames in zip(jobs, list(map_on_cores(count_frames, jobs)), strict=True):
            if isinstance(frames, InputError):
                self.bad[job.path] = frames
            else:
                sizes[job] = self._estimate_bytes(job, frames)
        if everyone := from_all_ranks(list(sizes.values())):
            self.store.mkdir(parents=True, exist_ok=True)
            needed, free = sum(everyone) / 1e9, shutil.disk_usage(self.store).free / 1e9
            summary = f"{len(everyone)} videos need about {needed:.2f} GB in {self.store}, which has {free:.1f} GB free"
            if needed > free:
                raise InputError(f"{summary}. Make room, or move the store with data.store.")
            say(summary)
        return list(sizes)

    def _estimate_bytes(self, job: Job, frames: int) -> int:
        steps = -(-frames // self.settings.step)
        values = sum(steps * each.reduction.n_components_ + each.fisher.global_width for each in job.encoders)
        if job.appearance and self.appearance:
            values += steps * self.appearance.width
        if job.trajectories and self.settings.motion:
            values += frames * _TRAJECTORIES_A_FRAME * self.settings.motion.tracks.width
        return 2 * values

    def _keep(self, done: Extracted) -> None:
        job = done.job
        for stream, array in done.streams.items():
            if stream != "times" or job.trajectories:
                write_entry(self._entry(stream, job.path), array)
        for encoder, streams in zip(job.encoders, done.encoded, strict=True):
            for stream, array in streams.items():
                write_entry(self._entry(stream, job.path, encoder), array)
