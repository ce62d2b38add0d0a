"""The pictures: a confusion matrix, a clip's evidence, a recording's timeline, and a model's filters."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ocp_mmaction.files import atomic_path
from ocp_mmaction.video import VideoSettings, read_frames
from ocp_mmaction.wording import counted
from ocp_mmaction.workflows.filters import Filter
from ocp_mmaction.workflows.predicting import Prediction
from ocp_mmaction.workflows.timeline import Stretch, Timeline

_WIDTH = 10.0  # inches
_ROW, _LANE = 1.3, 0.35
_LETTERS_A_LINE = 140
_STRIP_FRAMES = 9
_TOP_CLASSES = 3
# Colour-blind readers can tell these apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_CLASS_COLOURS = ("#009e73", "#d55e00", "#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "C4", "C5", "C7", "C8")
_STYLE = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure that is saved when the block ends. Names are drawn as they are, dollar signs too."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((width, height), dpi=100, layout="constrained")
        yield figure
        with atomic_path(path) as partial:
            figure.savefig(partial)


def _short(name: str, most: int = 28) -> str:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2) + 1 :]}"


def draw_confusion(path: Path, counts: np.ndarray, classes: Sequence[str]) -> None:
    """Draw counts `(true class, predicted class)`, each shaded by its share of its row."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    side = min(30, 4.5 + 0.17 * len(classes))
    with _figure(path, side + 1, side) as figure:
        axes = figure.subplots()
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        figure.colorbar(image, shrink=0.6, label="Share of the true class's clips")
        axes.set(xlabel="Predicted class", ylabel="True class")
        axes.set_title(f"Right on {counts.trace()} of {counted(counts.sum(), 'test clip')}")
        if len(classes) <= 200:  # past that, neither names nor counts can be read
            names = [_short(name) for name in classes]
            axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
            axes.set_yticks(range(len(names)), names)
            for row, column in np.argwhere(counts):
                colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)


def draw_prediction(path: Path, prediction: Prediction) -> None:
    """Draw a film strip above the prediction's timeline, or else above the evidence for its top classes."""
    strip, timeline = _film_strip(prediction), prediction.timeline
    if timeline:
        lanes = _lanes(timeline.stretches)
        rows = [_LANE * max(1, len(lanes)), _ROW]
    else:
        rows = [_ROW] * min(_TOP_CLASSES, len(prediction.scores))
    heights = rows if strip is None else [0.93 * _WIDTH * strip.shape[0] / strip.shape[1], *rows]
    with _figure(path, _WIDTH, sum(heights) + 0.3 * len(rows) + 1.2) as figure:
        column = list(figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0])
        name = _short(prediction.path.absolute().name, 90) if prediction.path else ""
        figure.suptitle(f"{name} (unfamiliar)" if prediction.unfamiliar else name)
        start, end = prediction.edges[[0, -1]]
        if strip is not None:
            column[0].imshow(strip, extent=(start, end, 0, 1), aspect="auto")
            column.pop(0).set_axis_off()
        if timeline:
            _draw_timeline(column[0], column[1], timeline, prediction.unit)
        else:
            _draw_evidence(column, prediction)
        column[-1].set(xlim=(start, end), xlabel=f"Time in {prediction.unit}")
        named = column[-1] if timeline else column[0]
        figure.legend(*named.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)


def _film_strip(prediction: Prediction) -> np.ndarray | None:
    """Frames side by side, if there are any. Each shows the middle of the time that it will stand over."""
    if not (prediction.path and prediction.video):
        return None
    moments = (np.arange(_STRIP_FRAMES) + 0.5) / _STRIP_FRAMES * prediction.edges[-1]
    return _frames_at(prediction.path, prediction.video, moments)


def _frames_at(video: Path, settings: VideoSettings, moments: np.ndarray) -> np.ndarray:
    """The frames that show at these rising times, side by side, in RGB."""
    images: list[np.ndarray] = []
    with closing(read_frames(video, replace(settings, short_side=120))) as frames:
        shown = next(frames)
        for frame in frames:
            while len(images) < len(moments) and moments[len(images)] < frame.time:
                images.append(shown.image)
            shown = frame
    images += [shown.image] * (len(moments) - len(images))
    gap = ((0, 0), (1, 1), (0, 0))
    return np.hstack([np.pad(image[..., ::-1], gap, constant_values=255) for image in images])


def _both_ends(edges: np.ndarray) -> np.ndarray:
    """Each step's start and end, for drawing stairs. `Axes.stairs` takes a minute on a long recording."""
    return edges.repeat(2)[1:-1]


def _draw_evidence(column: Sequence[Axes], prediction: Prediction) -> None:
    """A row for each top class, with the streams stacked away from zero."""
    explanation, names = prediction.explanation, list(prediction.scores)
    assert explanation
    times = _both_ends(prediction.edges)
    for axes, name in zip(column, prediction.ranking, strict=False):
        label = names.index(name)
        evidence = explanation.evidence[label]
        held = evidence.repeat(2, axis=1)
        for sign, signed in ((1, held.clip(min=0)), (-1, held.clip(max=0))):
            for stream, top, own, colour in zip(
                explanation.streams, signed.cumsum(axis=0), signed, cycle(_COLOURS), strict=False
            ):
                legend = stream if sign > 0 else None
                axes.fill_between(times, top, top - own, color=colour, lw=0, label=legend)
        parts = dict(zip(explanation.streams, evidence.sum(axis=1), strict=True))
        if explanation.whole_video is not None:
            parts["whole-video motion"] = explanation.whole_video[label]
        parts["constant"] = explanation.constant[label]
        terms = "  ".join(f"{value:+.2f} {part}" for part, value in parts.items())
        axes.set_title(f"{_short(name)}  {prediction.scores[name]:.0%}", loc="left", fontweight="bold")
        axes.set_title(f"score {explanation.scores[label]:.2f} =  {terms}", loc="right", fontsize=9)
        axes.axhline(0, color="black", linewidth=0.6)
        axes.set_ylabel("against | for")
    reach = max(abs(limit) for axes in column for limit in axes.get_ylim())
    for axes in column:
        axes.set_ylim(-1.05 * reach, 1.05 * reach)


def _lanes(stretches: Sequence[Stretch]) -> list[list[Stretch]]:
    """The labelled stretches in as few rows as keep them apart."""
    lanes: list[list[Stretch]] = []
    for stretch in stretches:
        if stretch.label is not None:
            if not any(lane[-1].end <= stretch.start for lane in lanes):
                lanes.append([])
            next(lane for lane in lanes if not lane or lane[-1].end <= stretch.start).append(stretch)
    return lanes


def _draw_timeline(band: Axes, curves: Axes, timeline: Timeline, unit: str) -> None:
    """The stretches in their classes' colours, above the probabilities of the classes that last longest."""
    names, totals, peaks = timeline.classes, timeline.totals, timeline.scores.max(axis=0)
    ranking = sorted(range(len(names)), key=lambda label: (-totals[names[label]].time, -peaks[label]))
    shown = sorted(ranking[: len(_CLASS_COLOURS)])  # so a few classes keep their colours in every picture
    colours = dict.fromkeys(names, "0.85")
    colours |= {names[label]: colour for label, colour in zip(shown, _CLASS_COLOURS, strict=False)}
    letter = (timeline.edges[-1] - timeline.edges[0]) / _LETTERS_A_LINE
    for row, lane in enumerate(_lanes(timeline.stretches)):
        bars = [(each.start, each.end - each.start) for each in lane]
        fills = [colours[str(each.label)] for each in lane]
        band.broken_barh(bars, (-row, 0.9), facecolors=fills, lw=0, alpha=0.55)
        for each in lane:
            if letter * len(name := _short(str(each.label), 22)) < each.end - each.start:
                band.text((each.start + each.end) / 2, 0.45 - row, name, ha="center", va="center", fontsize=8)
    band.set_axis_off()
    times = _both_ends(timeline.edges)
    for label in shown:
        name, (count, time) = names[label], totals[names[label]]
        # A legend leaves out names that start with an underscore.
        legend = f" {_short(name, 22)}" + (f": {count}, for {round(time, 1):g} {unit}" if count else "")
        curves.plot(times, timeline.scores[:, label].repeat(2), color=colours[name], lw=1, label=legend)
    if timeline.threshold is not None:
        curves.axhline(timeline.threshold, color="black", linewidth=0.6, linestyle="--", label="threshold")
    curves.set(ylim=(0, 1.02), ylabel="Probability")


def draw_filters(path: Path, filters: Sequence[Filter]) -> None:
    """A row for each filter: its taps, the signals that it answers most, and any frames of the first."""
    has_frames = any(each.responses[0].video for each in filters)
    widths = [1, 2, 3] if has_frames else [1, 3]
    with _figure(path, _WIDTH, 1.5 * len(filters) + 0.4) as figure:
        grid = figure.subplots(len(filters), len(widths), squeeze=False, width_ratios=widths)
        for (taps, signals, *frames), each in zip(grid, filters, strict=True):
            best = each.responses[0]
            taps.stem(each.offsets, each.taps, basefmt="k-")
            taps.set_title(f"{each.layer},\nchannel {each.channel}", loc="left", fontsize=9)
            signals.axvspan(0, each.offsets[-1], color="0.92")
            for response in reversed(each.responses):
                style = dict(color=_COLOURS[0], lw=1.8) if response is best else dict(color="0.6", lw=0.8)
                signals.plot(np.arange(len(response.signal)) - each.offsets[-1] - 1, response.signal, **style)
            signals.set_title(f"speaks for {_short(each.speaks_for)}", loc="left", fontweight="bold")
            where = (
                f"{_short(best.path.name)}, {round(best.start, 2):g} to {round(best.end, 2):g} {best.unit}"
            )
            (frames or [signals])[0].set_title(where, loc="right", fontsize=8)
            for axes in frames:
                if best.video:
                    axes.imshow(_frames_at(best.path, best.video, np.linspace(best.start, best.end, 4)))
                axes.set_axis_off()
            for axes in (taps, signals):
                axes.set_yticks([])
                axes.xaxis.get_major_locator().set_params(integer=True)
        grid[-1, 0].set_xlabel("Taps, by step")
        grid[-1, 1].set_xlabel("The channel round its strongest windows, by step")
