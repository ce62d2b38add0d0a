"""The recognizer with what mmengine's loops and mmaction2's inference ask of a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.config import Config
from mmengine.model import BaseModel
from mmengine.registry import DefaultScope

from ocp_mmaction import models
from ocp_mmaction.datasets.beside import file_settings
from ocp_mmaction.errors import InputError
from ocp_mmaction.models.clips import ClipReader
from ocp_mmaction.models.preprocessor import FeatureBatch
from ocp_mmaction.registered.loading import ASKED_WITH, reading_as_trained

MODELS.register_module(module=models.FeatureDataPreprocessor)
MODELS.register_module(module=models.GlobalFisherFusion)


@MODELS.register_module()
class FeatureRecognizer(models.FeatureRecognizer, BaseModel):
    """`models.FeatureRecognizer`, whose parts may here be any registered ones."""

    cls_head: Any

    @property
    def cfg(self) -> Config:
        """The config that `init_recognizer` hands over, from which inference takes the test pipeline."""
        return self._cfg

    @cfg.setter
    def cfg(self, config: Config) -> None:
        self._cfg = reading_as_trained(config, self.description)

    def forward(
        self, inputs: FeatureBatch, data_samples: list[ActionDataSample] | None = None, mode: str = "tensor"
    ) -> Any:
        """By `mode`: the scores ("tensor"), the head's losses ("loss") or labelled samples ("predict")."""
        self.require_fitted_fusion()
        if mode == "tensor":
            return self.scores(inputs)
        assert data_samples is not None
        self.check_labels(data_samples, lowest=0 if mode == "loss" else -1)
        if mode == "predict":
            return self.cls_head.predict_by_feat(self.scores(inputs), data_samples)
        losses = self.cls_head.loss_by_feat(inputs.map(self.cls_head), data_samples)
        if not losses["loss_cls"].isfinite().all():
            raise InputError("Training diverged. Lower optim_wrapper.optimizer.lr with --cfg-options.")
        return losses

    def test_step(self, data: Any) -> list[ActionDataSample]:
        """Predict, first extracting the features of raw videos."""
        if not data["inputs"] or not set(self.description.files) <= set(data["inputs"]):
            asked = [(each.filename, *map(each.get, ASKED_WITH)) for each in data["data_samples"]]
            videos = [self.encode(*each) for each in asked]
            data = data | dict(inputs={name: [video[name] for video in videos] for name in videos[0]})
        return super().test_step(data)

    val_step = test_step

    def encode(
        self,
        path: str | Path,
        boxes: str | Path | None = None,
        fps: float | None = None,
        files: Mapping[str, Any] | None = None,
    ) -> Mapping[str, np.ndarray]:
        """The streams of a clip that this model reads. The options are `ClipReader`'s."""
        reader = ClipReader(self, fps=fps, boxes=Path(boxes) if boxes else None, files=file_settings(files))
        return reader.read_one(Path(path)).streams

    def _build(self, config: dict[str, Any]) -> Any:
        with DefaultScope.overwrite_default_scope("mmaction"):
            return MODELS.build(config)
