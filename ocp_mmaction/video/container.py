"""Opening a video file, and what its header says."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from ocp_mmaction.errors import InputError

UNSTATED_FPS = 25
REMEDY = "Copy or export it again, or leave it out."
STREAM_REMEDY = "Pipe a format that needs no seeking: ffmpeg -i INPUT -pix_fmt yuv420p -f yuv4mpegpipe - |"

# Without playlists (hls, concat, dash), which would open the files and addresses they name.
# Nor those that would make a video of text (tty) or of a still image; jpeg_pipe is how large MJPEG shows.
_FORMATS = (
    "apng,asf,av1,avi,avs2,avs3,cavsvideo,cine,dhav,dirac,dnxhd,dv,flv,gif,gxf,h261,h263,h264,hevc,ifv,"
    "ivf,jpeg_pipe,live_flv,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,mxg,nsv,nut,nuv,obu,ogg,"
    "rm,ser,swf,vc1,vvc,wtv,yuv4mpegpipe"
)
# Tags need not be UTF-8. PyAV 19, which Python 3.10 cannot have, bears that unasked and refuses to be asked.
_ANY_TAGS: dict[str, Any] = dict(metadata_errors="ignore") if int(av.__version__.split(".")[0]) < 19 else {}
_FEWEST_FRAMES = 3  # a photograph may come with a second picture: a depth map, or the other eye's
# What AVI and IVF headers say of the length when they were written to a pipe, and so never filled in.
_LENGTH_UNKNOWN = {1 << 30, (1 << 32) - 1}


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open a local file and pick its main video stream. FFmpeg's errors in the block become InputError."""
    if not path.is_file():
        raise InputError(f"{path} is missing, or is not a file. Check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. {REMEDY}")
    with _opened(f"file:{path}", path, REMEDY) as opened:
        yield opened


def open_stream(
    source: BinaryIO, name: Path
) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
    """The same for bytes that may still be arriving. `name` stands for them in messages."""
    return _opened(source, name, STREAM_REMEDY)


@contextmanager
def _opened(
    source: str | BinaryIO, path: Path, remedy: str
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    options = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
    try:
        with av.open(source, "r", container_options=options, **_ANY_TAGS) as container:
            yield container, _main_stream(path, container)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. {remedy}") from error
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or is not a video ({error.strerror}). {remedy}") from error


def plays(path: Path) -> bool:
    """Whether FFmpeg finds moving pictures in the file, whatever its name."""
    try:
        with open_video(path) as (container, stream):
            packets = (packet for packet in container.demux(stream) if packet.size)
            return pixels_of(stream) > 0 and len(list(islice(packets, _FEWEST_FRAMES))) == _FEWEST_FRAMES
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
        key=lambda s: (s.frames != 1, pixels_of(s), bool(s.disposition & Disposition.default)),
    )


def pixels_of(stream: av.VideoStream) -> int:
    """Those in a frame, by the header."""
    return stream.codec_context.width * stream.codec_context.height


def stated_rate(stream: av.VideoStream) -> float | None:
    """The header's frames a second. For a bare stream only the codec's counts: FFmpeg makes up the rest."""
    if Flags.no_timestamps not in Flags(stream.container.format.flags):
        return float(stream.average_rate or stream.guessed_rate or UNSTATED_FPS)
    return float(rate) if (rate := stream.codec_context.framerate) else None


def frame_rate(stream: av.VideoStream) -> float:
    """The header's frames a second, or FFmpeg's default."""
    return stated_rate(stream) or UNSTATED_FPS


def declared_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The header's length, 0 if it has none."""
    # For MPEG streams FFmpeg subtracts the first time from the last, which is wrong for joined ones.
    if stream.frames in _LENGTH_UNKNOWN or container.format.name in ("mpeg", "mpegts"):
        return 0
    if container.format.name == "avi" and stream.time_base:
        # `frames` counts time slots. FFmpeg shortens `duration` to fit a truncated file.
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base
