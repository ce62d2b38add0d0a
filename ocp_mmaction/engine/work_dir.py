"""A run's folder: its checkpoints, and the config that records how they were trained."""

import copy
import re
from pathlib import Path

from mmengine.config import Config
from mmengine.runner import find_latest_checkpoint

from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path

_SAVED = "# The config that this folder's model was trained with.\n"


def save_config(config: Config, path: Path) -> None:
    """Write a config whose text stays text: mmengine would expand `{{$NAME}}` in a path on loading it."""
    with atomic_path(path) as partial:
        partial.write_text(_SAVED + re.sub(r"\{(?=\{)", r"\\x7b", config.pretty_text), encoding="utf-8")


def record_config(config: Config, work_dir: Path) -> None:
    """Keep the config beside its checkpoints, without the flags that were meant for one run."""
    if record := _record_path(config, work_dir):
        kept = copy.deepcopy(config)
        for name in ("resume", "overwrite", *(["load_from"] if config.get("resume") else [])):
            kept.pop(name, None)
        save_config(kept, record)


def refuse_replacing(config: Config, work_dir: Path) -> None:
    """Stop if a new run would replace a checkpoint, or a file of the user's that is named like the config."""
    if any(work_dir.glob("[!.]*.pth")):  # a half-written one is hidden
        raise InputError(
            f"{work_dir} holds a trained model. Go on from it with --resume CHECKPOINT, choose another "
            "--work-dir, or replace it with --cfg-options overwrite=True."
        )
    record = _record_path(config, work_dir)
    if record and record.exists() and not record.read_bytes().startswith(_SAVED.encode()):
        raise InputError(
            f"Training would replace {record} with its own config. Choose another --work-dir, or allow it "
            "with --cfg-options overwrite=True."
        )


def _record_path(config: Config, work_dir: Path) -> Path | None:
    """Where the config is recorded, unless that is the very file that it was read from."""
    source = Path(config.filename or "config.py")
    return None if (work_dir / source.name).resolve() == source.resolve() else work_dir / source.name


def latest_checkpoint(work_dir: Path) -> str | None:
    """What `--resume` goes on from. mmengine records an absolute path, which a moved folder outdates."""
    recorded = find_latest_checkpoint(str(work_dir))
    if recorded and (work_dir / Path(recorded).name).is_file():
        return str(work_dir / Path(recorded).name)
    if recorded and Path(recorded).is_file():  # the checkpoint hook has an `out_dir`
        return recorded
    numbered = (path for path in work_dir.glob("*.pth") if re.fullmatch(r"(epoch|iter)_\d+", path.stem))
    latest = max(numbered, key=lambda path: int(path.stem.partition("_")[2]), default=None)
    return str(latest) if latest else None


def remove_checkpoints(work_dir: Path) -> None:
    """Delete an earlier run's checkpoints, which would pass for those of the run that replaces it."""
    for pattern in ("last_checkpoint", "epoch_[0-9]*.pth", "iter_[0-9]*.pth"):
        for path in work_dir.glob(pattern):
            path.unlink()
