"""What `ocp train` and `ocp test` leave: the metrics, each test clip's prediction, and doubtful labels."""

import csv
import errno
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ocp_mmaction.datasets.annotations import spreadsheet_text
from ocp_mmaction.errors import InputError
from ocp_mmaction.workflows.plots import draw_confusion
from ocp_mmaction.workflows.trials import Answers

OUTPUTS = ("metrics.json", "confusion.png", "predictions.csv", "suspects.csv")


@contextmanager
def staged(out: Path, outputs: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Yield a hidden folder to write `outputs` in. On success they move to `out`, the first last."""
    found = [name for name in outputs if (out / name).exists()]
    if found and not overwrite:
        raise InputError(
            f"{out} already holds {', '.join(found)}. Choose another --out, or replace them with --overwrite."
        )
    with TemporaryDirectory(prefix=".partial-", dir=out, ignore_cleanup_errors=True) as folder:
        try:
            yield Path(folder)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"Cannot write the results in {out}: {error.strerror}. Make room, and run the same command "
                "again. Finished features are kept."
            ) from error
        for name in reversed(outputs):
            if Path(folder, name).exists():
                Path(folder, name).replace(out / name)
            elif "metrics.json" in found:  # an earlier run's, which would pass for this one's
                (out / name).unlink(missing_ok=True)


def write(folder: Path, answers: Answers, metrics: dict[str, Any]) -> None:
    """Write those of `OUTPUTS` that there is something to put in."""
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
    _write_table(
        folder / "predictions.csv", _prediction_rows(answers, metrics["classes"], metrics["multi_label"])
    )
    if "confusion" in metrics:
        draw_confusion(folder / "confusion.png", np.array(metrics["confusion"]), metrics["classes"])
    if suspects := metrics.get("suspects"):
        _write_table(
            folder / "suspects.csv", [list(suspects[0]), *(list(each.values()) for each in suspects)]
        )


def _prediction_rows(answers: Answers, classes: Sequence[str], multi_label: bool) -> Iterator[list[Any]]:
    times = ["start", "end"] if answers.spans.size else []
    yield ["path", *times, "label", "predicted", "correct", *(f"p({name})" for name in classes)]
    names = np.array(classes, object)
    rows = zip(answers.paths, answers.spans.tolist(), answers.targets, answers.scores, strict=True)
    for path, span, targets, scores in rows:
        predicted = scores > 0.5 if multi_label else np.arange(len(scores)) == scores.argmax()
        is_right = int((predicted == targets).all())
        yield [path, *span, "|".join(names[targets]), "|".join(names[predicted]), is_right, *scores.tolist()]


def _write_table(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    def cell(value: Any) -> str:
        return f"{value:.6f}" if isinstance(value, float) else spreadsheet_text(str(value))

    # The byte-order mark makes Excel read other scripts correctly.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(cell, row) for row in rows)
