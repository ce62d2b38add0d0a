"""The feature store: one half-precision array per video and stream.

`<root>/v1/<stream>-<key>/<video>.npy`, where `<key>` is a digest of all that the stream depends on and
`<video>` a digest of the video's bytes. A change to either names another file, so nothing goes stale.
Each file is an ordinary `.npy` followed by its CRC-32, which NumPy ignores.
"""

import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ocp_mmaction.digests import BLOCK, digest_file, digest_values
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.appearance import AppearanceModel
from ocp_mmaction.features.encoder import VideoEncoder
from ocp_mmaction.features.inventory import Item
from ocp_mmaction.features.motion import MotionCodebook
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.files import atomic_path, remove_abandoned
from ocp_mmaction.trajectories.boxes import find_box_file
from ocp_mmaction.video import probe, read_frames

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Store:
    """The entries of one set of settings in a store: their names, and checked reads and whole writes.

    Attributes:
        root: The store's folder.
        settings: Which features.
        appearance: The image network, if the settings have one.
    """

    root: Path
    settings: FeatureSettings
    appearance: AppearanceModel | None = None

    def look_at(self, path: Path) -> Item:
        """Hash a video and its boxes, and read its length from the header unless the store knows it."""
        digest, boxes = digest_file(path), find_box_file(path, self.settings.boxes)
        frames = self.remembered(self._lengths, digest, lambda: np.array(probe(path, self.settings.video)))
        return Item(path, digest, int(frames), boxes, digest_file(boxes) if boxes else None)

    def entry(self, stream: str, video: Item, encoder: MotionCodebook | None = None) -> Path:
        """Where a video's stream is kept. Its key holds all that it depends on and nothing else."""
        if stream == "appearance":
            return self._appearance_entry(video)
        assert self.settings.motion
        key: list[object] = [self.settings.motion.tracks.key]
        key += [encoder.digest] if encoder else []
        key += [self.settings.step] if stream == "motion" else []
        return self._folder(stream, *key) / f"{video.motion_name}.npy"

    def has(self, video: Item, *streams: str, encoder: MotionCodebook | None = None) -> bool:
        """Whether all these streams of a video are stored and intact."""
        return all(is_intact(self.entry(stream, video, encoder)) for stream in streams)

    def keep(
        self, video: Item, streams: dict[str, np.ndarray], encoder: MotionCodebook | None = None
    ) -> None:
        """Store some streams of a video."""
        for stream, array in streams.items():
            write_entry(self.entry(stream, video, encoder), array)

    def remembered(self, folder: str, digest: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """A small array that follows from a video's bytes, computed only once if the store can be written."""
        path = self._version / folder / f"{digest}.npy"
        if is_intact(path):
            return np.load(path)
        array = compute()
        with suppress(InputError):
            write_entry(path, array)
        return array

    def edges(self, video: Item) -> np.ndarray:
        """When each of a video's steps starts and when the last ends, in seconds."""

        def decoded() -> np.ndarray:
            times = np.array([frame.time for frame in read_frames(video.path, self.settings.video)])
            last = np.median(np.diff(times)) if len(times) > 1 else 1 / self.settings.video.folder_fps
            return np.append(times[:: self.settings.step], times[-1] + last)

        return self.remembered(self._folder("edges", self.settings.step).name, video.digest, decoded)

    def read_encoder(self, videos: Sequence[tuple[Item, int]]) -> MotionCodebook | None:
        """The motion encoder that was fitted on these videos and labels, if it is stored and whole."""
        with suppress(InputError):
            return VideoEncoder.load(self._encoder_file(videos)).motion
        return None

    def keep_encoder(self, videos: Sequence[tuple[Item, int]], encoder: MotionCodebook) -> None:
        """Store the motion encoder of these videos and labels."""
        with _writing(file := self._encoder_file(videos)):
            VideoEncoder(replace(self.settings, appearance=None), None, encoder).save(file)

    def tidy(self) -> None:
        """Delete what killed jobs left half written."""
        for folder in (self._version, *self._version.glob("*/")):
            remove_abandoned(folder)

    @cached_property
    def unknown_precision(self) -> Path | None:
        """The folder in which release 0.1.0 kept appearance for precision="auto", whatever that came to."""
        is_auto = self.appearance and self.appearance.settings.precision == "auto"
        return self._appearance_folder("auto") if is_auto else None

    def _appearance_entry(self, video: Item) -> Path:
        assert self.appearance
        name = f"{video.digest}.npy"
        entry = self._appearance_folder(self.appearance.precision) / name
        if not entry.exists() and (released := self.unknown_precision) and is_intact(released / name):
            return released / name
        return entry

    def _appearance_folder(self, precision: str) -> Path:
        assert self.appearance
        network = self.appearance.settings
        key = self.settings.step, self.appearance.digest, network.size, network.grid, precision
        return self._folder("appearance", *key)

    def _encoder_file(self, videos: Sequence[tuple[Item, int]]) -> Path:
        motion = self.settings.motion
        assert motion
        step, channels = (self.settings.step, motion.channels) if motion.reduction else (None, None)
        key = digest_values(
            [self._video_key, step, motion.tracks.key],
            [motion.gaussians, motion.samples, channels, motion.reduction, motion.seed],
            [motion.position, motion.mirror],
            [(video.motion_name, label) for video, label in videos],
        )
        return self._version / f"encoder-{key}.npz"

    def _folder(self, stream: str, *key: object) -> Path:
        return self._version / f"{stream}-{digest_values(self._video_key, *key)}"

    @cached_property
    def _video_key(self) -> dict[str, object]:
        return {
            key: value
            for key, value in asdict(self.settings.video).items()
            if (key, value) != ("folder_fps", 30)
        }

    @cached_property
    def _lengths(self) -> str:
        return self._folder("length").name

    @cached_property
    def _version(self) -> Path:
        return self.root / f"v{FORMAT_VERSION}"


def _checksum(file: BinaryIO, size: int) -> bytes:
    """The CRC-32 of a file's first `size` bytes."""
    file.seek(0)
    crc = 0
    for start in range(0, size, BLOCK):
        crc = zlib.crc32(file.read(min(BLOCK, size - start)), crc)
    return crc.to_bytes(4, "little")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Report a failure to write a file of the store, such as a full disk, with its remedy."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Make room, or move the store with data.store, "
            "and run the same command again. Finished videos are kept."
        ) from error


def write_entry(path: Path, array: np.ndarray) -> None:
    """Write an entry whole or not at all."""
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    content.write(_checksum(content, content.tell()))
    with _writing(path), atomic_path(path) as partial:
        partial.write_bytes(content.getbuffer())


def is_intact(path: Path) -> bool:
    """Whether an entry exists and holds what was written."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        size = file.seek(0, 2) - 4
        return size > 0 and _checksum(file, size) == file.read()
