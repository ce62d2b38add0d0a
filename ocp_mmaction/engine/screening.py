"""Looking at each clip once, and listing those that cannot be used."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ocp_mmaction.datasets.feature_files import common_width, is_feature_file, read_features
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import Preparer
from ocp_mmaction.parallel.progress import say


class ClipPreparer(Preparer):
    """A `Preparer` that takes feature files too. Runs that share one hash and open each clip once.

    Attributes:
        width: The channels of the feature files. Unless it is set, the first ones screened settle it.
    """

    width: int | None = None

    def screen(self, paths: Iterable[Path]) -> list[Path]:
        """The clips that open, without extracting anything."""
        paths = self.identify(paths)
        if new := [path for path in paths if is_feature_file(path) and path not in self._lengths]:
            self.width = self.width or common_width(new)
            self._lengths.update(self._ask(lambda path: len(read_features(path, self.width)), new))
        return self._measure(paths)

    def report_bad(self, paths: Sequence[Path], skip: bool) -> None:
        """List all the bad ones among these clips, and stop unless they are to be left out."""
        if not (bad := sorted(self.bad.keys() & paths)):
            return
        report = f"{len(bad)} clips cannot be used:" + "".join(f"\n  {self.bad[path]}" for path in bad)
        if not skip:
            raise InputError(
                f"{report}\nMend these and run the same command again, or leave them out with "
                "data.skip_bad=True (--skip-bad for `ocp`). Finished features are kept."
            )
        say(f"{report}\nThey are left out.")
