"""Wording for the lines that say what was understood."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ocp_mmaction.wording import counted, some

LABEL_OPTION = "--label-column (data.label_column in a config)"
GROUP_OPTION = "--group-column (data.group_column in a config)"
FPS_OPTION = "--fps (data.fps in a config)"
ROOT_OPTION = "--root (data.root in a config)"


def files_left_out(paths: Iterable[Path], root: Path, reason: str) -> list[str]:
    """A line for each kind of file, with examples."""
    kinds = defaultdict(list)
    for path in paths:
        kind = "folder" if path.is_dir() else f"{path.suffix.lower()} file".strip()
        kinds[kind].append(path.relative_to(root) if path.is_relative_to(root) else path)
    lines = [f"Left out, {reason}: {counted(len(kinds[kind]), kind)} ({some(kinds[kind])})" for kind in kinds]
    if len(lines) > 6:
        rest = [path for kind in list(kinds)[5:] for path in kinds[kind]]
        lines[5:] = [f"Left out, {reason}: {counted(len(rest), 'other file')} ({some(rest)})"]
    return lines
