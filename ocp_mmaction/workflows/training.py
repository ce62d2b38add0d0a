"""From a folder or a list of clips to a tested model, beside average pooling on the same features."""

import copy
import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from mmengine.config import Config

from ocp_mmaction.datasets.annotations import LabelledSet, write_list
from ocp_mmaction.datasets.feature_files import is_feature_file
from ocp_mmaction.datasets.splits import hold_out
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.screening import ClipPreparer
from ocp_mmaction.engine.work_dir import save_config
from ocp_mmaction.errors import InputError, TooFewTrajectoriesError
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.workflows import recipes
from ocp_mmaction.workflows.plots import draw_confusion
from ocp_mmaction.workflows.results import confusion, metrics_of, write_predictions
from ocp_mmaction.workflows.trials import Trial, run_trial

OUTPUTS = (
    "model.pth", "config.py", "metrics.json", "confusion.png", "predictions.csv", "train.csv", "test.csv",
)  # fmt: skip


def train_model(config: Config, out: Path, *, seed: int = 0, overwrite: bool = False) -> dict[str, Any]:
    """Train and test, leave `OUTPUTS` in `out`, and return the metrics. Until then only the store is written.

    Args:
        config: A recipe whose `data` block names the clips. Without test clips, some are held out.
        out: The folder for the results.
        seed: Seed of the held-out set and of training.
        overwrite: Replace earlier results.
    """
    config, out = copy.deepcopy(config), out.absolute()
    config.data.setdefault("store", str(out / "features"))
    config.randomness = dict(config.get("randomness") or {}, seed=seed)
    recipes.anchor_paths(config)
    recipes.check_head(config)
    block = DataBlock.from_dict(config.data)
    _check_places(block, out, overwrite)

    train, test = block.read_sets()
    listed = [clip.path for side in (train, test) if side for clip in side.clips]
    preparer = ClipPreparer(Path(block.store), block.features)
    usable = preparer.screen(listed)
    preparer.report_bad(listed, block.skip_bad)
    train, test = _settle_sides(train, test, {path: preparer.digests[path] for path in usable}, seed)
    if is_feature_file(listed[0]):
        recipes.drop_extraction(config)
    elif block.features.motion is None:
        recipes.drop_motion(config)

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out, ignore_cleanup_errors=True) as name:
        staging = Path(name)
        _use_lists(config, train, test, staging)
        say("Preparing features, then training with order-aware pooling")
        try:
            trial = run_trial(config, staging / "logs", preparer)
        except TooFewTrajectoriesError:
            if preparer.appearance is None:
                raise
            say("The videos are too short or too still for trajectories. Training on appearance alone.")
            recipes.drop_motion(config)
            preparer = ClipPreparer(preparer.store, replace(block.features, motion=None), preparer.appearance)
            trial = run_trial(config, staging / "logs", preparer)
        # Damage in the middle of a video shows only in extraction.
        used = {*trial.trained, *trial.tested}
        train, test = _only(train, used), _only(test, used)
        _require_training_clips(train)
        _use_lists(config, train, test, staging)
        say("Training with average pooling, for comparison")
        average = run_trial(recipes.with_average_pooling(config), staging / "logs", preparer)

        metrics = metrics_of(trial, average, train.classes, [path for path in listed if path not in used])
        config.data.update(train=str(out / "train.csv"), test=str(out / "test.csv"))
        _write_results(staging, config, trial, metrics)
        for output in reversed(OUTPUTS):
            (staging / output).replace(out / output)
    return metrics


def _check_places(block: DataBlock, out: Path, overwrite: bool) -> None:
    """Refuse results that would replace something, or that the next run would take for clips."""
    targets = [out / name for name in OUTPUTS]
    for source in (Path(each) for each in (block.train, block.test) if each):
        if source.resolve() in [target.resolve() for target in targets]:
            raise InputError(f"The results would replace your list {source}. Choose another --out.")
        for option, place in (("--out", out), ("--store", Path(block.store))):
            if place.resolve().is_relative_to(source.resolve()):
                raise InputError(f"{place} would pass for a class of {source}. Choose {option} outside it.")
    if not overwrite and (found := [target.name for target in targets if target.exists()]):
        raise InputError(
            f"{out} already holds {', '.join(found)}. Choose another --out, or replace them with --overwrite."
        )


def _settle_sides(
    train: LabelledSet, test: LabelledSet | None, digests: Mapping[Path, str], seed: int
) -> tuple[LabelledSet, LabelledSet]:
    """The usable training and test clips, with a word on what the test cannot show."""
    train = _only(train, digests)
    _require_training_clips(train)
    train, test = (train, _only(test, digests)) if test else hold_out(train, digests, seed)
    if not test.clips:
        raise InputError("None of the test clips can be used. Mend the files listed above.")
    say(f"{len(train.classes)} classes: {len(train.clips)} training clips and {len(test.clips)} test clips")
    if untested := _absent(test):
        say(f"These classes have no test clip, so their accuracy is unknown: {untested}")
    if shared := {clip.group for clip in train.clips} & {clip.group for clip in test.clips}:
        say(f"Sources with clips on both sides flatter the accuracy: {len(shared)}, such as {min(shared)}")
    return train, test


def _require_training_clips(train: LabelledSet) -> None:
    if len(train.classes) < 2:
        raise InputError(f"There is only one class, {train.classes[0]}. Give clips of at least two.")
    if absent := _absent(train):
        raise InputError(f"These classes have no usable training clip: {absent}. Add clips, or remove them.")


def _absent(labelled: LabelledSet) -> str:
    present = {clip.label for clip in labelled.clips}
    return ", ".join(name for label, name in enumerate(labelled.classes) if label not in present)


def _only(labelled: LabelledSet, paths: Collection[Path]) -> LabelledSet:
    return replace(labelled, clips=tuple(clip for clip in labelled.clips if clip.path in paths))


def _use_lists(config: Config, train: LabelledSet, test: LabelledSet, folder: Path) -> None:
    """Write both sides as lists, which hold the class names and groups, and point the config at them."""
    for key in ("layout", "root", "split", "fold", "folds", "group_pattern"):
        config.data.pop(key, None)
    for side, labelled in dict(train=train, test=test).items():
        write_list(folder / f"{side}.csv", labelled)
        config.data[side] = str(folder / f"{side}.csv")


def _write_results(folder: Path, config: Config, trial: Trial, metrics: dict[str, Any]) -> None:
    classes = metrics["classes"]
    state = {name: tensor.cpu() for name, tensor in trial.model.state_dict().items()}
    torch.save(dict(state_dict=state, meta=dict(dataset_meta=dict(classes=classes))), folder / "model.pth")
    save_config(config, folder / "config.py")
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
    write_predictions(folder / "predictions.csv", trial, classes)
    draw_confusion(folder / "confusion.png", confusion(trial), classes)
