"""Fitting the scales, the classifier's start and the fusion, before SGD begins."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from mmaction.registry import HOOKS
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.preprocessor import FeatureBatch
from ocp_mmaction.models.start import Examples
from ocp_mmaction.parallel.ranks import from_first_rank

_BATCH = 16


@HOOKS.register_module()
class FitStartHook(Hook):
    """Fits what comes from the training data directly. A model that has it already is left alone.

    Args:
        max_videos: Most videos to fit on, evenly from the classes. Their pooled vectors are held in memory.
    """

    def __init__(self, max_videos: int = 10_000) -> None:
        self.max_videos = max_videos

    def before_train(self, runner: Runner) -> None:
        """Fit on one rank, after the weights have been initialised or resumed, and share the result."""
        model = getattr(runner.model, "module", runner.model)
        if not isinstance(model, FeatureRecognizer):
            raise InputError("FitStartHook is for FeatureRecognizer. On a backbone the head needs no hook.")
        if model.cls_head.scaling.fixed or model.cls_head.starts_at_random:
            return
        states = from_first_rank(lambda: self._fit(model, runner))
        for module, state in zip(model.children(), states, strict=True):
            module.load_state_dict(state)

    def _fit(self, model: FeatureRecognizer, runner: Runner) -> list[dict[str, Tensor]]:
        dataset, head = runner.train_dataloader.dataset, model.cls_head
        records = [dataset.get_data_info(row) for row in range(len(dataset))]
        rows = _balanced_rows([record["label"] for record in records], self.max_videos)
        examples = _examples([records[row] | {"row": row} for row in rows], head.num_classes)
        runner.logger.info(f"Fitting the scales and the classifier's start on {len(rows)} videos")
        model.eval()
        pooled, vectors = torch.empty(len(rows), head.fc_cls.in_features), []
        with torch.no_grad():
            sample = _batches(model, dataset, rows[: 4 * _BATCH])
            head.observe(
                torch.cat([batch.frames[range(len(batch.frames)), batch.lengths // 2] for batch in sample])
            )
            for target, batch in zip(pooled.split(_BATCH), _batches(model, dataset, rows), strict=True):
                target.copy_(head.pool(batch.frames, batch.lengths))
                if model.fusion and batch.video is not None:
                    vectors.append(batch.video.cpu())
        scores = head.fit_start(pooled, examples)
        del pooled
        if model.fusion:
            scores = model.fusion.fit(torch.cat(vectors), examples, scores)

        judged = examples[examples.search_rows()]
        if (judges := judged.judges()).any():
            top1 = (scores.argmax(dim=1) == judged.labels)[judges].float().mean()
            runner.logger.info(
                f"Start fitted: top-1 {top1:.4f} on {int(judges.sum())} held-out training videos"
            )
        return [{name: value.cpu() for name, value in each.state_dict().items()} for each in model.children()]


def _balanced_rows(labels: Sequence[int], most: int) -> list[int]:
    """A seeded order that takes one video from each class in turn, cut at `most`."""
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0)).tolist()
    taken: dict[int, int] = {}
    turn = {}
    for row in shuffled:
        turn[row] = taken[labels[row]] = taken.get(labels[row], 0) + 1
    return sorted(shuffled, key=turn.__getitem__)[:most]


def _examples(records: Sequence[dict[str, Any]], num_classes: int) -> Examples:
    numbers: dict[object, int] = {}
    return Examples(
        torch.tensor([record["label"] for record in records]),
        torch.tensor(
            [numbers.setdefault(record.get("group", record["row"]), len(numbers)) for record in records]
        ),
        torch.tensor([record.get("unseen", True) for record in records]),
        num_classes,
    )


def _batches(model: FeatureRecognizer, dataset: Any, rows: Sequence[int]) -> Iterator[FeatureBatch]:
    for start in range(0, len(rows), _BATCH):
        data = pseudo_collate([dataset[row] for row in rows[start : start + _BATCH]])
        model.check_labels(data["data_samples"])
        yield model.data_preprocessor(data)["inputs"]
