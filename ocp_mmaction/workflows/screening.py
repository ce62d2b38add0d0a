"""A quick look at every clip, so that what is wrong with a set shows before any extraction."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ocp_mmaction.errors import InputError
from ocp_mmaction.features import FeatureSettings
from ocp_mmaction.features.arrays import common_width, is_feature_file, read_features
from ocp_mmaction.features.progress import say
from ocp_mmaction.features.store import digest_file
from ocp_mmaction.features.threads import map_on_cores
from ocp_mmaction.video import probe


@dataclass(frozen=True)
class Screened:
    """The digest and the length in steps of each clip that opens. A video's length is its header's."""

    digests: dict[Path, str] = field(default_factory=dict)
    lengths: dict[Path, int] = field(default_factory=dict)


def screen(paths: Sequence[Path], settings: FeatureSettings, skip_bad: bool) -> Screened:
    """Open every clip, then list all the bad ones and stop, unless they are to be left out."""
    width = _shared_width([path for path in paths if is_feature_file(path)])

    def look(path: Path) -> tuple[str, int] | InputError:
        try:
            if is_feature_file(path):
                return digest_file(path), len(read_features(path, width))
            return digest_file(path), -(-probe(path, settings.video) // settings.step)
        except InputError as error:
            return error

    screened, errors = Screened(), []
    for path, found in zip(paths, list(map_on_cores(look, paths)), strict=True):
        if isinstance(found, InputError):
            errors.append(found)
        else:
            screened.digests[path], screened.lengths[path] = found
    if errors:
        report = f"{len(errors)} of {len(paths)} clips cannot be used:" + "".join(f"\n  {e}" for e in errors)
        if not skip_bad:
            raise InputError(f"{report}\nMend these, or leave them out with --skip-bad.")
        say(f"{report}\nThey are left out.")
    return screened


def _shared_width(files: Sequence[Path]) -> int | None:
    """The width of the feature files that can be read. Files of different widths are an error."""
    try:
        return common_width(files) if files else None
    except InputError:
        readable = []
        for path in files:
            with suppress(InputError):
                read_features(path)
                readable.append(path)
        if not readable:
            raise
        return common_width(readable)
