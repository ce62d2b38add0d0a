"""Writing a file so that nobody ever sees half of it, and keeping a folder or a table to one job."""

import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from ocp_mmaction.errors import InputError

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


@contextmanager
def claimed(folder: Path, option: str) -> Iterator[None]:
    """Keep other jobs out of a folder of results, and clear what killed ones left in it.

    `option` is how a user chooses another folder.
    """
    with _locked(folder / ".in-use", folder, option):
        for abandoned in folder.glob(".partial-*"):
            if abandoned.is_dir():
                shutil.rmtree(abandoned, ignore_errors=True)
        remove_abandoned(folder)
        yield


def claimed_file(path: Path, option: str) -> AbstractContextManager[None]:
    """Keep other jobs from a file that is written row by row. `option` is how a user chooses another."""
    return _locked(path.with_name(f".{path.name}.in-use"), path, option)


@contextmanager
def _locked(marker: Path, place: Path, option: str) -> Iterator[None]:
    """The operating system drops the lock with the process, so no kill leaves a stale one."""
    from filelock import FileLock, Timeout  # which loads asyncio

    folder = marker.parent
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(marker).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another job is writing to {place}. Wait for it, or choose another {option}."
        ) from None
    with lock:
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)
            if is_new and not any(folder.iterdir()):
                folder.rmdir()
