"""Telling which clips were cut from the same source video."""

import re
from pathlib import Path

from ocp_mmaction.errors import InputError

_UCF101 = re.compile(r"(v_.+_g\d\d)_c\d\d")
# <source>_<action>_<body parts>_<camera motion>_<people>_<view>_<quality>_<clip>
_HMDB51 = re.compile(
    r"(.+?)_(?:brush_hair|climb_stairs|draw_sword|fall_floor|flic_flac|kick_ball|ride_bike|ride_horse"
    r"|shake_hands|shoot_ball|shoot_bow|shoot_gun|swing_baseball|sword_exercise|[a-z]+)"
    r"_[fuhl]_[cn]m_np\d+_[a-z]{2}_[a-z]{3}_\d+"
)


def group_of(path: Path, root: Path, pattern: str | None) -> str:
    """The clip's source: by the user's pattern, else by a benchmark's naming, else the clip itself.

    `pattern` is sought in the clip's name, then in its path from `root`. Its first bracket, or else the
    whole match, is the group.
    """
    if pattern is None:
        match = _UCF101.match(path.name) or _HMDB51.match(path.name)
        return match[1] if match else str(path)
    relative = path.relative_to(root) if path.is_relative_to(root) else path
    try:
        match = re.search(pattern, path.name) or re.search(pattern, relative.as_posix())
    except re.error as error:
        raise InputError(f"The group pattern {pattern!r} is not a regular expression: {error}.") from error
    group = match and next(filter(None, match.groups()), match[0])
    if not group:
        raise InputError(
            f"{path} does not match the group pattern {pattern!r}. Widen it, or rename the clip."
        )
    return group
