"""Trajectories drawn on the frames they pass through."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from ocp_mmaction.trajectories.rows import Trajectories

_TRAIL, _HEAD = (0, 255, 0), (0, 0, 255)  # BGR
_FRACTION_BITS = 4


def draw_trajectories(
    images: Iterable[np.ndarray], chunks: Iterable[Trajectories], first_frame: int = 0
) -> Iterator[np.ndarray]:
    """Yield each image with a red dot on each track's point and a green trail behind it.

    `chunks` are `track`'s for the same images. Only those that touch the current frame are held.
    """
    chunks = iter(chunks)
    upcoming = next(chunks, None)
    started: deque[Trajectories] = deque()
    for number, image in enumerate(images, start=first_frame):
        while upcoming is not None and upcoming.frame[0] - upcoming.settings.length <= number:
            started.append(upcoming)
            upcoming = next(chunks, None)
        while started and started[0].frame[0] < number:
            started.popleft()
        trails = []
        for chunk in started:
            assert chunk.points is not None
            reached = chunk.settings.length - (chunk.frame[0] - number)
            trails += list(np.rint(chunk.points[:, : reached + 1] * 2**_FRACTION_BITS).astype(np.int32))
        canvas = image.copy()
        cv2.polylines(canvas, trails, False, _TRAIL, 1, cv2.LINE_AA, _FRACTION_BITS)
        cv2.polylines(
            canvas, [trail[[-1, -1]] for trail in trails], False, _HEAD, 2, cv2.LINE_8, _FRACTION_BITS
        )
        yield canvas
