"""From a folder or a list of clips to a tested model, beside average pooling on the same features."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ocp_mmaction.checkpoints.files import write_checkpoint
from ocp_mmaction.datasets.annotations import LabelledSet, Sides, write_list
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import Prepared, flattery, prepare_training
from ocp_mmaction.engine.survey import Survey, refuse_bad_clips, survey_splits
from ocp_mmaction.engine.work_dir import save_config
from ocp_mmaction.errors import InputError, TooFewTrajectoriesError
from ocp_mmaction.files import claimed
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.workflows import adjusting, results
from ocp_mmaction.workflows.figures import metrics_of, suspects_in
from ocp_mmaction.workflows.planning import (
    all_as_training,
    plan_tests,
    require_training_clips,
    shared_sources,
)
from ocp_mmaction.workflows.trials import Answers, Trial, quiet_runner, run_trial

OUTPUTS = ("model.pth", "config.py", *results.OUTPUTS, "train.csv", "val.csv", "test.csv")


def train_model(
    config: Config,
    out: Path,
    *,
    seed: int = 0,
    folds: int | None = None,
    fit_all: bool = False,
    overwrite: bool = False,
    keep_step: bool = False,
) -> dict[str, Any]:
    """Train, test, and return the metrics. Until the results go into `out`, only the store is written.

    Args:
        config: A recipe whose `data` block names the clips. Without test clips, some are held out.
        out: The folder for the results.
        seed: Seed of the held-out clips and of training.
        folds: Test every clip once, in this many folds. The saved model is then fitted on all clips.
        fit_all: After testing, fit the saved model on all clips.
        overwrite: Replace earlier results.
        keep_step: Take features as often as `data.step` says, whatever the frame rate and the segments.
    """
    config, out = copy.deepcopy(config), out.absolute()
    config.data.setdefault("store", str(out / "features"))
    config.randomness = dict(config.get("randomness") or {}, seed=seed)
    adjusting.anchor_paths(config)
    pooling = adjusting.checked_model(config).pooling_name
    block = DataBlock.of_config(config)
    _check_places(block, out)
    with claimed(out, "--out"), results.staged(out, OUTPUTS, overwrite) as staging:
        [listed], survey = survey_splits(block)
        refuse_bad_clips(survey.inventory, block.skip_bad)
        if listed.train.unit:
            survey = adjusting.suit_segments(config, survey)
        if not keep_step:
            survey = adjusting.suit_step(config, listed.train, survey)
        tests = plan_tests(listed, survey, folds, seed)
        if shared := shared_sources(tests[0]):
            say(flattery(shared))
        splits = [*tests, all_as_training(listed)] if folds or fit_all else tests
        prepared = _prepare(config, splits, survey, block.skip_bad, staging / "logs")
        final = _usable_sides(splits[-1], prepared[-1])

        trial, answers = _train_each(config, prepared, f"{pooling} pooling", staging / "logs", kept=True)
        averaging = adjusting.with_average_pooling(config)
        _, average = _train_each(averaging, prepared[: len(tests)], "average pooling", staging / "logs")

        description = trial.model.description
        if trial.model.familiarity is None and not description.multi_label:
            say("With so few clips or classes, the model cannot tell when a clip is like none of them.")
        metrics = metrics_of(answers, trial.model, prepared[-1].skipped, average) | dict(
            train_clips=len(prepared[-1].train),
            val_clips=len(prepared[-1].val),
            folds=folds,
            fitted_on_all=len(splits) > len(tests),
            shared_sources=len(shared),
            suspects=suspects_in(answers if folds else trial.held_out, description.classes),
        )
        results.write(staging, answers, metrics)
        for side, labelled in final.items():
            write_list(staging / f"{side}.csv", labelled)
        adjusting.name_lists(config, {side: out / f"{side}.csv" for side in final})
        if description.fps:
            config.data.fps = description.fps
        if description.encoder:
            config.data.working_fps = description.encoder.settings.video.working_fps
        save_config(config, staging / "config.py")
        state = {name: tensor.cpu() for name, tensor in trial.model.state_dict().items()}
        meta = dict(dataset_meta=dict(classes=list(description.classes)))
        write_checkpoint(staging / "model.pth", dict(state_dict=state, meta=meta))
    return metrics


def _check_places(block: DataBlock, out: Path) -> None:
    """Refuse results that would replace the input, or that the next run would take for clips."""
    for source in (Path(each) for each in (block.train, block.val, block.test) if each):
        if source.resolve() in [(out / name).resolve() for name in OUTPUTS]:
            raise InputError(f"The results would replace your list {source}. Choose another --out.")
        for option, place in (("--out", out), ("--store", Path(block.store))):
            if place.resolve().is_relative_to(source.resolve()):
                raise InputError(f"{place} would pass for a class of {source}. Choose {option} outside it.")


def _prepare(
    config: Config, splits: Sequence[Sides], survey: Survey, skip_bad: bool, logs: Path
) -> list[Prepared]:
    """Prepare all splits. Where the clips cannot give the recipe's features, the config gives way."""
    if survey.store is None:
        adjusting.drop_extraction(config)
    elif survey.store.settings.motion is None:
        adjusting.drop_motion(config)
    elif config.model.get("fusion"):
        quiet_runner(config, logs).require_fusion_to_be_fitted()
    try:
        return prepare_training(splits, survey, skip_bad)
    except TooFewTrajectoriesError:
        if not (survey.store and survey.store.settings.direct_streams):
            raise
    say("The videos are too short or too still for trajectories. Training on appearance alone.")
    adjusting.drop_motion(config)
    store = replace(survey.store, settings=replace(survey.store.settings, motion=None))
    return prepare_training(splits, replace(survey, store=store), skip_bad)


def _usable_sides(sides: Sides, prepared: Prepared) -> dict[str, LabelledSet]:
    """The clips that are left, by side. Damage in the middle of a video shows only in extraction."""
    skipped = set(prepared.skipped)
    usable = {
        name: replace(side, clips=tuple(clip for clip in side.clips if clip.path not in skipped))
        for name, side in dict(train=sides.train, val=sides.val, test=sides.test).items()
        if side
    }
    require_training_clips(usable["train"])
    return usable


def _train_each(
    config: Config, splits: Sequence[Prepared], pooling: str, logs: Path, kept: bool = False
) -> tuple[Trial, Answers]:
    """Train on each split. Returns the last trial, whose model may be `kept`, and all the test answers."""
    answers, tests = [], len([prepared for prepared in splits if prepared.test])
    for number, prepared in enumerate(splits, start=1):
        which = "" if tests == 1 else f", fold {number} of {tests}"
        say(f"Training with {pooling}{which if prepared.test else ', on all clips'}")
        needs_timeline = (kept and number == len(splits)) or any("span" in each for each in prepared.test)
        trial = run_trial(config, prepared, logs, needs_timeline)
        if trial.answers:
            answers.append(trial.answers)
    return trial, Answers.joined(answers)
