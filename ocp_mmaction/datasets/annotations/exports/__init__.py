"""What annotation tools and data sets of long recordings save, each as a plain table of segments."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ocp_mmaction.datasets.annotations.locating import Locator
from ocp_mmaction.datasets.annotations.rows import Row

from .boris import boris_rows
from .eaf import eaf_files, eaf_rows
from .elan import elan_rows
from .public_sets import activitynet_rows, charades_rows
from .recording_tables import with_recording
from .studio import label_studio_rows

_HEAD = 60  # rows that tell a table's kind. BORIS writes a page about the observation first

__all__ = ["activitynet_rows", "eaf_files", "eaf_rows", "label_studio_rows", "plain_rows"]


def plain_rows(source: Path, rows: Iterator[Row], locator: Locator) -> Iterator[Row]:
    """The rows of a text file or a sheet, as a plain table if a known tool wrote them."""
    head = list(islice(rows, _HEAD))
    if not head:
        return rows
    converted = (convert(head, rows) for convert in (boris_rows, elan_rows, charades_rows))
    return with_recording(source, next(filter(None, converted), chain(head, rows)), locator)
