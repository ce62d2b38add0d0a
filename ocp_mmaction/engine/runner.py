"""The runner that expands a config's `data` block and prepares missing features before it trains or tests."""

import copy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from mmaction.registry import RUNNERS
from mmengine.config import Config
from mmengine.dist import master_only
from mmengine.runner import Runner
from torch import nn

from ocp_mmaction.compat import read_checkpoint
from ocp_mmaction.engine import work_dir
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.preparation import Prepared, prepare_testing, prepare_training
from ocp_mmaction.engine.screening import ClipPreparer
from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.models.description import Description
from ocp_mmaction.models.recognizer import read_description


@RUNNERS.register_module()
class FeatureRunner(Runner):
    """Runs a `FeatureRecognizer` on the clips that the config's `data` block names.

    The model's widths and classes come from the data in training, and from the checkpoint in testing,
    so its layers are built when one of the two starts.

    Attributes:
        preparer: Set it to one for the block's store and features, to spare another look at each clip.
    """

    preparer: ClipPreparer | None = None
    _resume: bool
    _load_from: str | None

    def __init__(self, *args: Any, experiment_name: str | None = None, **kwargs: Any) -> None:
        # mmengine shares one logger and message hub among the runners of one name and second.
        name = experiment_name or Path(getattr(kwargs.get("cfg"), "filename", None) or "ocp").stem
        super().__init__(*args, experiment_name=f"{name}_{uuid4().hex[:8]}", **kwargs)
        self._block = DataBlock.from_dict(self.cfg.data)

    @classmethod
    def from_cfg(cls, cfg: Config) -> Self:
        """Build from a config with its overrides. Other splits and folds get their own default work_dir."""
        cfg = copy.deepcopy(cfg if isinstance(cfg, Config) else Config(cfg))
        if "data" not in cfg:
            raise InputError("FeatureRunner needs a `data` block. Add one, or remove runner_type.")
        block = DataBlock.from_dict(cfg.data)
        default = Path("work_dirs", Path(cfg.filename or "ocp").stem)
        if Path(cfg.get("work_dir") or default) == default:
            cfg.work_dir = (
                str(default)
                + f"_split{block.split}" * (block.split != 1)
                + f"_fold{block.fold}" * bool(block.fold)
            )
        randomness = dict(cfg.get("randomness") or {})
        cfg.randomness = randomness | {"seed": randomness.get("seed") or 0}
        return super().from_cfg(cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        """Put off until the model has layers."""
        if not isinstance(model, FeatureRecognizer):
            raise InputError("FeatureRunner runs FeatureRecognizer. For another model, remove runner_type.")
        self.recognizer = model
        return model

    def dump_config(self) -> None:
        """Put off until training starts, so that testing keeps the record of how a model was trained."""

    def train(self) -> nn.Module:
        """Prepare, then train. A trained model in the work_dir is never overwritten unasked."""
        folder = Path(self.work_dir)
        if self._resume:
            self._load_from = self._load_from or work_dir.latest_checkpoint(folder)
            self._resume = self._load_from is not None
        if not self._resume and not self.cfg.get("overwrite") and work_dir.holds_model(folder):
            raise InputError(
                f"{folder} holds a trained model. Go on from it with --resume CHECKPOINT, choose another "
                "--work-dir, or replace it with --cfg-options overwrite=True."
            )
        if self._val_loop is not None:
            raise InputError(
                "A `data` block has no validation list. Remove val_cfg, and validate with data.fold."
            )
        start = self._load_from
        checkpoint = read_checkpoint(start) if start else {}
        trained = self._description_in(checkpoint) if start else None
        resumed_on = checkpoint.get("meta", {}).get("training_set")
        if self._resume and not resumed_on:
            raise InputError(
                f"{start} holds no state of training. Start from it with load_from=, not --resume."
            )
        [prepared] = prepare_training(self._block, trained=trained, preparer=self.preparer)
        # The description will not do: it also holds the clips of the models that this one started from.
        self._training_set = prepared.digest
        if self._resume and resumed_on != prepared.digest:
            raise InputError(
                f"{start} was trained on other clips or labels. Resume with its own, or start from it with "
                "load_from= in another work_dir."
            )
        del checkpoint
        self._describe(prepared.description)
        self._give(self._train_dataloader, prepared)
        return super().train()

    def test(self) -> dict[str, Any]:
        """Prepare the test clips with the checkpoint's encoder, then test."""
        self._resume = False  # it would build the training loader
        if not self._has_loaded and self._load_from:
            self._describe(self._description_in(read_checkpoint(self._load_from)))
        if self.recognizer.description is None:
            raise InputError("There is no trained model to test. Give a checkpoint.")
        prepared = prepare_testing(self._block, self.recognizer.description, self.preparer)
        self._give(self._test_dataloader, prepared)
        self._skipped = prepared.skipped
        return super().test()

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        """Touch the work_dir only once loading has succeeded, and record which clips were used or skipped."""
        if fn_name == "before_train":
            self._take_over_work_dir()
        if fn_name == "before_save_checkpoint":
            kwargs["checkpoint"]["meta"]["training_set"] = self._training_set
        if fn_name == "after_test_epoch" and self._block.skip_bad:
            kwargs["metrics"]["skipped"] = self._skipped
        super().call_hook(fn_name, **kwargs)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Load the weights, keeping the description that this run has settled on."""
        description = self.recognizer.description
        try:
            checkpoint = super().load_checkpoint(filename, *args, **kwargs)
        except InputError as error:
            raise InputError(f"{filename}: {error}") from error
        if description:
            self.recognizer.describe(description)
        return checkpoint

    def _init_model_weights(self) -> None:
        """mmengine would broadcast the description too. Every rank has it, and NCCL refuses CPU tensors."""
        description, self.recognizer.description = self.recognizer.description, None
        super()._init_model_weights()
        self.recognizer.description = description

    def _description_in(self, checkpoint: dict[str, Any]) -> Description:
        """A checkpoint fixes its features. The config may only say where the network's weights are now."""
        found = read_description(checkpoint.get("state_dict", {}))
        if found is None:
            raise InputError(
                f"{self._load_from} was not trained from a `data` block. Use it with its own config."
            )
        description, wanted = found[0], self._block.features
        if encoder := description.encoder:
            if wanted.appearance and wanted.appearance.weights:
                encoder = encoder.with_weights(wanted.appearance.weights)
            if encoder.settings != wanted:
                self.logger.warning(
                    f"Features follow the checkpoint, not the config: {asdict(encoder.settings)}"
                )
        return replace(description, encoder=encoder)

    def _describe(self, description: Description) -> None:
        self.recognizer.describe(description)
        self.model = super().wrap_model(self.cfg.get("model_wrapper_cfg"), self.recognizer)

    def _give(self, loader: Any, prepared: Prepared) -> None:
        """Put the records, with only the entries that the model reads, into a loader's config."""
        wanted = self.recognizer.stream_names
        for record in prepared.records:
            if "entries" in record:
                record["entries"] = {name: record["entries"][name] for name in wanted}
        loader["dataset"].update(
            records=prepared.records, metainfo=dict(classes=prepared.description.classes)
        )

    @master_only
    def _take_over_work_dir(self) -> None:
        if self.cfg.get("overwrite") and not self._resume:
            work_dir.remove_checkpoints(Path(self.work_dir))
        work_dir.record_config(self.cfg, Path(self.work_dir))
