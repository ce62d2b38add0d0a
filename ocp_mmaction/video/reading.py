"""One stream of working frames from a video file or a folder of images."""

import io
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from ocp_mmaction.errors import InputError
from ocp_mmaction.video.completeness import check_complete
from ocp_mmaction.video.container import (
    REMEDY,
    declared_seconds,
    frame_rate,
    open_video,
    pixels_of,
    stated_rate,
)
from ocp_mmaction.video.listing import frame_images
from ocp_mmaction.video.settings import VideoSettings, check_length, check_size
from ocp_mmaction.video.timing import at_most, at_rate, in_time_order

_CLOSING_LINE = 128  # bytes
_NEW_CLOCK = 10  # seconds; FFmpeg too takes a longer jump for another recording
_DEFAULTS = VideoSettings()
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


class Frame(NamedTuple):
    """One working frame.

    Attributes:
        image: (height, width, 3) contiguous BGR uint8, upright, in square pixels; one size for a whole video.
        time: Seconds from the first frame.
        index: Position among all the frames of the source, from 0. A repeat has the same.
        scale: (x, y) factors from upright source pixels to the pixels of `image`.
    """

    image: np.ndarray
    time: float
    index: int  # type: ignore[assignment]  # hides tuple.index
    scale: tuple[float, float]


def read_frames(path: Path | str, settings: VideoSettings = _DEFAULTS) -> Generator[Frame, None, None]:
    """Decode a video file, or a folder of images, one working frame at a time.

    Raises:
        InputError: The video is missing, empty, truncated, damaged or past the limits. Damage in the middle
            shows only when it is reached, so keep nothing from a video until its last frame is read.
            A stream that declares no length may still read as a shorter one: if it is cut exactly between
            frames or packets, or anywhere in raw HEVC, Y4M or MXF.
    """
    path = Path(path)
    return _folder_frames(path, settings) if path.is_dir() else _file_frames(path, settings)


def probe(path: Path | str, settings: VideoSettings = _DEFAULTS) -> int:
    """Check that a video is whole and starts to decode, and estimate its working frames from the header."""
    path = Path(path)
    with closing(read_frames(path, settings)) as frames:
        next(frames)
    count, fps = length_of(path, settings)
    return max(1, round(count * min(1, (settings.max_fps or fps) / fps)))


def length_of(path: Path, settings: VideoSettings = _DEFAULTS) -> tuple[float, float]:
    """About how many frames a video has, and how many a second. None is decoded."""
    if path.is_dir():
        return len(frame_images(path)), settings.folder_rate
    with open_video(path) as (container, stream):
        count = _declared_frames(container, stream)
        if count < 2:  # the header does not know
            count = sum(packet.size > 0 for packet in _packets(container, stream))
        return count, frame_rate(stream)


def frame_edges(path: Path) -> list[float]:
    """When each frame of a video file starts and when the last ends, by its packets. None is decoded."""
    with open_video(path) as (container, stream):
        fps, tick = frame_rate(stream), float(stream.time_base or 0)
        packets = (each for each in _packets(container, stream) if each.size and not each.is_discard)
        stamped = ((None if each.pts is None else each.pts * tick, None) for each in packets)
        times = [time for time, _ in in_time_order(stamped, fps)]
    if not times:
        raise InputError(f"{path} has no frame that can be decoded. {REMEDY}")
    return [*times, times[-1] + 1 / fps]


def duration_of(path: Path, settings: VideoSettings = _DEFAULTS) -> float:
    """The seconds that a video or a folder of frames lasts, whatever its header says."""
    return len(frame_images(path)) / settings.folder_rate if path.is_dir() else frame_edges(path)[-1]


def _folder_frames(folder: Path, settings: VideoSettings) -> Generator[Frame, None, None]:
    paths = frame_images(folder)
    if not paths:
        raise InputError(f"{folder} holds no frame images. Give a video file, or a folder of JPEGs or PNGs.")
    check_length(folder, len(paths))
    resizer = Resizer(folder, settings)
    timed = at_most(
        settings.max_fps, ((index / settings.folder_rate, path) for index, path in enumerate(paths))
    )
    frames = (resizer.frame(_read_image(path), time, index) for index, time, path in timed)
    yield from _retimed(frames, settings.working_fps if settings.folder_fps else None)


def _retimed(frames: Iterator[Frame], fps: float | None) -> Iterator[Frame]:
    return (frame._replace(time=time) for time, frame in at_rate(fps, ((each.time, each) for each in frames)))


class Resizer:
    """Turns BGR images into working frames, at the size that the first one sets."""

    def __init__(self, name: Path, settings: VideoSettings) -> None:
        self._name, self._settings = name, settings
        self._size: tuple[int, int] | None = None

    def frame(self, image: np.ndarray, time: float, index: int) -> Frame:
        """The frame, which shares no memory with the image."""
        height, width = image.shape[:2]
        check_size(self._name, width, height)
        size = self._size = self._size or self._settings.working_size(width, height)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return Frame(image, time, index, (size[0] / width, size[1] / height))


def _read_image(path: Path) -> np.ndarray:
    try:
        data = path.read_bytes()
        # OpenCV 4.10 would fill the rest of a JPEG that is cut short with grey. Pillow raises.
        if data.startswith(_JPEG_START) and not data.endswith(_JPEG_END):
            Image.open(io.BytesIO(data)).load()
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        image = None
    if image is None:
        raise InputError(f"{path} is damaged or is not an image. {REMEDY}")
    return image


def _file_frames(path: Path, settings: VideoSettings) -> Generator[Frame, None, None]:
    with open_video(path) as (container, stream):
        check_size(path, stream.codec_context.width, stream.codec_context.height)
        check_length(path, _declared_frames(container, stream))
        check_complete(path)
        for frame in decoded_frames(path, container, stream, settings):
            check_length(path, frame.index)
            yield frame


def decoded_frames(
    path: Path, container: InputContainer, stream: av.VideoStream, settings: VideoSettings
) -> Iterator[Frame]:
    """The working frames of an open video. `path` names it in messages."""
    frames = _converted(path, container, stream, settings)
    return _retimed(frames, settings.working_fps if stated_rate(stream) else None)


def _converted(
    path: Path, container: InputContainer, stream: av.VideoStream, settings: VideoSettings
) -> Iterator[Frame]:
    # Small videos are best decoded several at a time. Each thread holds frames, hence only four.
    stream.codec_context.thread_count = 4 if pixels_of(stream) > 1280 * 720 else 1
    stream.codec_context.thread_type = "AUTO"
    timed = in_time_order(_decode(path, container, stream), frame_rate(stream))
    converter = None
    for index, time, picture in at_most(settings.max_fps, timed):
        check_size(path, picture.width, picture.height)
        converter = converter or _Converter(picture, float(stream.sample_aspect_ratio or 1), settings)
        yield converter.frame(picture, time, index)
    if converter is None:
        raise InputError(f"{path} has no frame that can be decoded. {REMEDY}")


def _declared_frames(container: InputContainer, stream: av.VideoStream) -> float:
    return declared_seconds(container, stream) * frame_rate(stream)


def _decode(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float | None, av.VideoFrame]]:
    """Yield (timestamp, picture), refusing damage.

    Two things are not damage: what precedes the first key frame of a recording that was joined midway, and a
    last packet that holds no picture, which old AVI encoders leave.
    """
    count, started, failed = 0, False, False
    # The AVI reader steps over a damaged stretch in silence, but the file's index shows what it missed.
    unread = sum(entry.size > 0 for entry in stream.index_entries) if container.format.name == "avi" else 0
    for packet, lacks_bytes in _with_losses(_packets(container, stream), container, stream):
        unread -= packet.size > 0
        started = started or packet.is_keyframe
        damaged = lacks_bytes or (failed and packet.size > 0)
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:
            pictures, failed = [], started
        if damaged or any(picture.is_corrupt for picture in pictures):
            raise InputError(f"{path} is damaged near frame {count}. {REMEDY}")
        count += len(pictures)
        for picture in pictures:
            yield None if picture.pts is None else picture.pts * float(stream.time_base or 0), picture
    if unread > 1:
        raise InputError(f"{path} is damaged: {unread} of its frames are lost. {REMEDY}")


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets. FFmpeg takes the line that closes a camera's multipart JPEG for an error."""
    end = 0
    try:
        for packet in container.demux(stream):
            end = (packet.pos or end) + packet.size
            yield packet
    except av.InvalidDataError:
        # A pipe's size is negative, and nothing tells how much of it is left.
        size = container.size or 0
        if container.format.name != "mpjpeg" or size <= 0 or size - end > _CLOSING_LINE:
            raise


def _with_losses(
    packets: Iterator[av.Packet], container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.Packet, bool]]:
    """Yield each packet, and whether data is missing around it.

    Where transport streams were joined, their packet counter jumps as it does after a loss, and FFmpeg marks
    a packet up to two before the seam. Only a join goes on with a key frame, and with no frames skipped.
    """
    ahead = deque(islice(packets, 2))
    while ahead:
        packet = ahead.popleft()
        ahead.extend(islice(packets, 1))
        joined = (
            packet.is_corrupt
            and container.format.name == "mpegts"
            and any(_starts_anew(before, after, stream) for before, after in pairwise([packet, *ahead]))
        )
        yield packet, packet.is_corrupt and not joined


def _starts_anew(before: av.Packet, after: av.Packet, stream: av.VideoStream) -> bool:
    gap = ((after.dts or 0) - (before.dts or 0)) * float(stream.time_base or 0)
    return after.is_keyframe and not 3.5 / frame_rate(stream) < gap < _NEW_CLOCK


class _Converter:
    """Turns decoded pictures into working frames, at the size and orientation that the first one sets."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float, settings: VideoSettings) -> None:
        self.width, self.height = settings.working_size(first.width, first.height, pixel_aspect)
        self.scaler = VideoReformatter()
        # The display matrix shows (x, y) at (ax + cy, bx + dy). `first.rotation` would miss a mirroring.
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5]
        self.transposed = abs(b) > abs(a)
        signs = (b, c) if self.transposed else (d, a)
        self.flipped_axes = tuple(axis for axis, sign in enumerate(signs) if sign < 0)

    def frame(self, picture: av.VideoFrame, time: float, index: int) -> Frame:
        scale = (self.width / picture.width, self.height / picture.height)
        interpolation = "BILINEAR" if scale == (1, 1) else "AREA"
        image = self.scaler.reformat(
            picture, self.width, self.height, "bgr24", interpolation=interpolation, threads=1
        ).to_ndarray()
        if self.transposed:
            image, scale = image.swapaxes(0, 1), scale[::-1]
        return Frame(np.ascontiguousarray(np.flip(image, self.flipped_axes)), time, index, scale)
