"""A video's own frame rate, and what a working rate would do to it. No frame is decoded."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.video.container import UNSTATED_FPS, open_video, stated_rate
from ocp_mmaction.video.listing import frame_images
from ocp_mmaction.video.reading import frame_edges
from ocp_mmaction.video.settings import FOLDER_FPS, VideoSettings
from ocp_mmaction.video.timing import at_most, at_rate
from ocp_mmaction.wording import some

_PAUSE = 3.5  # usual gaps between frames, beyond which a gap says nothing of the rate


def own_rate(path: Path, settings: VideoSettings) -> float:
    """A video's usual frames a second, up to `max_fps`, or 0 if it has none.

    Headers are not asked: J-HMDB's say 30, and its frames come at 25.
    """
    gaps = np.diff(_times(path, settings))
    return float(1 / gaps[gaps < _PAUSE * np.median(gaps)].mean()) if len(gaps) else 0.0


def retimed_length(path: Path, settings: VideoSettings) -> int:
    """A video's frames at the working rate, or 0 if that neither drops nor repeats any."""
    own = [(time, index) for index, time in enumerate(_times(path, settings))]
    retimed = list(at_rate(settings.working_fps, own))
    return 0 if retimed == own else len(retimed)


def states_rate(path: Path, settings: VideoSettings) -> bool:
    """Whether a video's times are its own, or the user's, and not made up."""
    if path.is_dir():
        return settings.folder_fps is not None
    with open_video(path) as (_, stream):
        return stated_rate(stream) is not None


def note_unstated_rates(paths: Iterable[Path], is_stated: Callable[[Path], object]) -> None:
    """Say what is assumed of any videos that state no rate."""
    names = []
    for path in paths:
        with suppress(InputError):  # the video is named later, with all others that cannot be used
            names += [] if is_stated(path) else [path.name]
    if names:
        say(
            f"No frame rate is stated by {some(names)}. Frames are read as they come, and timed at "
            f"{FOLDER_FPS} a second in a folder and {UNSTATED_FPS} in a file. Give a folder's rate with "
            "--fps, and a file's with: ffmpeg -r RATE -i FILE -c copy NEW.mkv"
        )


def _times(path: Path, settings: VideoSettings) -> list[float]:
    """Those of the frames that `max_fps` leaves, or none if they would be made up."""
    if not states_rate(path, settings):
        return []
    if path.is_dir():
        times = [index / settings.folder_rate for index in range(len(frame_images(path)))]
    else:
        times = frame_edges(path)[:-1]
    return [time for _, time, _ in at_most(settings.max_fps, ((time, None) for time in times))]
