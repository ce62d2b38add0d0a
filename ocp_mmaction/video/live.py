"""Working frames from a source that is still running: a pipe, or images that a program hands over."""

import math
from collections.abc import Generator, Iterable, Iterator
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.video.container import open_stream
from ocp_mmaction.video.reading import Frame, Resizer, decoded_frames
from ocp_mmaction.video.settings import VideoSettings
from ocp_mmaction.video.timing import Pace, Retimer

_STREAM, _IMAGES = Path("The stream"), Path("The video")  # as messages call them


def read_stream(source: BinaryIO, settings: VideoSettings) -> Generator[Frame, None, None]:
    """Decode a video as its bytes arrive. The frames are those that its file would give."""
    # A buffered read would wait until the buffer is full.
    with open_stream(getattr(source, "raw", source), _STREAM) as (container, stream):
        yield from decoded_frames(_STREAM, container, stream, settings)


class Clock:
    """Times things that arrive one by one: by their rate, or by the time that comes with each.

    Args:
        fps: How many arrive in a second. Without it, each needs its time.

    Attributes:
        count: How many have arrived.
    """

    def __init__(self, fps: float | None) -> None:
        if fps is not None and not (isinstance(fps, Real) and 0 < fps < math.inf):
            raise InputError(f"fps is {fps!r}. Give the frames a second, such as 30.")
        self.count, self._fps = 0, fps
        self._origin: float | None = None
        self._last = -math.inf

    def tick(self, time: float | None = None) -> float:
        """The next one's seconds from the first."""
        if time is None and self._fps is not None:
            time = self.count / float(self._fps)
        elif time is None or self._fps is not None:
            raise InputError("Frames need either their rate, as `fps`, or each its `time`. Give one of them.")
        if not self._last < time < math.inf:
            raise InputError(
                f"Frame {self.count} has the time {time}, after {self._last}. Give rising times."
            )
        self._origin = time if self._origin is None else self._origin
        self.count, self._last = self.count + 1, time
        return time - self._origin


class ImageIntake:
    """Brings images, given one at a time, to the working size and rate.

    Args:
        settings: That size and rate.
        fps: The images' own rate. Without it, each needs its time.
        bgr: Whether colours are in OpenCV's order, and not RGB.
    """

    def __init__(self, settings: VideoSettings, fps: float | None, bgr: bool = False) -> None:
        self._clock, self._pace = Clock(fps), Pace(settings.max_fps)
        self._resizer, self._bgr = Resizer(_IMAGES, settings), bgr
        self._retimer = Retimer[Frame](settings.working_fps)

    def push(self, image: Any, time: float | None = None) -> list[Frame]:
        """Take a colour or grey uint8 image, and return the working frames up to its time, perhaps none."""
        image, index = np.asarray(image), self._clock.count
        if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
            raise InputError(
                f"Frame {index} is {image.dtype} of shape {image.shape}. "
                "Give uint8 of (height, width, 3), or of (height, width) for grey."
            )
        time = self._clock.tick(time)
        if not self._pace.takes(time):
            return []
        frame = self._resizer.frame(np.ascontiguousarray(image), time, index)
        if image.ndim == 2 or not self._bgr:
            conversion = cv2.COLOR_GRAY2BGR if image.ndim == 2 else cv2.COLOR_RGB2BGR
            frame = frame._replace(image=cv2.cvtColor(frame.image, conversion))
        return [each._replace(time=at) for at, each in self._retimer.push(time, frame)]

    def finish(self) -> list[Frame]:
        """The working frames up to the end of the last image."""
        return [each._replace(time=at) for at, each in self._retimer.finish()]

    def frames_of(self, images: Iterable[Any]) -> Iterator[Frame]:
        """The working frames of a whole video's images."""
        for image in images:
            yield from self.push(image)
        yield from self.finish()
