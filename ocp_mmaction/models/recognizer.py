"""The recognizer of feature sequences."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.model import BaseModel
from mmengine.registry import DefaultScope
from torch import Tensor

from ocp_mmaction.compat import read_checkpoint
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.models.description import Description
from ocp_mmaction.models.fusion import GlobalFisherFusion
from ocp_mmaction.models.head import PoolingHead
from ocp_mmaction.models.preprocessor import GLOBAL_STREAM, FeatureBatch, FeatureDataPreprocessor

_DESCRIPTION = "description"
# A checkpoint must not choose what gets built: the registry would import any name at all.
_HEAD_OPTIONS = {
    "OrderAwareConvHead": {"num_filters", "interval", "stride", "pyramid", "pad_ends", "with_mean"},
    "BaselinePoolingHead": {"pooling", "pooling_options"},
}


def read_description(
    state: Mapping[str, Tensor], prefix: str = ""
) -> tuple[Description, dict[str, Any]] | None:
    """The description in a state dict and that of the model's layers, if it has them."""
    tensors = under_prefix(prefix + _DESCRIPTION, state)
    try:
        return Description.from_arrays({k: v.cpu().numpy() for k, v in tensors.items()}) if tensors else None
    except KeyError as error:
        raise InputError(f"The checkpoint lacks its {error}. Use a whole checkpoint.") from error


@MODELS.register_module()
class FeatureRecognizer(BaseModel):
    """A head on frame features, with optional fusion. Given a raw video, it extracts the features itself.

    Args:
        cls_head: The head's config. Without `in_channels`, the head is built once the data or a checkpoint
            has told the widths and classes.
        fusion: The config of a fusion with the global Fisher vector, or None.
        data_preprocessor: By default, `FeatureDataPreprocessor`.

    Attributes:
        description: The classes, streams and encoder, if known. They are saved with the weights.
    """

    cls_head: PoolingHead
    fusion: GlobalFisherFusion | None
    data_preprocessor: FeatureDataPreprocessor

    def __init__(
        self,
        cls_head: dict[str, Any],
        fusion: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(data_preprocessor or FeatureDataPreprocessor())
        self._head_config, self._fusion_config = dict(cls_head), fusion
        self.description: Description | None = None
        self.fusion = None
        if "in_channels" in cls_head:
            self._build_head()

    @classmethod
    def from_checkpoint(cls, path: str | Path, weights: str | None = None) -> Self:
        """A model ready to predict, from its checkpoint alone.

        Args:
            path: The checkpoint.
            weights: A local file of the image network's weights, if they are not where they were in training.
        """
        state = read_checkpoint(path).get("state_dict", {})
        found = read_description(state)
        if found is None:
            raise InputError(f"{path} does not describe itself. Load it with its config, by init_recognizer.")
        head, fused = found[1]["cls_head"], found[1]["fusion"]
        if set(head) - {"type"} != _HEAD_OPTIONS.get(head["type"]):
            raise InputError(f"{path} has a head of its own. Load it with its config, by init_recognizer.")
        model = cls(head, dict(type="GlobalFisherFusion") if fused else None)
        model.load_state_dict(dict(state))
        if weights is not None:
            model.use_weights(weights)
        return model.eval()

    def describe(self, description: Description) -> None:
        """Take on a description, and build the layers for it unless they exist."""
        channels, classes = sum(description.streams.values()), len(description.classes)
        for name, value in dict(in_channels=channels, num_classes=classes).items():
            if self._head_config.get(name, value) != value:
                raise InputError(f"The head's {name} is {self._head_config[name]}, but the data has {value}.")
        if self.description is None:
            self._head_config |= dict(in_channels=channels, num_classes=classes)
            self._build_head(streams=list(description.streams.values()))
            if self._fusion_config is not None:
                if not (description.encoder and description.encoder.motion):
                    raise InputError("Fusion needs motion features. Set data.motion, or model.fusion=None.")
                width = description.encoder.motion.fisher.global_width
                self.fusion = MODELS.build(dict(self._fusion_config, num_classes=classes, in_channels=width))
            self.to(self.data_preprocessor.device).train(self.training)
        self.description = description
        self.data_preprocessor.streams = list(description.streams)

    def use_weights(self, weights: str | None) -> None:
        """Read the image network's weights from a local file, or with None from the model hub."""
        if self.description and self.description.encoder:
            self.description = replace(
                self.description, encoder=self.description.encoder.with_weights(weights)
            )

    def _build_head(self, **more: Any) -> None:
        with DefaultScope.overwrite_default_scope("mmaction"):
            self.cls_head = MODELS.build(self._head_config | more)
        self.data_preprocessor.channels = self.cls_head.in_channels

    def scores(self, inputs: FeatureBatch) -> Tensor:
        """Class scores before the softmax, fused if the model fuses."""
        scores = self.cls_head(inputs.frames, inputs.lengths)
        if self.fusion is None:
            return scores
        if inputs.video is None:
            raise InputError(
                "This model fuses the global Fisher vector, which features lack. Give it a video."
            )
        return self.fusion(scores, inputs.video)

    def forward(
        self, inputs: FeatureBatch, data_samples: list[ActionDataSample] | None = None, mode: str = "tensor"
    ) -> Any:
        """By `mode`: the scores ("tensor"), the head's losses ("loss") or labelled samples ("predict")."""
        if mode == "tensor":
            return self.scores(inputs)
        assert data_samples is not None
        self.check_labels(data_samples, lowest=0 if mode == "loss" else -1)
        if mode == "loss":
            losses = self.cls_head.loss(inputs.frames, data_samples, lengths=inputs.lengths)
            if not losses["loss_cls"].isfinite().all():
                raise InputError("Training diverged. Lower optim_wrapper.optimizer.lr with --cfg-options.")
            return losses
        return self.cls_head.predict_by_feat(self.scores(inputs), data_samples)

    def check_labels(self, samples: list[ActionDataSample], lowest: int = 0) -> None:
        """Refuse a label that the head has no class for. Inference marks an unknown one -1."""
        count = self.cls_head.num_classes
        for sample in samples:
            if sample.get("numbered_among", count) != count:
                raise InputError(
                    f"{sample.filename} was given its label among {sample.numbered_among} classes, but the "
                    f"head has {count}, so labels may be shifted. Give the dataset num_classes, or "
                    "metainfo=dict(classes=...)."
                )
            label = sample.get("gt_label")
            if label is not None and len(label) == 1 and not lowest <= label.item() < count:
                raise InputError(
                    f"{sample.get('filename')} has label {label.item()}, but the head has classes 0 to "
                    f"{count - 1}. Correct the list or the head's num_classes."
                )

    def test_step(self, data: Any) -> list[ActionDataSample]:
        """Predict, first extracting the features of raw videos."""
        if not data["inputs"]:
            videos = [self.encode(sample.filename) for sample in data["data_samples"]]
            data = data | dict(inputs={name: [video[name] for video in videos] for name in videos[0]})
        return super().test_step(data)

    val_step = test_step

    def encode(self, path: str | Path) -> dict[str, np.ndarray]:
        """The streams of a raw video that this model reads."""
        if not (self.description and self.description.encoder):
            raise InputError(f"{path} is no feature file, and the model was trained on those. Give one.")
        streams = self.description.encoder(path)
        return {name: streams[name] for name in self.stream_names}

    @property
    def stream_names(self) -> list[str]:
        """The streams that the head and the fusion read."""
        assert self.description
        return [*self.description.streams, *([GLOBAL_STREAM] if self.fusion else [])]

    def _layers(self) -> dict[str, Any]:
        head = dict(type=type(self.cls_head).__name__, **self.cls_head.options)
        return json.loads(json.dumps(dict(cls_head=head, fusion=self.fusion is not None)))

    def _save_to_state_dict(self, destination: dict, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.description:
            arrays = with_prefix(prefix + _DESCRIPTION, self.description.to_arrays(self._layers()))
            destination.update({name: torch.tensor(array) for name, array in arrays.items()})

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        """Take the checkpoint's description, and refuse weights that mmengine would only warn about."""
        if found := read_description(state_dict, prefix):
            self.describe(found[0])
            if found[1] != self._layers():
                raise InputError(
                    f"The checkpoint was trained as {found[1]}, but the config builds {self._layers()}. "
                    "Use the config that it was trained with, which is in its work_dir."
                )
        elif not hasattr(self, "cls_head"):
            raise InputError(
                "The checkpoint does not describe its data. Use the config that it was trained with."
            )
        for name in [name for name in state_dict if name.startswith(f"{prefix}{_DESCRIPTION}.")]:
            del state_dict[name]
        for child, module in self.named_children():
            for name, tensor in module.state_dict(prefix=f"{prefix}{child}.").items():
                shape = tuple(state_dict[name].shape) if name in state_dict else "missing"
                if shape != tuple(tensor.shape):
                    raise InputError(
                        f"The checkpoint's {name} is {shape}, but the model's is {tuple(tensor.shape)}. "
                        "Use a whole checkpoint, with the config that it was trained with."
                    )
        super()._load_from_state_dict(state_dict, prefix, *args)
