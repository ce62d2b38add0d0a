import csv
import io

import pytest


@pytest.fixture
def touch(tmp_path):
    """Makes empty files: the readers look at names only."""

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()

    return make


@pytest.fixture
def write(tmp_path):
    def save(text, name="list.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.fixture
def named(tmp_path):
    """A labelled set as {path from the root: class name}."""
    return lambda found: {str(c.path.relative_to(tmp_path)): found.classes[c.label] for c in found.clips}


@pytest.fixture
def table(touch, write):
    """Saves a header and rows as CSV, and makes the clips that their cells name."""

    def save(header, rows, name="list.csv"):
        touch(*(cell for row in rows for cell in map(str, row) if cell.endswith((".mp4", ".npy"))))
        text = io.StringIO()
        csv.writer(text).writerows([header.split(","), *rows] if header else rows)
        return write(text.getvalue(), name)

    return save


@pytest.fixture
def stated():
    """A labelled set as {the clip's stem: its class names, joined by +}."""
    return lambda found: (
        found
        and {clip.path.stem: "+".join(found.classes[label] for label in clip.labels) for clip in found.clips}
    )


@pytest.fixture
def by_side(stated):
    """The training, validation and test sets, each as `stated` gives it."""
    return lambda sides: [stated(found) for found in (sides.train, sides.val, sides.test)]


@pytest.fixture
def spans():
    """A set of segments as [(the file's stem, start, end, class name or "")], to the microsecond."""
    return lambda found: [
        (c.path.stem, *(round(time, 6) for time in c.span), found.classes[c.label] if c.labels else "")
        for c in found.clips
    ]
