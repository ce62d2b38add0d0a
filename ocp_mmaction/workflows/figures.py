"""The content of metrics.json: figures from 0 to 1, each with its 95% interval over sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ocp_mmaction.engine.hooks import HeldOut
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.workflows import uncertainty
from ocp_mmaction.workflows.trials import Answers, Scored
from ocp_mmaction.workflows.uncertainty import Statistic


def metrics_of(
    answers: Answers, model: FeatureRecognizer, skipped: Sequence[Path], average: Answers | None = None
) -> dict[str, Any]:
    """A model's figures and, given average pooling's answers on the same clips, those and the gap to them."""
    classes, multi_label = model.description.classes, model.cls_head.multi_class
    sources, own = answers.sources.astype(str), _statistics(answers, multi_label)
    metrics = _figures({name: uncertainty.interval(*each) for name, each in own.items()})
    if average:
        other = _statistics(average, multi_label)
        metrics["average_pooling"] = _figures({name: uncertainty.interval(*other[name]) for name in own})
        metrics["gap"] = _figures(
            {name: uncertainty.gap_interval(own[name][0], *other[name]) for name in own}
        )
    if answers.recordings and model.segmenter:
        metrics.update(test_recordings=len(answers.recordings), delay_steps=model.segmenter.delay)
    metrics.update(
        pooling=model.pooling_name,
        fused=model.fusion is not None,
        multi_label=multi_label,
        segments=bool(answers.spans.size),
        test_clips=len(sources),
        test_sources=len(set(sources)),
        skipped=len(skipped),
        skipped_clips=list(map(str, skipped)),
        classes=list(classes),
    )
    if not multi_label:
        pairs = answers.targets.argmax(axis=1), answers.scores.argmax(axis=1)
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, pairs, 1)
        metrics["confusion"] = confusion.tolist()
    return metrics


def suspects_in(held_out: HeldOut | Answers | None, classes: Sequence[str]) -> list[dict[str, Any]]:
    """The clips whose labels look wrong to a model that never saw their source, the most suspect first."""
    if held_out is None:
        return []
    return [
        dict(
            path=held_out.paths[row],
            **dict(zip(("start", "end"), held_out.spans[row].tolist(), strict=False)),
            label="" if doubted < 0 else classes[doubted],
            looks_like="" if likelier < 0 else classes[likelier],
            confidence=float(
                1 - held_out.scores[row, doubted] if likelier < 0 else held_out.scores[row, likelier]
            ),
        )
        for row, likelier, doubted in uncertainty.suspects(held_out.scores, held_out.targets)
    ]


def _statistics(answers: Answers, multi_label: bool) -> dict[str, tuple[Statistic, np.ndarray]]:
    """Each figure, with the source of each of its rows."""
    sources = answers.sources.astype(str)
    of_clips = {name: (each, sources) for name, each in _of_clips(answers, multi_label).items()}
    return _of_timelines(answers.recordings) | of_clips


def _of_timelines(recordings: Sequence[Scored]) -> dict[str, tuple[Statistic, np.ndarray]]:
    """A recording has a row for each of its segments, since it is worth that many clips at best."""
    counts = np.array([each.segments for each in recordings], int)
    sources, statistics = np.repeat([str(each.source) for each in recordings], counts), {}
    for name in recordings[0].ratios if recordings else ():
        shares = np.array([each.ratios[name] for each in recordings]) / counts[:, None]
        statistics[name] = uncertainty.ratio(*shares.repeat(counts, axis=0).T), sources
    return statistics


def _of_clips(answers: Answers, multi_label: bool) -> dict[str, Statistic]:
    if multi_label:
        return dict(
            mean_average_precision=uncertainty.mean_average_precision(answers.scores, answers.targets),
            head_mean_average_precision=uncertainty.mean_average_precision(
                answers.head_scores, answers.targets
            ),
        )
    labels = answers.targets.argmax(axis=1)
    ranked = np.argsort(-answers.scores, axis=1, kind="stable") == labels[:, None]
    return dict(
        top1=uncertainty.accuracy(ranked[:, 0]),
        top5=uncertainty.accuracy(ranked[:, :5].any(axis=1)),
        mean_class_accuracy=uncertainty.mean_class_accuracy(ranked[:, 0], labels),
        head_top1=uncertainty.accuracy(answers.head_scores.argmax(axis=1) == labels),
    )


def _figures(estimates: dict[str, uncertainty.Estimate]) -> dict[str, Any]:
    intervals = {name: [each.low, each.high] for name, each in estimates.items()}
    return {name: each.value for name, each in estimates.items()} | dict(intervals=intervals)
