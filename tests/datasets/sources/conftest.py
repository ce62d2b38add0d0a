from pathlib import Path

import pytest

from ocp_mmaction.datasets.annotations import Clip
from ocp_mmaction.datasets.sources import find_sources, sketch


@pytest.fixture
def tied():
    """The sets of rows that come out as one source. A row is a label, and features or a video."""

    def find(rows, names=None):
        clips, sketches = [], {}
        for number, (label, content) in enumerate(rows):
            path = Path(f"/d/class{label}/{names[number] if names else number}.npy")
            clips.append(Clip(path, (label,), str(path)))
            sketches[path] = sketch(content) if isinstance(content, Path) else sketch(path, content)
        groups = [clip.group for clip in find_sources(clips, {p: str(p) for p in sketches}, sketches).clips]
        members = {tuple(row for row, own in enumerate(groups) if own == group) for group in groups}
        return sorted(each for each in members if len(each) > 1)

    return find
