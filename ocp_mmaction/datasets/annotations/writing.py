"""Saving a labelled set as a list."""

import csv
from pathlib import Path

from ocp_mmaction.files import atomic_path

from .records import LabelledSet
from .table import spreadsheet_text


def write_list(path: Path | str, labelled_set: LabelledSet) -> None:
    """Write a CSV list that `read_set` reads back exactly, with absolute paths.

    A class without clips gets a row without a path, so that it keeps its name and place.
    """
    names = labelled_set.classes
    rows = [(str(clip.path.absolute()), clip.label, clip.group) for clip in labelled_set.clips]
    rows += [("", label, "") for label in sorted(set(range(len(names))) - {row[1] for row in rows})]
    # The byte-order mark makes Excel read other scripts correctly.
    with atomic_path(Path(path)) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "class_name", "group"])
        for clip, label, group in rows:
            writer.writerow(map(spreadsheet_text, [clip, str(label), names[label], group]))
