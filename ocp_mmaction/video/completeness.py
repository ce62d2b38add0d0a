"""Telling whether all of a video file is there, without decoding it."""

import re
from math import inf
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.video.container import REMEDY, declared_seconds, frame_rate, open_video

_DECLARE_LENGTH = {"asf", "avi", "flv", "ivf", "matroska", "mov"}
_TAIL = 1 << 17  # bytes: more than an Ogg page, or than the padding up to a disk's block
_NUT_INDEX = bytes.fromhex("4e58dd672f23e64e")
_EBML, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"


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
        # Only these declare a length for each stream; elsewhere it may be the sound that lasts longest.
        own_length = container.format.name.startswith(("avi", "ivf", "mov")) and declared > 0
        for packet in container.demux(stream) if own_length else container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if packet.is_corrupt and not declared:
                raise InputError(f"{path} is cut short: it ends inside a frame. {REMEDY}")
            if stamp is not None and not packet.is_corrupt:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        slack = 2.5 / frame_rate(stream)
        if end < declared - (slack if own_length else max(slack, 0.25)):
            raise InputError(f"{path} is cut short: it ends at {end:.1f} of {declared:.1f} seconds. {REMEDY}")


def _stops_midway(path: Path, format_name: str) -> bool:
    """Whether the last bytes show a cut, in a format that declares no length."""
    size = path.stat().st_size
    tail = np.fromfile(path, np.uint8, offset=max(0, size - _TAIL)).tobytes()
    match format_name:
        case "mpegts":
            return not _ends_with_a_transport_packet(tail)
        case "mjpeg" | "mpjpeg" | "jpeg_pipe":  # the end of an image, and no start of another
            ending = tail.rstrip(b"\0")[-128:]
            return ending.rfind(b"\xff\xd9") <= ending.rfind(b"\xff\xd8")
        case "nut":  # the last bytes but four say how far back the index starts
            back = int.from_bytes(tail[-12:-4], "big")
            return back > size or np.fromfile(path, np.uint8, 8, offset=size - back).tobytes() != _NUT_INDEX
        case "gif":  # the trailer, after which some programs append a few bytes
            return b"\0;" not in tail[-256:]
        case "ogg":  # the flags of a page that ends its stream
            return not re.search(b"OggS\0[\4-\7]", tail)
        case "dv":  # a frame is whole sequences of this many bytes
            return size % 12_000 != 0
    return False


def _ends_with_a_transport_packet(tail: bytes) -> bool:
    """Packets have one size and start with "G". Zeros may follow the last, but may not fill much of it."""
    used = len(tail.rstrip(b"\0"))
    for end in {len(tail), *range(used, min(len(tail), used + 8))}:
        for size, length in (188, 188), (192, 188), (192, 192), (204, 204):  # 192 has a time before or after
            if end >= length and set(tail[end - length :: -size][:3]) == set(b"G"):
                return True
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
        length = int.from_bytes(header[len(name) : len(name) + width], "big") - (1 << 7 * width)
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
        elif (length := int.from_bytes(header[:4], "big")) == 1:
            length = int.from_bytes(header[8:], "big")
        if length < 8 or not any(header):
            break
        position += length
    return position
