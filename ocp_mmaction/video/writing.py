"""Saving images as a video."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path

_CODECS = {".mp4": "libx264", ".mov": "libx264", ".mkv": "libx264", ".avi": "libx264", ".webm": "libvpx-vp9"}


def write_video(path: Path, images: Iterable[np.ndarray], fps: float) -> None:
    """Save BGR uint8 images of one size, with little loss, in the format that the suffix names."""
    path = Path(path)
    codec = _CODECS.get(path.suffix.lower())
    if codec is None:
        raise InputError(f"Cannot write {path}. End its name with one of {', '.join(_CODECS)}.")
    images = iter(images)
    first = next(images, None)
    if first is None:
        raise InputError(f"Cannot write {path} from no images. Give at least one.")
    height, width = first.shape[:2]
    with atomic_path(path) as partial, av.open(f"file:{partial}", "w") as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), {"crf": "16"})
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.width, context.height = width, height
        context.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 4:2:0 needs even sides
        context.thread_count = 1  # the same bytes whatever the number of cores
        for image in chain([first], images):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
