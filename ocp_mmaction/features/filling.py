"""Filling the store for a set of videos, on all cores and ranks. Only what is missing or damaged is computed.

A video that cannot be used does not stop the others. It comes back among the inventory's bad ones.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.disk_space import estimate_bytes, require_room
from ocp_mmaction.features.encoder import VideoEncoder
from ocp_mmaction.features.extraction import Extracted, ExtractionJob, extract
from ocp_mmaction.features.inventory import Inventory, Item, ask_each
from ocp_mmaction.features.motion import MotionCodebook, unpack_trajectories
from ocp_mmaction.features.selection import LabelledVideo, choose_fit_videos
from ocp_mmaction.features.store import FitVideo, Store
from ocp_mmaction.parallel.progress import say, with_progress
from ocp_mmaction.parallel.ranks import from_all_ranks, from_first_rank, own_share
from ocp_mmaction.trajectories import Trajectories
from ocp_mmaction.wording import counted

_FIT_FRAMES = 2000  # of each video. Fitting holds about half a megabyte for each frame of a video.


@dataclass(frozen=True)
class Fit:
    """A training set's encoder, and the videos whose labels it has seen."""

    encoder: VideoEncoder
    seen: Sequence[LabelledVideo] = ()


class _Plan(NamedTuple):
    """A job that is small enough to send between ranks: it names its encoders by their places in a list."""

    job: ExtractionJob
    places: list[int]


def fit_and_fill(
    store: Store, inventory: Inventory, trainings: Sequence[Sequence[LabelledVideo]]
) -> tuple[list[Fit], Inventory]:
    """Get each training set's encoder, from the store or by fitting it, and store all videos under each."""
    has_forecast = _forecast(store, inventory, trainings)
    fits = []
    for training in trainings:
        fit, inventory = _fit(store, inventory, training)
        fits.append(fit)
    return fits, fill(store, inventory, [fit.encoder for fit in fits], quiet=has_forecast)


def fill(
    store: Store, inventory: Inventory, encoders: Sequence[VideoEncoder], quiet: bool = False
) -> Inventory:
    """Store every video's features under each encoder, decoding each video at most once."""
    keep = bool(store.settings.motion and store.settings.motion.keep_trajectories)
    motion = [each.motion for each in encoders if each.motion]
    return _fill(store, inventory, inventory.items, motion, keep, quiet)


def _choose(
    store: Store, inventory: Inventory, training: Sequence[LabelledVideo]
) -> tuple[list[LabelledVideo], MotionCodebook | None]:
    """The videos to fit a training set's encoder on, and that encoder if the store has it."""
    assert store.settings.motion
    if not (usable := [video for video in training if video.path in inventory.items]):
        reasons = "".join(f"\n  {error}" for error in inventory.bad.values())
        raise InputError(f"No training video can be used:{reasons}")
    motion = store.settings.motion
    chosen = choose_fit_videos(usable, inventory.digests, motion.fit_videos, motion.seed)
    return chosen, from_first_rank(partial(store.read_encoder, _labelled(inventory, chosen)))


def _labelled(inventory: Inventory, videos: Sequence[LabelledVideo]) -> list[FitVideo]:
    return [FitVideo(inventory.items[video.path], video.label, video.span) for video in videos]


def _forecast(store: Store, inventory: Inventory, trainings: Sequence[Sequence[LabelledVideo]]) -> bool:
    """If an encoder has to be fitted, say what the whole job will take, or refuse it at once."""
    if (motion := store.settings.motion) is None:
        return False
    choices = [_choose(store, inventory, training) for training in trainings]
    tracked = {video.path for chosen, stored in choices if stored is None for video in chosen}
    if not tracked:
        return False

    def size(video: Item) -> int:
        def lacks(stream: str, encoder: MotionCodebook | None = None) -> bool:
            return not store.entry(stream, video, encoder).is_file()

        encoders = sum(stored is None or lacks("global", stored) for _, stored in choices)
        trajectories = (motion.keep_trajectories or video.path in tracked) and lacks("trajectories")
        return _bytes(
            store, video, list(filter(lacks, store.settings.direct_streams)), encoders, trajectories
        )

    say(str(require_room(store.root, [size(video) for video in own_share(list(inventory.items.values()))])))
    return True


def _fit(store: Store, inventory: Inventory, training: Sequence[LabelledVideo]) -> tuple[Fit, Inventory]:
    if store.settings.motion is None:
        return Fit(VideoEncoder(store.settings, store.networks)), inventory
    while True:
        chosen, motion = _choose(store, inventory, training)
        if motion is None:
            paths = [video.path for video in chosen]
            inventory = _fill(store, inventory, paths, (), keep_trajectories=True, quiet=True)
            if inventory.bad.keys() & paths:
                continue  # damage that shows only in decoding changes the choice
            motion = from_first_rank(partial(_fit_motion, store, _labelled(inventory, chosen)))
        return Fit(VideoEncoder(store.settings, store.networks, motion), chosen), inventory


def _fit_motion(store: Store, videos: Sequence[FitVideo]) -> MotionCodebook:
    motion = store.settings.motion
    assert motion

    def read(video: FitVideo) -> tuple[Trajectories, int]:
        packed = np.load(store.entry("trajectories", video.item), mmap_mode="r")
        times = np.load(store.entry("times", video.item), mmap_mode="r")
        first, stop = (bisect_left(times, time) for time in video.span or (0, np.inf))
        frames = min(max(stop - first, 1), _FIT_FRAMES)
        # Rows are in order of their last frame.
        rows = slice(*(bisect_left(packed["info"][:, 0], frame) for frame in (first, first + frames)))
        trajectories = unpack_trajectories(packed[rows], motion.tracks)
        trajectories.rows[:, 0] -= first
        return trajectories, frames

    say(f"Fitting the motion encoder on {counted(len(videos), 'training video')}")
    readers = [partial(read, video) for video in videos]
    fitted = MotionCodebook.fit(readers, [video.label for video in videos], motion, store.settings.step)
    store.keep_encoder(videos, fitted)
    return fitted


def _fill(
    store: Store,
    inventory: Inventory,
    paths: Iterable[Path],
    encoders: Sequence[MotionCodebook],
    keep_trajectories: bool,
    quiet: bool,
) -> Inventory:
    store.tidy()
    for network in store.networks.values():
        _ = network.digest  # loaded once, before threads race for it
    videos, copies = inventory.items, dict[str, list[Path]]()
    for video in inventory.usable(paths):
        copies.setdefault(video.motion_name, []).append(video.path)
    plans, _ = ask_each(
        lambda path: _plan(store, videos[path], encoders, keep_trajectories),
        [same[0] for same in copies.values()],
    )
    # Longest first, so that the cores and the ranks finish together.
    wanted = sorted(filter(None, plans.values()), key=lambda plan: -videos[plan.job.path].frames)
    jobs = [replace(job, encoders=tuple(encoders[n] for n in places)) for job, places in own_share(wanted)]
    sizes = [_bytes(store, videos[job.path], job.direct, len(job.encoders), job.trajectories) for job in jobs]
    if (summary := require_room(store.root, sizes)) and not quiet:
        say(summary)

    errors = []
    lengths = [videos[job.path].frames for job in jobs]
    with closing(extract(jobs, store.settings, store.networks)) as finished:
        for done in with_progress(finished, len(jobs), "Preparing videos", work=lengths):
            video = videos[done.job.path]
            if error := done.error or _change(video):
                errors.append((video.path, error))
            else:
                _keep(store, video, done)
    bad = dict(from_all_ranks(errors))
    for first, *others in copies.values():
        if first in bad:
            bad |= {path: InputError(f"{path} is a copy of {bad[first]}") for path in others}
    return inventory.without(bad)


def _plan(
    store: Store, video: Item, encoders: Sequence[MotionCodebook], keep_trajectories: bool
) -> _Plan | None:
    """What completes a video's entries, if any is missing."""
    direct = tuple(name for name in store.settings.direct_streams if not store.has(video, name))
    missing = [
        place for place, each in enumerate(encoders) if not store.has(video, *each.streams, encoder=each)
    ]
    wants_tracks = bool(missing) or (keep_trajectories and not encoders)
    if wants_tracks and store.has(video, "trajectories", "times"):
        tracked = (store.entry("trajectories", video), store.entry("times", video))
        job = ExtractionJob(video.path, direct, tracked=tracked)
        return _Plan(job, missing) if direct or missing else None
    job = ExtractionJob(video.path, direct, wants_tracks and keep_trajectories, boxes=video.boxes)
    return _Plan(job, missing) if direct or wants_tracks else None


def _bytes(store: Store, video: Item, direct: Sequence[str], encoders: int, trajectories: bool) -> int:
    width = sum(map(VideoEncoder(store.settings, store.networks).width, direct))
    return estimate_bytes(
        store.settings, video.frames, appearance_width=width, encoders=encoders, trajectories=trajectories
    )


def _change(video: Item) -> InputError | None:
    """Hours may pass between naming a video and decoding it. New bytes must not get the old name."""
    with suppress(InputError):
        if video.is_unchanged():
            return None
    return InputError(f"{video.path} changed while it was being prepared. Run the same command again.")


def _keep(store: Store, video: Item, done: Extracted) -> None:
    store.keep(
        video, {name: each for name, each in done.streams.items() if name != "times" or done.job.trajectories}
    )
    for encoder, streams in zip(done.job.encoders, done.encoded, strict=True):
        store.keep(video, streams, encoder)
