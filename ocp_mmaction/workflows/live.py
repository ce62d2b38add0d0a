"""The timeline of a recording that is still running."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.steps import Steps
from ocp_mmaction.models.clips import ClipReader, joined
from ocp_mmaction.video import Frame
from ocp_mmaction.video.live import ImageIntake, read_stream
from ocp_mmaction.workflows.labelling import Labeller
from ocp_mmaction.workflows.timeline import Stretch, Total, add_to_totals

_NAME = Path("The stream")


class LiveTimeline:
    """Takes frames one at a time, and gives each stretch when it has ended. Its memory does not grow.

    The stretches are those of the same frames in a file. `Predictor.live` makes one.

    Attributes:
        unit: That of all times: "seconds", or "steps" for features without a rate.
        totals: Each class's count and total time so far.
    """

    def __init__(self, reader: ClipReader, bgr: bool, window: float | None, threshold: float | None) -> None:
        trained = reader.model.description
        self._reader, self._rate, self._steps = reader, reader.fps or trained.fps, 0
        self._is_stopped = self._is_finished = False
        self._encoding = None
        if trained.encoder:
            encoder = reader.live_encoder()
            self._encoding = encoder.live(reader.boxes)
            self._intake = ImageIntake(encoder.settings.video, reader.fps, bgr)
        elif trained.fps not in (None, self._rate):
            raise InputError(
                f"The model was trained on {trained.fps:g} steps a second. Push them at that rate."
            )
        self.unit = "seconds" if trained.encoder or self._rate else "steps"
        self.totals = dict.fromkeys(trained.classes, Total())
        self._labeller = Labeller(reader.model, _NAME, self.unit, window, threshold)

    def push(self, frame: Any, time: float | None = None) -> list[Stretch]:
        """Take the next frame, and return the stretches that are now known to have ended.

        Args:
            frame: A uint8 image of `(height, width, 3)`. For a model of feature files, one step's `(width,)`.
            time: An image's, in seconds on any clock, if the timeline was started without `fps`.
        """
        self._require_running()
        if self._encoding:
            return self._encode(self._intake.push(frame, time))
        if time is not None:
            raise InputError("Features come at an even rate. Give that as `fps`, and no `time`.")
        features = self._reader.checked_features(frame[None] if hasattr(frame, "ndim") else [frame])
        edges = np.array([self._steps, self._steps + 1]) / (self._rate or 1)
        return self._take(Steps({"features": features}, edges))

    def finish(self) -> list[Stretch]:
        """End the recording, and return the stretches that are left."""
        self._require_running()
        self._is_finished = True
        ended = []
        if self._encoding:
            ended = self._encode(self._intake.finish()) + self._take(self._encoding.finish())
        return ended + self._counted(self._labeller.finish()[1])

    def follow(self, stream: BinaryIO) -> Iterator[Stretch]:
        """Read a video from a pipe until it ends or `stop` is called, and yield each stretch as it ends.

        If the video breaks off, the stretches up to there come before the `InputError`.
        """
        settings = self._reader.live_encoder().settings.video
        if self._reader.fps:
            raise InputError(
                "--fps is for feature files and folders of frames. A stream brings its own times. If it has "
                "none, as bare MJPEG, pipe it through: ffmpeg -r RATE -i - -c copy -f matroska -"
            )
        self._require_running()
        with closing(read_stream(stream, settings)) as frames:
            frame = next(frames, None)
            while frame:
                yield from self._encode([frame])
                try:
                    frame = None if self._is_stopped else next(frames, None)
                except InputError:
                    yield from self.finish()
                    raise
        yield from self.finish()

    def stop(self) -> None:
        """Make `follow` finish after the frame in hand. Another thread or a signal handler may call this."""
        self._is_stopped = True

    def _encode(self, frames: list[Frame]) -> list[Stretch]:
        assert self._encoding
        return [stretch for frame in frames for stretch in self._take(self._encoding.push(frame))]

    def _take(self, steps: Steps) -> list[Stretch]:
        if len(steps.edges) < 2:
            return []
        self._steps += len(steps.edges) - 1
        return self._counted(self._labeller.push(joined(self._reader.model, steps.streams), steps.edges)[1])

    def _counted(self, stretches: list[Stretch]) -> list[Stretch]:
        add_to_totals(self.totals, stretches)
        return stretches

    def _require_running(self) -> None:
        if self._is_finished:
            raise InputError("This timeline has finished. Start another with Predictor.live().")
