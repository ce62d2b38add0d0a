"""Predictions in the forms that other programs read: JSON, tables for a spreadsheet, and subtitles."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ocp_mmaction.datasets.annotations.rows import spreadsheet_text
from ocp_mmaction.errors import InputError
from ocp_mmaction.files import atomic_path
from ocp_mmaction.workflows.predicting import Prediction
from ocp_mmaction.workflows.timeline import Stretch, Total

_TIMES = {"seconds": ["start", "end"], "steps": ["start_step", "end_step"]}
_OWN_HEADER = re.compile(r"file,(\w+,)*(confidence\b|count,total_|\W*p\()")
# SubRip has no way to escape what players take for markup, so those signs give way to their look-alikes.
_MARKUP = str.maketrans("<>{}\\", "\uff1c\uff1e\uff5b\uff5d\uff3c")


def as_json(prediction: Prediction) -> dict[str, Any]:
    """The prediction in plain types."""
    record: dict[str, Any] = dict(path=str(prediction.path), label=prediction.label, scores=prediction.scores)
    if prediction.multi_label:
        record["labels"] = prediction.labels
    if prediction.familiarity is not None:
        record |= dict(unfamiliar=prediction.unfamiliar, familiarity=prediction.familiarity)
    if timeline := prediction.timeline:
        record["unit"] = prediction.unit
        record["timeline"] = [asdict(stretch) for stretch in timeline.stretches]
        record["totals"] = {label: total._asdict() for label, total in timeline.totals.items()}
    return record


class Tables:
    """Writes a table of clips, or one of stretches and another of their totals.

    Rows are written as they come, so a stream that is killed loses none.

    Args:
        path: The table, `NAME.csv`. The totals go to `NAME.totals.csv`.
        overwrite: Replace earlier tables. Any other file is refused all the same: it may be an input.
    """

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        if path.suffix.lower() != ".csv":
            raise InputError(f"--csv is {path}. Give the table's own name, which ends in .csv.")
        self._path, self._totals = path, path.with_suffix(f".totals{path.suffix}")
        self._headers: dict[Path, list[str]] = {}
        for each in (self._path, self._totals):
            if each.exists() and not _is_own_table(each):
                raise InputError(f"{each} exists, and is no table of predictions. Choose another --csv.")
            if each.exists() and not overwrite:
                raise InputError(f"{each} exists. Choose another --csv, or replace it with --overwrite.")

    @property
    def has_rows(self) -> bool:
        """Whether anything has been written."""
        return bool(self._headers)

    def add(self, prediction: Prediction) -> None:
        """A clip's row, or a recording's rows."""
        assert prediction.path
        file = str(prediction.path.absolute())
        if timeline := prediction.timeline:
            self.add_stretches(file, timeline.stretches, prediction.unit)
            self.add_totals(file, timeline.totals, prediction.unit)
            return
        row: dict[str, Any] = dict(file=file, label=prediction.label)
        row["confidence"] = _probability(prediction.scores[prediction.label])
        if prediction.multi_label:
            row = dict(file=file, labels=";".join(prediction.labels))
        if prediction.familiarity is not None:
            row["unfamiliar"] = "yes" if prediction.unfamiliar else "no"
        row |= {f"p({name})": _probability(score) for name, score in prediction.scores.items()}
        self._write(self._path, list(row), [row.values()])

    def add_stretches(self, file: str, stretches: Sequence[Stretch], unit: str) -> None:
        """A row for each. The table is a list of segments too, which can be corrected and trained on."""
        rows = [
            (file, _time(each.start), _time(each.end), each.label or "", _probability(each.confidence))
            for each in stretches
        ]
        self._write(self._path, ["file", *_TIMES[unit], "label", "confidence"], rows)

    def add_totals(self, file: str, totals: Mapping[str, Total], unit: str) -> None:
        """A row for each class."""
        rows = [(file, label, count, _time(time)) for label, (count, time) in totals.items()]
        self._write(self._totals, ["file", "label", "count", f"total_{unit}"], rows)

    def _write(self, path: Path, header: list[str], rows: Sequence[Iterable[Any]]) -> None:
        if not self.has_rows:
            self._totals.unlink(missing_ok=True)  # an earlier table's
        is_new = path not in self._headers
        if self._headers.setdefault(path, header) != header:
            raise InputError(f"{path} cannot hold both seconds and steps. Give the feature files' --fps.")
        path.parent.mkdir(parents=True, exist_ok=True)
        # The byte-order mark makes Excel read other scripts correctly.
        with path.open("w" if is_new else "a", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(
                [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
                for row in ([header, *rows] if is_new else rows)
            )


def _is_own_table(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_OWN_HEADER.match(file.read(200)))


class ClipFiles:
    """Writes each clip's picture and subtitles, as far as they are wanted, into a folder."""

    def __init__(self, folder: Path, picture: bool, subtitles: bool, overwrite: bool) -> None:
        self._folder, self._picture, self._subtitles, self._overwrite = folder, picture, subtitles, overwrite
        self._taken: Counter[str] = Counter()

    def write(self, prediction: Prediction) -> dict[str, str]:
        """The files' paths by kind. They are named after the clip, and numbered where clips share a name."""
        assert prediction.path
        stem = prediction.path.absolute().stem[:56]  # which fits in a file name even at four bytes a letter
        self._taken[stem.casefold()] += 1
        count = self._taken[stem.casefold()]
        number, written = count if count > 1 else "", {}
        if self._subtitles:
            written["subtitles"] = self._folder / f"{stem}.timeline{number}.srt"
            write_subtitles(written["subtitles"], prediction, self._overwrite)
        if self._picture:
            from ocp_mmaction.workflows.plots import draw_prediction  # matplotlib is slow to import

            written["explanation"] = self._folder / f"{stem}.explanation{number}.png"
            draw_prediction(written["explanation"], prediction)
        return {kind: str(path) for kind, path in written.items()}


def write_subtitles(path: Path, prediction: Prediction, overwrite: bool = False) -> None:
    """Write a timeline's labels as a SubRip file. One that says otherwise may have been corrected by hand."""
    assert prediction.timeline
    if prediction.unit != "seconds":
        raise InputError(f"{prediction.path} has no rate, which subtitles need. Give it with --fps.")
    labelled = [(each, each.label) for each in prediction.timeline.stretches if each.label is not None]
    cues = [
        f"{number}\n{_clock(each.start)} --> {_clock(each.end)}\n"
        f"{' '.join(label.split()).translate(_MARKUP)} ({each.confidence:.0%})\n\n"
        for number, (each, label) in enumerate(labelled, 1)
    ]
    content = "".join(cues).encode("utf-8-sig", errors="replace")
    if path.exists() and not overwrite and path.read_bytes() != content:
        raise InputError(f"{path} holds other subtitles. Add --overwrite, or choose another --out.")
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02},{milliseconds % 1000:03}"


def _time(value: float) -> float:
    return int(value) if float(value).is_integer() else round(value, 4)


def _probability(value: float) -> float:
    return round(value, 4)
