"""How much disk a job will take, and whether it is there."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.settings import FeatureSettings
from ocp_mmaction.parallel.ranks import from_all_ranks, from_first_rank
from ocp_mmaction.wording import counted

_TRAJECTORIES_A_FRAME = 120  # the mean on UCF101, whose frames are 240 pixels high
_CELLS_DOWN = 240 / 5  # such a frame, at the default stride


def estimate_bytes(
    settings: FeatureSettings, frames: int, *, appearance_width: int, encoders: int, trajectories: bool
) -> int:
    """What a video adds to the store: appearance, motion under so many encoders, and trajectories."""
    steps = -(-frames // settings.step)
    values = steps * appearance_width
    if motion := settings.motion:
        frame_values = steps * motion.channels if motion.reduction else 0
        values += encoders * (frame_values + motion.gaussians * motion.tracks.width)
        if trajectories:
            side = min(filter(None, [settings.video.short_side or 240, motion.tracks.short_side]))
            area = (side / motion.tracks.stride / _CELLS_DOWN) ** 2
            values += round(frames * _TRAJECTORIES_A_FRAME * area) * motion.tracks.width
    return 2 * values


def require_room(store: Path, sizes: Sequence[int]) -> str | None:
    """Refuse unless the videos of all ranks, of these sizes, fit. Returns a line that says what they need."""
    everyone = from_all_ranks(list(sizes))
    if not everyone:
        return None
    needed, free = sum(everyone), from_first_rank(lambda: _free_bytes(store))
    videos = counted(len(everyone), "video needs", "videos need")
    summary = f"{videos} about {needed / 1e9:.2f} GB; {store} has {free / 1e9:.2f} GB free"
    if needed > free:
        raise InputError(f"{summary}. Make room, or move the store with data.store.")
    return summary


def _free_bytes(store: Path) -> int:
    try:
        store.mkdir(parents=True, exist_ok=True)
        return shutil.disk_usage(store).free
    except OSError as error:
        raise InputError(f"Cannot make {store}: {error.strerror}. Move the store with data.store.") from error
