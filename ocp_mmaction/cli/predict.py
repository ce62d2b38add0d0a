"""`ocp predict`."""

import json
import sys
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ocp_mmaction.cli.options import Boxes, Weights
from ocp_mmaction.cli.startup import starting_up
from ocp_mmaction.errors import InputError

if TYPE_CHECKING:
    from ocp_mmaction.workflows.predicting import Prediction


def predict(
    checkpoint: Annotated[Path, typer.Argument(help="A trained model, such as OUT/model.pth.")],
    inputs: Annotated[
        list[Path], typer.Argument(help="Videos, folders of frames, feature files, or folders of them.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a clip.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Draw why, in one picture a clip.")] = False,
    out: Annotated[Path, typer.Option(help="The folder for those pictures.")] = Path("explanations"),
    window: Annotated[
        float | None,
        typer.Option(
            help="Give a timeline of labels, from windows of this many seconds (steps for features)."
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            help="The probability that a window's label needs.", show_default="halfway from chance to 1"
        ),
    ] = None,
    weights: Weights = None,
    boxes: Boxes = None,
) -> None:
    """Classify clips from a checkpoint alone."""
    results, failures, count = sys.stdout, 0, 0
    taken: Counter[str] = Counter()
    with redirect_stdout(sys.stderr):  # where libraries' remarks belong
        with starting_up():
            from ocp_mmaction.workflows import predicting

        for answer in predicting.predict(
            checkpoint, inputs, predicting.Question(explain, window, threshold), weights, boxes
        ):
            count += 1
            if isinstance(answer, InputError):
                failures += 1
                typer.echo(f"Failed: {answer}", err=True)
                continue
            record = _record(answer)
            if explain:
                from ocp_mmaction.workflows.plots import draw_prediction

                record["explanation"] = str(_picture_path(out, answer.path, taken))
                draw_prediction(Path(record["explanation"]), answer)
            if not as_json and count == failures + 1:
                typer.echo(_row(list(answer.scores), "label", "score", "clip"), results)
            typer.echo(json.dumps(record) if as_json else _lines(record), results)
    if failures:
        raise InputError(f"{failures} of {count} inputs failed, as listed above.")


def _record(prediction: "Prediction") -> dict[str, Any]:
    names = list(prediction.scores)
    record: dict[str, Any] = dict(
        path=str(prediction.path), label=prediction.ranking[0], scores=prediction.scores
    )
    if prediction.multi_label:
        record["labels"] = prediction.labels
    if prediction.timeline:
        record["unit"] = prediction.unit
        record["timeline"] = [
            asdict(stretch) | dict(label=None if stretch.label is None else names[stretch.label])
            for stretch in prediction.timeline.stretches()
        ]
    return record


def _picture_path(folder: Path, clip: Path, taken: Counter[str]) -> Path:
    """Named after the clip, and numbered where several clips share a name."""
    stem = clip.absolute().stem[:56]  # which fits in a file name even at four bytes a letter
    taken[stem.casefold()] += 1
    number = taken[stem.casefold()]
    return folder / f"{stem}.explanation{number if number > 1 else ''}.png"


def _row(names: list[str], label: str, score: str, rest: str) -> str:
    return typer.format_filename(f"{label:<{max(map(len, [*names, 'label']))}}  {score:>6}  {rest}")


def _lines(record: dict[str, Any]) -> str:
    names, label = list(record["scores"]), record["label"]
    if "timeline" in record:
        lines = [_row(names, "", "", record["path"])] + [
            _row(names, each["label"] or "-", f"{each['confidence']:.1%}",
                 f"  {each['start']:.2f} to {each['end']:.2f} {record['unit']}")
            for each in record["timeline"]
        ]  # fmt: skip
    else:
        labels = record.get("labels", [label])
        lines = [_row(names, each, f"{record['scores'][each]:.1%}", record["path"]) for each in labels]
        lines = lines or [_row(names, "-", "", record["path"])]
    if "explanation" in record:
        lines.append(_row(names, "", "", f"  drawn in {record['explanation']}"))
    return "\n".join(lines)
