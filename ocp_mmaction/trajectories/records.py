"""What each output was made from. That tells our files from the user's, and finished ones from stale ones.

The formats have no room for it, so the record of `rows/a.txt` is `rows/.ocp/a.txt.json`. It holds the file's
size and time of change too, and stops counting once anything else has written that file.
"""

import json
from pathlib import Path
from typing import Any

from ocp_mmaction.digests import digest_file
from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path

Origin = dict[str, Any]


def record_origin(output: Path, origin: Origin) -> None:
    """Note what a file that has just been written was made from."""
    try:
        with atomic_path(_record_of(output)) as partial:
            partial.write_text(json.dumps({"file": _stamp(output), "origin": origin}), encoding="utf-8")
    except OSError as error:
        output.unlink(missing_ok=True)  # the next run would take it for the user's
        raise InputError(
            f"Cannot write {_record_of(output)}: {error.strerror}. Choose another place."
        ) from error


def recorded_origin(output: Path) -> Origin | None:
    """What a file was made from, or None if it is missing, was not made by us, or has changed since."""
    try:
        record = json.loads(_record_of(output).read_bytes())
        return record["origin"] if record["file"] == _stamp(output) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def digest_input(path: Path) -> str:
    """A digest of a file or a folder of frames. Unlike a time of change, it outlasts copying."""
    if not (path.is_file() or path.is_dir()):  # a pipe could not be read again
        raise InputError(f"{path} is missing or is not a file. Check the path.")
    return digest_file(path)


def _record_of(output: Path) -> Path:
    return output.parent / ".ocp" / f"{output.name}.json"


def _stamp(path: Path) -> dict[str, int]:
    status = path.lstat()
    return {"size": status.st_size, "changed_ns": status.st_mtime_ns}
