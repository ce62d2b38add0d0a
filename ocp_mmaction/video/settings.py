"""The working size and rate, and the limits on what is decoded at all."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ocp_mmaction.errors import InputError, checked_count, checked_rate

MAX_PIXELS = 8192 * 8192  # twice an 8K frame
MAX_FRAMES = 10_000_000  # 46 hours at 60 frames a second


@dataclass(frozen=True)
class VideoSettings:
    """What every video is brought down to. Nothing is enlarged and no frame is repeated.

    Args:
        short_side: Pixels on the shorter side, or None for the video's own.
        max_fps: Highest frame rate, or None for the video's own.
        folder_fps: The rate of a folder of frames, whose images carry no times.
    """

    short_side: int | None = 240
    max_fps: float | None = 30
    folder_fps: float = 30

    def __post_init__(self) -> None:
        if self.short_side is not None:
            object.__setattr__(self, "short_side", checked_count("short_side", self.short_side))
        if self.max_fps is not None:
            checked_rate("max_fps", self.max_fps)
        checked_rate("folder_fps", self.folder_fps)

    @property
    def key(self) -> dict[str, Any]:
        """What stored features are known by. The rate of frame folders has no part in it at its default."""
        return {name: value for name, value in asdict(self).items() if (name, value) != ("folder_fps", 30)}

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
