"""Saving a labelled set as a list."""

import csv
import json
from collections import Counter
from pathlib import Path

from ocp_mmaction.files import atomic_path

from .records import LabelledSet, Unit
from .rows import escaped, spreadsheet_text
from .sides import names_a_side
from .source_columns import source_spelling

HEADER = ["path", "label", "class_name", "group"]
MULTI_LABEL_HEADER = ["path", "labels", "class_names", "group"]
_TIMES: dict[Unit | None, list[str]] = {
    None: [],
    "seconds": ["start_s", "end_s"],
    "steps": ["start_step", "end_step"],
}
OWN_HEADERS = [MULTI_LABEL_HEADER, *(HEADER + times for times in _TIMES.values())]


def write_list(path: Path | str, labelled_set: LabelledSet) -> None:
    """Write a CSV list that `read_set` reads back exactly, with absolute paths.

    A class without clips gets a row without a path, so that it keeps its name and place. In a multi-label
    set, a clip's labels and their names are JSON arrays. Segments have their start and end after those.
    """
    names, several = labelled_set.classes, labelled_set.multi_label
    rows = [(str(clip.path.absolute()), clip.labels, clip.group, clip.span) for clip in labelled_set.clips]
    used = {label for clip in labelled_set.clips for label in clip.labels}
    rows += [("", (label,), "", None) for label in range(len(names)) if label not in used]
    spellings = Counter(map(source_spelling, {"", *(clip.group for clip in labelled_set.clips)}))
    # The byte-order mark makes Excel read other scripts correctly.
    with atomic_path(Path(path)) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(MULTI_LABEL_HEADER if several else HEADER + _TIMES[labelled_set.unit])
        for clip, labels, group, span in rows:
            if several:
                stated = [json.dumps(labels), json.dumps([names[k] for k in labels], ensure_ascii=False)]
            else:
                stated = [str(labels[0]), names[labels[0]]] if labels else ["", ""]
            # Unescaped, it would be merged with its other spelling, or read as a side.
            mistakable = group and (spellings[source_spelling(group)] > 1 or names_a_side(group))
            cells = [spreadsheet_text(text) for text in (clip, *stated)]
            source = escaped(group) if mistakable else spreadsheet_text(group)
            writer.writerow([*cells, source, *(span or ())])
