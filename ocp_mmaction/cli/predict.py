"""`ocp predict`."""

import json
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from ocp_mmaction.cli import options
from ocp_mmaction.cli.startup import starting_up
from ocp_mmaction.errors import InputError
from ocp_mmaction.files import claimed_file
from ocp_mmaction.wording import counted

if TYPE_CHECKING:
    from ocp_mmaction.workflows.live import LiveTimeline
    from ocp_mmaction.workflows.outputs import Tables
    from ocp_mmaction.workflows.predicting import Prediction
    from ocp_mmaction.workflows.timeline import Stretch, Total

_STREAM = "-"


def predict(
    checkpoint: options.Checkpoint,
    inputs: Annotated[
        list[str],
        typer.Argument(help="Videos, folders of frames, feature files, folders of them, or - for a pipe."),
    ],
    timeline: Annotated[
        bool | None,
        typer.Option(
            "--timeline/--no-timeline",
            help="Say what happens when, or give one class to each input.",
            show_default="a timeline if the model was trained on segments",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a clip.")] = False,
    table: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE.csv", help="Write a table for a spreadsheet.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier table or subtitles.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Draw why, or the timeline.")] = False,
    subtitles: Annotated[bool, typer.Option("--subtitles", help="Write each timeline as subtitles.")] = False,
    out: Annotated[Path, typer.Option(help="The folder for pictures and subtitles.")] = Path("explanations"),
    window: Annotated[
        float | None,
        typer.Option(help="Make the timeline from windows of this many seconds (steps without a rate)."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="The probability that a timeline's label needs, in place of being familiar."),
    ] = None,
    fps: options.Fps = None,
    files: options.Files = None,
    boxes: options.Boxes = None,
    weights: options.Weights = None,
    device: options.Device = None,
) -> None:
    """Classify clips, or label recordings and live video, from a checkpoint alone."""
    is_live = _STREAM in inputs
    if is_live and (len(inputs) > 1 or explain or subtitles or timeline is False):
        raise InputError("A stream (-) comes alone, and gives a timeline as text, --json or --csv.")
    if is_live and sys.stdin.isatty():
        raise InputError(
            "Nothing is piped in. Try: ffmpeg -i INPUT -pix_fmt yuv420p -f yuv4mpegpipe - | ocp ..."
        )
    if subtitles and timeline is False:
        raise InputError("--subtitles are a timeline's. Leave out --no-timeline.")
    asked: dict[str, Any] = dict(window=window, threshold=threshold, fps=fps, boxes=boxes)
    asked["files"] = options.file_places(files)

    results = sys.stdout
    with ExitStack() as claims, redirect_stdout(sys.stderr):  # where libraries' remarks belong
        with starting_up():
            from ocp_mmaction.workflows.outputs import ClipFiles, Tables
            from ocp_mmaction.workflows.predicting import Predictor

            tables = Tables(table, overwrite) if table else None
            if table:
                claims.enter_context(claimed_file(table, "--csv"))
            predictor = Predictor(checkpoint, device, weights)
        printer = _Printer(results, predictor.classes, as_json)
        if is_live:
            if (segmenter := predictor.model.segmenter) and window is None:
                encoder = predictor.model.description.encoder
                step = encoder and encoder.settings.step_seconds
                delay = f"{segmenter.delay * step:.1f} s" if step else counted(segmenter.delay, "step")
                typer.echo(f"An event is printed about {delay} after its end.", err=True)
            _follow(predictor.live(**asked), printer, tables)
            return
        answers = predictor.predict_all(inputs, timeline=subtitles or timeline, explain=explain, **asked)
        _report(answers, printer, tables, ClipFiles(out, explain, subtitles, overwrite).write)


def _report(
    answers: Iterable["Prediction | InputError"],
    printer: "_Printer",
    tables: "Tables | None",
    write_files: Callable[["Prediction"], dict[str, str]],
) -> None:
    failures = count = 0
    for answer in answers:
        count += 1
        try:
            if isinstance(answer, InputError):
                raise answer
            written = write_files(answer)
            if tables:
                tables.add(answer)
            printer.prediction(answer, written)
        except InputError as error:
            failures += 1
            typer.echo(f"Failed: {error}", err=True)
    if failures:
        raise InputError(f"{failures} of {counted(count, 'input')} failed, as listed above.")


def _follow(live: "LiveTimeline", printer: "_Printer", tables: "Tables | None") -> None:
    with _at_first_interrupt(live.stop):
        try:
            for stretch in live.follow(sys.stdin.buffer):
                if tables:
                    tables.add_stretches("stream", [stretch], live.unit)
                printer.event(stretch, live.unit)
        finally:
            if tables and tables.has_rows:
                tables.add_totals("stream", live.totals, live.unit)
    printer.totals(live.totals, live.unit)


@contextmanager
def _at_first_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C is how a camera's stream ends, and must not lose the last event. A second one ends at once."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        stop()

    before = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@dataclass
class _Printer:
    """Prints answers as they come, in columns or as JSON lines."""

    file: TextIO
    classes: Sequence[str]
    as_json: bool
    has_header: bool = False

    def prediction(self, prediction: "Prediction", written: Mapping[str, str]) -> None:
        from ocp_mmaction.workflows.outputs import as_json

        if self.as_json:
            typer.echo(json.dumps(as_json(prediction) | dict(written)), self.file)
            return
        clip = str(prediction.path)
        if prediction.timeline:
            self._row("", None, clip)
            for stretch in prediction.timeline.stretches:
                self.event(stretch, prediction.unit)
            self.totals(prediction.timeline.totals, prediction.unit)
        else:
            remark = "  (unfamiliar)" if prediction.unfamiliar else ""
            for label in prediction.labels:
                self._row(label, prediction.scores[label], clip + remark)
            if not prediction.labels:
                self._row("-", None, clip)
        for kind, path in written.items():
            self._row("", None, f"  {'drawn' if kind == 'explanation' else kind} in {path}")

    def event(self, stretch: "Stretch", unit: str) -> None:
        if self.as_json:
            typer.echo(json.dumps(asdict(stretch) | dict(unit=unit)), self.file)
        else:
            span = f"  {stretch.start:.2f} to {stretch.end:.2f} {unit}"
            self._row(stretch.label or "-", stretch.confidence if stretch.label else None, span)

    def totals(self, totals: Mapping[str, "Total"], unit: str) -> None:
        for label, (count, time) in totals.items():
            if count and not self.as_json:
                self._row(label, None, f"  {count} in all, for {time:.2f} {unit}")

    def _row(self, label: str, score: float | None, rest: str) -> None:
        width = max(map(len, [*self.classes, "label"]))
        if not self.has_header:
            self.has_header = True
            typer.echo(f"{'label':<{width}}   score  clip", self.file)
        percent = "" if score is None else f"{score:.1%}"
        typer.echo(typer.format_filename(f"{label:<{width}}  {percent:>6}  {rest}"), self.file)
