"""The working size and rate, and the limits on what is decoded at all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ocp_mmaction.errors import InputError, checked_count, checked_rate

MAX_PIXELS = 8192 * 8192  # twice an 8K frame
MAX_FRAMES = 10_000_000  # 46 hours at 60 frames a second
FOLDER_FPS = 30  # where none is given


@dataclass(frozen=True)
class VideoSettings:
    """What every video is brought to. Nothing is enlarged.

    Args:
        short_side: Pixels on the shorter side, or None for the video's own.
        max_fps: Highest frame rate, or None for the video's own.
        folder_fps: The rate of a folder of frames, whose images carry no times. Without it they are timed
            at `FOLDER_FPS`, and `working_fps` leaves them alone.
        working_fps: The rate that `Retimer` then brings frames to, so that all videos' steps last alike.
    """

    short_side: int | None = 240
    max_fps: float | None = 30
    folder_fps: float | None = None
    working_fps: float | None = None

    def __post_init__(self) -> None:
        if self.short_side is not None:
            object.__setattr__(self, "short_side", checked_count("short_side", self.short_side))
        for name in ("max_fps", "folder_fps", "working_fps"):
            if (rate := getattr(self, name)) is not None:
                checked_rate(name, rate)
        if self.working_fps and self.max_fps and self.working_fps > self.max_fps:
            raise InputError(
                f"working_fps is {self.working_fps}, above max_fps, {self.max_fps}. Change one of the two."
            )

    @property
    def folder_rate(self) -> float:
        """The rate at which a folder's frames are timed."""
        return self.folder_fps or FOLDER_FPS

    @property
    def key(self) -> dict[str, Any]:
        """What stored features are known by. `working_fps` is only in the names of videos it changes."""
        folders = {} if self.folder_rate == FOLDER_FPS else {"folder_fps": self.folder_fps}
        return {"short_side": self.short_side, "max_fps": self.max_fps, **folders}

    def working_size(self, width: int, height: int, pixel_aspect: float = 1) -> tuple[int, int]:
        """The (width, height) in square pixels of a frame whose pixels are `pixel_aspect` wide."""
        if abs(pixel_aspect - 1) < 0.02:  # left by an encoder's rounding; not worth resampling for
            pixel_aspect = 1
        shown_width = width * pixel_aspect
        factor = min(1, 1 / pixel_aspect)
        if self.short_side is not None:
            factor = min(factor, self.short_side / min(shown_width, height))
        return max(1, round(shown_width * factor)), max(1, round(height * factor))


def check_size(path: Path, width: int, height: int) -> None:
    """Refuse a video that is past the limit on frame size."""
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path} has {width}x{height} frames; the limit is {MAX_PIXELS:,} pixels. Scale it down."
        )


def check_length(path: Path, frames: float) -> None:
    """Refuse a video that is past the limit on length. A live stream has none."""
    if frames > MAX_FRAMES:
        raise InputError(f"{path} has about {frames:,.0f} frames; the limit is {MAX_FRAMES:,}. Split it.")
