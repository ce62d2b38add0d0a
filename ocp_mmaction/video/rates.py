"""A video's own frame rate, and what a working rate would do to it. No frame is decoded."""

from pathlib import Path

import numpy as np

from ocp_mmaction.video.listing import frame_images
from ocp_mmaction.video.reading import frame_edges
from ocp_mmaction.video.settings import VideoSettings
from ocp_mmaction.video.timing import at_most, at_rate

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


def _times(path: Path, settings: VideoSettings) -> list[float]:
    """Those of the frames that `max_fps` leaves. A folder whose rate was not given has none."""
    if not path.is_dir():
        times = frame_edges(path)[:-1]
    elif settings.folder_fps:
        times = [index / settings.folder_fps for index in range(len(frame_images(path)))]
    else:
        return []
    return [time for _, time, _ in at_most(settings.max_fps, ((time, None) for time in times))]
