"""Opening a video file, and telling whether all of it is there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from math import inf
from pathlib import Path
from typing import BinaryIO, Literal

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from ocp_mmaction.errors import InputError

REMEDY = "Copy or export it again, or leave it out."

# Without playlists (hls, concat, dash), which would open the files and addresses they name.
# Nor those that would make a video of text (tty) or of a still image; jpeg_pipe is how large MJPEG shows.
_FORMATS = (
    "apng,asf,av1,avi,avs2,avs3,cavsvideo,cine,dhav,dirac,dnxhd,dv,flv,gif,gxf,h261,h263,h264,hevc,ifv,ivf,"
    "jpeg_pipe,live_flv,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,mxg,nsv,nut,nuv,obu,ogg,rm,ser,"
    "swf,vc1,vvc,wtv,yuv4mpegpipe"
)
_FEWEST_FRAMES = 3  # a photograph may come with a second picture: a depth map, or the other eye's
_DECLARE_LENGTH = {"asf", "avi", "flv", "matroska", "mov"}
_LONGEST_OGG_PAGE = 65_307  # bytes
_EBML, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open a local file and pick its main video stream. FFmpeg's errors in the block become InputError."""
    if not path.is_file():
        raise InputError(f"{path} is missing, or is not a file. Check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. {REMEDY}")
    options = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
    try:
        with av.open(f"file:{path}", container_options=options, metadata_errors="ignore") as container:
            yield container, _main_stream(path, container)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. {REMEDY}") from error
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or is not a video ({error.strerror}). {REMEDY}") from error


def plays(path: Path) -> bool:
    """Whether FFmpeg finds moving pictures in the file, whatever its name."""
    try:
        with open_video(path) as (container, stream):
            packets = (packet for packet in container.demux(stream) if packet.size)
            return stream.width > 0 and len(list(islice(packets, _FEWEST_FRAMES))) == _FEWEST_FRAMES
    except InputError:
        return False


def _main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    """The largest picture, so no preview or depth track; among equals, the default, then the first."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        raise InputError(f"{path} has no video stream that can be decoded. {REMEDY}")
    return max(
        streams,
        key=lambda s: (s.frames != 1, s.width * s.height, bool(s.disposition & Disposition.default)),
    )


def frame_rate(stream: av.VideoStream) -> float:
    """The header's frames a second."""
    return float(stream.average_rate or stream.guessed_rate or 25)


def declared_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The header's length, 0 if it has none."""
    if container.format.name == "avi" and stream.time_base:
        # `frames` counts time slots. FFmpeg shortens `duration` to fit a truncated file.
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base


def check_complete(path: Path) -> None:
    """Refuse a truncated file, which often decodes without an error.

    Headers overstate the length of sound files too, so ending early counts only if bytes are missing as well.
    """
    with path.open("rb") as file:
        if _has_all_bytes(path, file):
            return
    with open_video(path) as (container, stream):
        if _stops_midway(path, container.format.name):
            raise InputError(f"{path} is cut short: it lacks its format's ending. {REMEDY}")
        if not _DECLARE_LENGTH.intersection(container.format.name.split(",")):
            return
        declared, end = declared_seconds(container, stream), 0.0
        # Only these two declare a length for each stream; elsewhere it may be the sound that lasts longest.
        own_length = container.format.name.startswith(("avi", "mov"))
        for packet in container.demux(stream) if own_length else container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and not packet.is_corrupt:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        slack = 2.5 / frame_rate(stream)
        if end < declared - (slack if own_length else max(slack, 0.25)):
            raise InputError(f"{path} is cut short: it ends at {end:.1f} of {declared:.1f} seconds. {REMEDY}")


def _stops_midway(path: Path, format_name: str) -> bool:
    """Whether the last bytes show a cut, in a format that declares no length."""
    size = path.stat().st_size
    tail = np.fromfile(path, np.uint8, offset=max(0, size - _LONGEST_OGG_PAGE)).tobytes()
    match format_name:
        case "mpegts":  # packets of one size, each starting with "G"
            return not any(tail[-length:].startswith(b"G") for length in (188, 192, 204))
        case "gif":  # the trailer, after which some programs append a few bytes
            return b"\0;" not in tail[-256:]
        case "ogg":  # the flags of a page that ends its stream
            return not re.search(b"OggS\0[\4-\7]", tail)
        case "dv":  # a frame is whole sequences of this many bytes
            return size % 12_000 != 0
    return False


def _has_all_bytes(path: Path, file: BinaryIO) -> bool:
    """Whether an AVI, MP4 or Matroska file is as long as its structure says."""
    size, head = path.stat().st_size, file.read(8)
    if head.startswith(_EBML):
        return _matroska_is_whole(path, file, size)
    file.seek(max(0, size - 256))
    if not any(file.read()):  # an interrupted download keeps its full size, in zeros
        return False
    if head.startswith(b"RIFF"):
        return _chunks_end(file, size, "little") == size
    return head.endswith(b"ftyp") and _chunks_end(file, size, "big") == size


def _matroska_is_whole(path: Path, file: BinaryIO, size: int) -> bool:
    """Step from block to block, since FFmpeg skips a damaged stretch in silence.

    An element is a name, a length and that many bytes. Leading zero bits give the width of name and length.
    """
    position, segment_end, cluster_end = 0, inf, inf
    while position < min(segment_end, size):
        limit = min(cluster_end, segment_end) if position < cluster_end else segment_end
        file.seek(position)
        header = file.read(12).ljust(12, b"\xff")
        name = header[: 9 - header[0].bit_length()]
        width = 9 - header[len(name)].bit_length()
        length = int.from_bytes(header[len(name) : len(name) + width]) - (1 << 7 * width)
        start = position + len(name) + width
        end = inf if length == (1 << 7 * width) - 1 else start + length  # all ones: a live recording
        if name == _SEGMENT:
            position, segment_end = start, end
        elif name == _CLUSTER:
            position, cluster_end = start, end
        elif len(name) <= 4 and width <= 8 and end <= limit:
            position = start + length
        else:
            raise InputError(f"{path} is damaged at byte {position:,} of {size:,}. {REMEDY}")
    if segment_end == inf and (size < position or size < cluster_end < inf):
        raise InputError(f"{path} is cut short: it ends inside a block of frames. {REMEDY}")
    return segment_end <= size


def _chunks_end(file: BinaryIO, size: int, byte_order: Literal["little", "big"]) -> int:
    """Where the top-level chunks end: RIFF's (name, length) if little-endian, else MP4's (length, name)."""
    position = 0
    while position < size:
        file.seek(position)
        header = file.read(16)
        if byte_order == "little":
            length = 8 + int.from_bytes(header[4:8], "little")
        elif (length := int.from_bytes(header[:4])) == 1:
            length = int.from_bytes(header[8:])
        if length < 8 or not any(header):
            break
        position += length
    return position
