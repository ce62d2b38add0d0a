"""The recognizer of feature sequences."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from typing_extensions import Self

from ocp_mmaction.checkpoints.description import (
    FEATURE_FILES,
    Description,
    options_from_tensor,
    stored_head_options,
    weights_alone,
)
from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.nesting import under_prefix, with_prefix
from ocp_mmaction.models.baseline_head import BaselinePoolingHead
from ocp_mmaction.models.familiarity import Familiarity
from ocp_mmaction.models.fusion import GlobalFisherFusion
from ocp_mmaction.models.head import OrderAwareConvHead, PoolingHead
from ocp_mmaction.models.preprocessor import GLOBAL_STREAM, FeatureBatch, FeatureDataPreprocessor
from ocp_mmaction.parallel.devices import default_device
from ocp_mmaction.segmenting import Segmenter

# A checkpoint must not choose what gets built: the registry would import any name at all.
_OWN_HEADS = {head.__name__: head for head in (OrderAwareConvHead, BaselinePoolingHead)}
_OWN_PARTS = _OWN_HEADS | {part.__name__: part for part in (GlobalFisherFusion, FeatureDataPreprocessor)}
# What `FitStartHook` may add that is no layer, by its attribute. It stays on the CPU.
_FITTED: dict[str, Any] = dict(segmenter=Segmenter, familiarity=Familiarity)


class FeatureRecognizer(nn.Module):
    """A head on frame features, with optional fusion. Given a raw video, it extracts the features itself.

    Args:
        cls_head: The head's config. `description` gives the sizes that it leaves out.
        fusion: The config of a fusion with the global Fisher vector, or None.
        data_preprocessor: By default, `FeatureDataPreprocessor`.
        description: The data that the model is for. By default, feature files with numbered classes, of the
            sizes in `cls_head` or else the smallest. Loading a checkpoint rebuilds the model for its data.

    Attributes:
        segmenter: Labels every moment of a recording. `FitStartHook` fits it, unless the head is multi-label.
        familiarity: Tells what is of none of the classes. It is fitted likewise, given enough held-out clips.
    """

    cls_head: PoolingHead
    fusion: GlobalFisherFusion | None
    data_preprocessor: FeatureDataPreprocessor

    def __init__(
        self,
        cls_head: dict[str, Any],
        fusion: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
        description: Description | None = None,
    ) -> None:
        super().__init__()
        self.data_preprocessor = self._build(data_preprocessor or dict(type="FeatureDataPreprocessor"))
        self.segmenter: Segmenter | None = None
        self.familiarity: Familiarity | None = None
        self._head_config, self._fusion_config = dict(cls_head), fusion
        self.description = description or Description(
            tuple(map(str, range(cls_head.get("num_classes", 2)))),
            {FEATURE_FILES: cls_head.get("in_channels") or sum(cls_head.get("streams") or [1])},
            multi_label=cls_head.get("multi_class", False),
        )
        self._build_layers()

    @classmethod
    def from_checkpoint(cls, path: str | Path, weights: str | Path | None = None) -> Self:
        """A model ready to predict, from its checkpoint alone.

        Args:
            path: The checkpoint.
            weights: A local file of the first network's weights, if they are not where they were in training.
        """
        state = read_checkpoint(path).get("state_dict", {})
        description, head = Description.from_state(state), stored_head_options(state)
        if description is None or head is None:
            raise InputError(f"{path} does not describe itself. Load it with its config, by init_recognizer.")
        kind = _OWN_HEADS.get(head.get("type", ""))
        if kind is None or not set(head) - {"type"} <= {*kind.released_options, "streams"}:
            raise InputError(f"{path} has a head of its own. Load it with its config, by init_recognizer.")
        fusion = dict(type="GlobalFisherFusion") if under_prefix("fusion", state) else None
        model = cls(kind.released_options | head, fusion, description=description)
        model.load_state_dict(weights_alone(state))
        if weights is not None:
            model.use_weights(weights)
        return model.eval()

    def use_weights(self, weights: str | Path | None, stream: str | None = None) -> None:
        """Read a stream's weights, by default the first network's, from a file, or with None from the hub."""
        encoder = self.description.encoder
        if not (encoder and encoder.networks):
            raise InputError(f"The model runs no network, so it needs no weights. Leave out {weights}.")
        if stream not in (None, *encoder.networks):
            raise InputError(f"The model has no network {stream!r}. Choose from {list(encoder.networks)}.")
        self.description = replace(self.description, encoder=encoder.with_weights(weights, stream))

    @property
    def stream_names(self) -> list[str]:
        """The streams that the head and the fusion read."""
        return [*self.description.streams, *([GLOBAL_STREAM] if self.fusion else [])]

    @property
    def pooling_name(self) -> str:
        """A baseline's name, or else "order-aware"."""
        return options_from_tensor(self.cls_head.options).get("pooling", "order-aware")

    def fuse(self, head_scores: Tensor, inputs: FeatureBatch) -> Tensor:
        """The model's scores, given its head's."""
        return self.fusion(head_scores, self.global_vectors(inputs)) if self.fusion else head_scores

    def global_vectors(self, inputs: FeatureBatch) -> Tensor:
        """What the fusion reads of a batch."""
        if inputs.video is None:
            raise InputError(
                "This model fuses the global Fisher vector, which features lack. Give it a video."
            )
        return inputs.video

    def scores(self, inputs: FeatureBatch) -> Tensor:
        """Class scores before the softmax, fused if the model fuses."""
        return self.fuse(inputs.map(self.cls_head), inputs)

    def forward(self, inputs: FeatureBatch) -> Tensor:
        """The `scores` of a fitted model."""
        self.require_fitted_fusion()
        return self.scores(inputs)

    def require_fitted_fusion(self) -> None:
        """Refuse to run with a fusion that adds nothing."""
        if self.fusion and not self.fusion.fitted:
            raise InputError(
                "model.fusion has not been fitted. That takes videos in a `data` block, FeatureRunner and "
                "FitStartHook. Use those, load a checkpoint that has, or set model.fusion=None."
            )

    def check_labels(self, samples: Sequence[Any], lowest: int = 0) -> None:
        """Refuse a label that the head has no class for. Inference marks an unknown one -1."""
        count = self.cls_head.num_classes
        for sample in samples:
            if sample.get("numbered_among", count) != count:
                raise InputError(
                    f"{sample.filename} was given its label among {sample.numbered_among} classes, but the "
                    f"head has {count}, so labels may be shifted. Give the dataset num_classes, or "
                    "metainfo=dict(classes=...)."
                )
            if sample.get("multi_label") and not self.cls_head.multi_class:
                raise InputError(
                    f"{sample.filename} is of a set with several labels to a clip. "
                    "Set model.cls_head.multi_class=True."
                )
            label = sample.get("gt_label")
            if label is not None and len(label) == 1 and not lowest <= label.item() < count:
                raise InputError(
                    f"{sample.get('filename')} has label {label.item()}, but the head has classes 0 to "
                    f"{count - 1}. Correct the list or the head's num_classes."
                )

    def _build(self, config: dict[str, Any]) -> Any:
        """The part that a config describes."""
        arguments = dict(config)
        return _OWN_PARTS[arguments.pop("type")](**arguments)

    def _build_layers(self) -> None:
        """The head and the fusion, untrained, for the description."""
        data, head = self.description, dict(self._head_config)
        for name, value in dict(in_channels=data.width, num_classes=len(data.classes)).items():
            if head.setdefault(name, value) != value:
                raise InputError(f"The head's {name} is {head[name]}, but the data has {value}.")
        head["streams"] = head.get("streams") or list(data.streams.values())
        head["multi_class"] = head.get("multi_class") or data.multi_label
        self.cls_head = self._build(head)
        sizes = dict(num_classes=len(data.classes), in_channels=data.global_width)
        self.fusion = self._build(dict(self._fusion_config, **sizes)) if self._fusion_config else None
        self.data_preprocessor.streams = data.streams
        self.to(self.data_preprocessor.device).train(self.training)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """`to` and the like move the frozen networks too, which are no submodules."""
        super()._apply(fn, recurse)
        if encoder := self.description.encoder:
            self.description = replace(self.description, encoder=encoder.on(self.data_preprocessor.device))
        return self

    def _save_to_state_dict(self, destination: dict, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination.update(with_prefix(prefix, self.description.to_state()))
        for name in _FITTED:
            if part := getattr(self, name):
                destination.update(with_prefix(prefix + name, part.to_state()))

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        """Take on the checkpoint's description, and refuse weights that mmengine would only warn about."""
        stored = under_prefix(prefix, state_dict)
        with default_device(self.data_preprocessor.device):
            description = Description.from_state(stored)
        if description:
            before, self.description = self.description, description
            if description.sizes != before.sizes:
                self._build_layers()
        for name in stored:
            del state_dict[prefix + name]
        for name, kind in _FITTED.items():
            setattr(self, name, kind.from_state(under_prefix(name, stored)))
        stored = {
            name: each for name, each in weights_alone(stored).items() if name.split(".")[0] not in _FITTED
        }
        state_dict.update(with_prefix(prefix, stored))
        self.cls_head.take_shape_of(under_prefix("cls_head", stored))
        misfit = self.cls_head.misfit_of(under_prefix("cls_head", stored))
        misfit = misfit or self._fusion_misfit(under_prefix("fusion", stored))
        if misfit:
            raise InputError(
                f"The checkpoint was trained as another model: {misfit}. "
                "Use a whole checkpoint, with the config that it was trained with, which is in its work_dir."
            )
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _fusion_misfit(self, stored: dict[str, Tensor]) -> str | None:
        own = self.fusion.state_dict() if self.fusion else {}
        if bool(stored) != bool(own):
            return "it fuses, but the config does not" if stored else "the config fuses, but it does not"
        odd = [name for name in own if name not in stored or stored[name].shape != own[name].shape]
        return f"its fusion.{odd[0]} is missing or of another shape" if odd else None
