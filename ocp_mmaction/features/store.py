"""The feature store: one half-precision array per video and stream.

`<root>/v1/<stream>-<key>/<video>.npy`, where `<key>` is a digest of all that the stream depends on and
`<video>` a digest of the video's bytes. A change to either names another file, so nothing goes stale.
Each file is an ordinary `.npy` followed by its CRC-32, which NumPy ignores.
"""

import io
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ocp_mmaction.digests import BLOCK, digest_file, digest_values, stamp_of
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.encoder import VideoEncoder
from ocp_mmaction.features.inventory import Item
from ocp_mmaction.features.motion import MotionCodebook
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.features.steps import edges_of
from ocp_mmaction.files import atomic_path, remove_abandoned
from ocp_mmaction.trajectories.boxes import find_box_file
from ocp_mmaction.video import VideoSettings, probe, read_frames
from ocp_mmaction.video.rates import retimed_length

FORMAT_VERSION = 1


class FitVideo(NamedTuple):
    """What a motion encoder is fitted on: a video, or a span of it in seconds, and its class."""

    item: Item
    label: int
    span: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Store:
    """The entries of one set of settings in a store: their names, and checked reads and whole writes.

    Attributes:
        root: The store's folder.
        settings: Which features.
        networks: The settings' networks, by stream.
    """

    root: Path
    settings: FeatureSettings
    networks: Mapping[str, FrozenNetwork] = field(default_factory=dict)

    def look_at(self, path: Path) -> Item:
        """Hash a video and its boxes, and read its length from the header, unless the store knows these."""
        digest, boxes = self.digest_of(path), find_box_file(path, self.settings.boxes)
        frames = self.remembered(self._lengths, digest, lambda: np.array(probe(path, self.settings.video)))
        return self.retimed(Item(path, digest, int(frames), boxes, digest_file(boxes) if boxes else None))

    def retimed(self, video: Item) -> Item:
        """The video at the working rate. One that this leaves as it is keeps its entries."""
        rate = self.settings.video.working_fps
        frames = int(self.measured(retimed_length, video)) if rate else 0
        return replace(video, frames=frames, retimed_to=rate) if frames else video

    def measured(self, measure: Callable[[Path, VideoSettings], float], video: Item) -> float:
        """A figure from all of a video's packets, remembered under its function's name."""
        settings = self.settings.video
        folder = f"{measure.__name__}-{digest_values(asdict(settings))}"
        return float(self.remembered(folder, video.digest, lambda: np.array(measure(video.path, settings))))

    def digest_of(self, path: Path) -> str:
        """`digest_file`, which reads the file again only if its size, times or place have changed."""
        if (stamp := stamp_of(path)) is None:
            return digest_file(path)
        return str(self.remembered("digests", stamp, lambda: np.array(digest_file(path))))

    def edges(self, video: Item) -> np.ndarray:
        """When each of a video's steps starts, then when the last one ends. Extraction leaves these here."""

        def decode() -> np.ndarray:
            times = [frame.time for frame in read_frames(video.path, self.settings.video)]
            return edges_of(np.array(times), self.settings)

        return self.remembered(self.entry("edges", video).parent.name, video.name, decode)

    def entry(self, stream: str, video: Item, encoder: MotionCodebook | None = None) -> Path:
        """Where a video's stream is kept. Its key holds all that it depends on and nothing else."""
        if stream in self.networks:
            return self._network_entry(self.networks[stream], video)
        if stream in ("edges", "flow"):
            return self._folder(stream, self.settings.step) / f"{video.name}.npy"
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

    def read_encoder(self, videos: Sequence[FitVideo]) -> MotionCodebook | None:
        """The motion encoder that was fitted on these videos and labels, if it is stored and whole."""
        with suppress(InputError):
            return VideoEncoder.load(self._encoder_file(videos)).motion
        return None

    def keep_encoder(self, videos: Sequence[FitVideo], encoder: MotionCodebook) -> None:
        """Store the motion encoder of these videos and labels."""
        with _writing(file := self._encoder_file(videos)):
            VideoEncoder(self.settings.with_networks({}), motion=encoder).save(file)

    def tidy(self) -> None:
        """Delete what killed jobs left half written."""
        for folder in (self._version, *self._version.glob("*/")):
            remove_abandoned(folder)

    def unknown_precision(self, network: FrozenNetwork) -> Path | None:
        """Where release 0.1.0 kept a network's rows for precision="auto", whatever that came to."""
        return self._network_folder(network, "auto") if network.settings.precision == "auto" else None

    def _network_entry(self, network: FrozenNetwork, video: Item) -> Path:
        name = f"{video.name}.npy"
        entry = self._network_folder(network, network.precision) / name
        if (
            not entry.exists()
            and (released := self.unknown_precision(network))
            and is_intact(released / name)
        ):
            return released / name
        return entry

    def _network_folder(self, network: FrozenNetwork, precision: str) -> Path:
        """Whatever its stream is called, so that configs share it."""
        key = self.settings.step, network.digest, network.settings.size, network.settings.grid, precision
        return self._folder("appearance", *key, *(["crop"] if network.settings.crop else []))

    def _encoder_file(self, videos: Sequence[FitVideo]) -> Path:
        motion = self.settings.motion
        assert motion
        step, channels = (self.settings.step, motion.channels) if motion.reduction else (None, None)
        key = digest_values(
            [self.settings.video.key, step, motion.tracks.key],
            [motion.gaussians, motion.samples, channels, motion.reduction, motion.seed],
            [motion.position, motion.mirror],
            [(video.motion_name, label, *(span or ())) for video, label, span in videos],
        )
        return self._version / f"encoder-{key}.npz"

    def _folder(self, stream: str, *key: object) -> Path:
        return self._version / f"{stream}-{digest_values(self.settings.video.key, *key)}"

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
