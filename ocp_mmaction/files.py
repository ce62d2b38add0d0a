"""Writing a file so that nobody ever sees half of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

_ABANDONED_AFTER = 3600  # seconds without a write


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write, which replaces `path` if the block succeeds.

    The sibling has the same suffix, for writers that choose a format by it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files that killed processes left in a folder. Recent ones may be another job's."""
    for partial in folder.glob(f".partial-{'[0-9a-f]' * 32}*"):
        with suppress(OSError):  # another job was first, or the file is another user's
            if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER:
                partial.unlink()
