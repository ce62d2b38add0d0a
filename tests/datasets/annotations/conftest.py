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
