"""The runner that expands a config's `data` block and prepares missing features before it trains or tests."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmaction.registry import DATASETS, MODELS, RUNNERS
from mmengine.config import Config
from mmengine.dist import master_only
from mmengine.runner import Runner
from torch import nn
from typing_extensions import Self

from ocp_mmaction.checkpoints.description import Description, weights_alone
from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.engine import work_dir
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.hooks import FitStartHook
from ocp_mmaction.engine.records import Prepared, Record, prepare_testing, prepare_training, refuse_fusion
from ocp_mmaction.engine.survey import survey_splits, survey_test_set
from ocp_mmaction.errors import InputError
from ocp_mmaction.files import claimed
from ocp_mmaction.models.preprocessor import GLOBAL_STREAM
from ocp_mmaction.parallel.devices import choose_device
from ocp_mmaction.parallel.ranks import from_first_rank
from ocp_mmaction.registered.recognizer import FeatureRecognizer


@RUNNERS.register_module()
class FeatureRunner(Runner):
    """Runs a `FeatureRecognizer` on the clips that the config's `data` block names.

    The model's widths and classes come from the data in training, and from the checkpoint in testing. The
    model is built again for them when one of the two starts.

    Attributes:
        validation_set: The dataset of `data.val`, once training has started, if there is one.
    """

    _resume: bool
    _load_from: str | None
    _has_loaded: bool

    def __init__(self, *args: Any, experiment_name: str | None = None, **kwargs: Any) -> None:
        # mmengine shares one logger and message hub among the runners of one name and second.
        name = experiment_name or Path(getattr(kwargs.get("cfg"), "filename", None) or "ocp").stem
        super().__init__(*args, experiment_name=f"{name}_{uuid4().hex[:8]}", **kwargs)
        if not isinstance(self.recognizer, FeatureRecognizer):
            raise InputError("FeatureRunner runs FeatureRecognizer. For another model, remove runner_type.")
        self.validation_set: Any = None
        self._block = DataBlock.of_config(self.cfg)
        self._starting_from: dict[str, Any] | None = None

    @classmethod
    def from_cfg(cls, cfg: Config) -> Self:
        """Build from a config with its overrides. Other splits and folds get their own default work_dir."""
        cfg = copy.deepcopy(cfg if isinstance(cfg, Config) else Config(cfg))
        if "data" not in cfg:
            raise InputError("FeatureRunner needs a `data` block. Add one, or remove runner_type.")
        block = DataBlock.from_dict(cfg.data)
        default = Path("work_dirs", Path(cfg.filename or "ocp").stem)
        if Path(cfg.get("work_dir") or default) == default:
            split = "" if block.split == 1 else f"_split{block.split}"
            fold = f"_fold{block.fold}" if block.fold else ""
            cfg.work_dir = f"{default}{split}{fold}"
        randomness = dict(cfg.get("randomness") or {})
        cfg.randomness = randomness | {"seed": randomness.get("seed") or 0}
        return super().from_cfg(cfg)

    @property
    def recognizer(self) -> FeatureRecognizer:
        """The model, without its distributed wrapper."""
        model: Any = self.model
        return getattr(model, "module", model)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        """Put the model where its features are made. mmengine knows nothing of `--device`."""
        return super().wrap_model(model_wrapper_cfg, model) if self.distributed else model.to(choose_device())

    def dump_config(self) -> None:
        """Put off until training starts, so that testing keeps the record of how a model was trained."""

    def train(self, prepared: Prepared | None = None) -> nn.Module:
        """Prepare the block's clips, unless they are given, and train. No model is overwritten unasked."""
        folder = Path(self.work_dir)
        with ExitStack() as stack:
            from_first_rank(lambda: stack.enter_context(claimed(folder, "--work-dir")))
            if self._resume:
                self._load_from = self._load_from or work_dir.latest_checkpoint(folder)
                self._resume = self._load_from is not None
            if not self._resume:
                if not self.cfg.get("overwrite"):
                    work_dir.refuse_replacing(self.cfg, folder)
                self.require_fusion_to_be_fitted()
            self._set_up_training(prepared)
            return super().train()

    def build_test_loop(self, loop: Any) -> Any:
        """Prepare the test clips with the checkpoint's encoder. `test` and `test_loop` both begin here."""
        self._resume = False  # it would build the training loader
        self.load_or_resume()
        description = self.recognizer.description
        if not (self._has_loaded or description.trained_on):
            raise InputError("There is no trained model to test. Give a checkpoint.")
        test, survey = survey_test_set(self._block, description)
        if self.recognizer.fusion:
            refuse_fusion(test.unit is not None)
        prepared = prepare_testing(test, survey, self._block.skip_bad, description)
        self._skipped = len(prepared.skipped)
        self._test_dataloader["dataset"].update(self._dataset_options(prepared.test))
        self._test_evaluator: Any = _suited(self._test_evaluator, description)
        return super().build_test_loop(loop)

    def require_fusion_to_be_fitted(self) -> None:
        """Refuse, before anything is extracted, a fusion that training would leave switched off."""
        if self.recognizer.fusion is None:
            return
        if self._block.features.motion is None:
            raise InputError("Fusion needs motion features. Set data.motion, or model.fusion=None.")
        if not any(isinstance(hook, FitStartHook) for hook in self.hooks):
            raise InputError(
                "Fusion is fitted by FitStartHook. Put it in custom_hooks, or set model.fusion=None."
            )
        if self.recognizer.cls_head.starts_at_random:
            raise InputError(
                "Fusion is weighed on the head's held-out scores, and a gru or conv head has none before it "
                "is trained. Set model.fusion=None, or choose another pooling."
            )

    def dataset_of(self, records: Sequence[Record]) -> Any:
        """These clips as testing would see them."""
        loader = self.cfg.get("test_dataloader") or self.cfg.train_dataloader
        return DATASETS.build({**loader["dataset"], **self._dataset_options(records)})

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Load the weights. Outside training, the model is first built for the checkpoint's data."""
        checkpoint, self._starting_from = self._starting_from, None
        if checkpoint is None:
            checkpoint = read_checkpoint(filename)
            self._build_model_for(self._description_in(checkpoint, filename))
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        try:
            self.recognizer.load_state_dict(weights_alone(checkpoint["state_dict"]), strict=False)
        except InputError as error:
            raise InputError(f"{filename}: {error}") from error
        self._has_loaded = True
        self.logger.info(f"Load checkpoint from {filename}")
        return checkpoint

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        """Touch the work_dir only once loading has succeeded, and record which clips were used or skipped."""
        if fn_name == "before_train":
            self._take_over_work_dir()
        if fn_name == "before_save_checkpoint":
            kwargs["checkpoint"]["meta"]["training_set"] = self._training_set
        if fn_name == "after_test_epoch" and self._block.skip_bad:
            kwargs["metrics"]["skipped"] = self._skipped
        super().call_hook(fn_name, **kwargs)

    def _set_up_training(self, prepared: Prepared | None) -> None:
        start, trained, resumed_on = self._load_from, None, None
        if start:
            self._starting_from = read_checkpoint(start)
            trained = self._description_in(self._starting_from, start)
            resumed_on = self._starting_from.get("meta", {}).get("training_set")
        if self._resume and not resumed_on:
            raise InputError(
                f"{start} holds no state of training. Start from it with load_from=, not --resume."
            )
        if prepared is None:
            splits, survey = survey_splits(self._block, trained=trained)
            if self._val_loop is not None and not splits[0].val:
                raise InputError(
                    "val_cfg has no clips. Set data.val, or remove it and validate with data.fold."
                )
            if self.recognizer.fusion:
                refuse_fusion(splits[0].train.unit is not None)
            [prepared] = prepare_training(splits, survey, self._block.skip_bad, trained)
        # The description will not do: it also holds the clips of the models that this one started from.
        self._training_set = prepared.digest
        if self._resume and resumed_on != prepared.digest:
            raise InputError(
                f"{start} was trained on other clips or labels. Resume with its own, or start from it with "
                "load_from= in another work_dir."
            )
        self._build_model_for(prepared.description)
        self._train_dataloader["dataset"].update(self._dataset_options(prepared.train))
        self.validation_set = self.dataset_of(prepared.val) if prepared.val else None
        if self._val_loop is not None:
            self._val_dataloader["dataset"].update(self._dataset_options(prepared.val))
            self._val_evaluator: Any = _suited(self._val_evaluator, prepared.description)

    def _description_in(self, checkpoint: dict[str, Any], filename: str) -> Description:
        """A checkpoint fixes its features. The config may only say where the network's weights are now."""
        description = Description.from_state(checkpoint.get("state_dict", {}))
        if description is None or not description.trained_on:
            raise InputError(f"{filename} was not trained from a `data` block. Use it with its own config.")
        wanted = self._block.features
        if encoder := description.encoder:
            for name, network in wanted.all_networks.items():
                if network.weights:
                    encoder = encoder.with_weights(network.weights, name)
            encoder = encoder.making([*description.streams, *self.recognizer.stream_names])
            if self._block.working_fps == "auto":
                wanted = wanted.with_rates(working_fps=encoder.settings.video.working_fps)
            if wanted.flow is None:
                wanted = replace(wanted, flow=encoder.settings.flow)
            if encoder.settings != wanted:
                self.logger.warning(
                    f"Features follow the checkpoint, not the config: {asdict(encoder.settings)}"
                )
        return replace(description, encoder=encoder)

    def _build_model_for(self, description: Description) -> None:
        if self.recognizer.fusion and not description.global_width:
            raise InputError(
                "Fusion needs motion features. Give videos and data.motion, or model.fusion=None."
            )
        model = MODELS.build({**self.cfg.model, "description": description})
        self.model: nn.Module = self.wrap_model(self.cfg.get("model_wrapper_cfg"), model)

    def _dataset_options(self, records: Sequence[Record]) -> dict[str, Any]:
        return dict(
            records=reading_only(self.recognizer.stream_names, records),
            metainfo=dict(classes=self.recognizer.description.classes),
        )

    @master_only
    def _take_over_work_dir(self) -> None:
        if self.cfg.get("overwrite") and not self._resume:
            work_dir.remove_checkpoints(Path(self.work_dir))
        work_dir.record_config(self.cfg, Path(self.work_dir))


def reading_only(streams: Sequence[str], records: Sequence[Record]) -> list[Record]:
    """The records with only these of their entries in the store."""
    if GLOBAL_STREAM in streams:
        refuse_fusion(any("span" in record for record in records))
    return [
        record | dict(entries={name: record["entries"][name] for name in streams})
        if "entries" in record
        else record
        for record in records
    ]


def _suited(evaluator: Any, description: Description) -> Any:
    """Top-1 means nothing with several labels to a clip. There, `AccMetric` defaults to average precision."""
    if isinstance(evaluator, list | tuple):
        return [_suited(each, description) for each in evaluator]
    if description.multi_label and isinstance(evaluator, dict) and evaluator.get("type") == "AccMetric":
        return {"metric_list": ("mean_average_precision",), **evaluator}
    return evaluator
