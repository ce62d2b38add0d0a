"""Adjusting a recipe's config to a user's clips."""

import copy
from collections import defaultdict
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

from mmaction.registry import MODELS
from mmengine.config import Config

from ocp_mmaction.datasets.annotations import LabelledSet
from ocp_mmaction.datasets.beside import file_settings
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.survey import Survey
from ocp_mmaction.errors import InputError
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.video.timing import NEAR

_RECIPES_FPS = 25  # the rate that their steps were chosen at
_FEWEST_STEPS, _AMPLE_STEPS = 4, 10  # of a typical segment
_BRIEFEST_STEPS = 2  # of one of the briefest class


def checked_model(config: Config) -> FeatureRecognizer:
    """The config's model, untrained. A mistyped option is refused with a message."""
    try:
        return MODELS.build(config.model)
    except (KeyError, TypeError) as error:
        raise InputError(f"The model cannot be built: {error}. Correct --cfg-options.") from error


def anchor_paths(config: Config) -> None:
    """Make the paths in the `data` block hold in any working directory."""
    data = config.data
    places = [(data, "store"), (data.get("motion"), "boxes")]
    if data.get("files"):
        data.files = {name: asdict(each) for name, each in file_settings(data.files, "data.files").items()}
        places += [(each, "folder") for each in data.files.values()]
    for block, key in places:
        if block and block.get(key):
            block[key] = str(Path(block[key]).absolute())
    for name, network in DataBlock.from_dict(data).features.all_networks.items():
        if block := data.get(name) if name == "appearance" else data["networks"][name]:
            block.update({key: getattr(network, key) for key in ("model", "weights") if key in block})


def drop_extraction(config: Config) -> None:
    """Keep only what applies to feature files."""
    for block, key in (("appearance", "weights"), ("motion", "mirror")):
        if (config.data.get(block) or {}).get(key):
            raise InputError(f"Feature files are used as they are, so --{key} does not apply. Drop it.")
    say("Feature files are used as they are: the settings for extraction and fusion do not apply.")
    kept = ("store", "skip_bad", "time_axis", "fps", "unlabelled", "files")
    config.data = {key: config.data[key] for key in kept if key in config.data}
    config.model.fusion = None


def drop_motion(config: Config) -> None:
    """Keep appearance alone."""
    config.data.motion = None
    config.model.fusion = None


def suit_segments(config: Config, survey: Survey) -> Survey:
    """Extract and train only what timelines need. Returns the survey with a store for those features."""
    config.model.fusion = None  # a recording's global Fisher vector says nothing of one segment
    if isinstance(learning := config.model.cls_head.get("learning"), dict):
        learning.setdefault("networks", 0)  # the segmenter has its own, and these would take far longer
    if survey.store is None or "motion" in survey.store.settings.frame_streams:
        return survey
    return _with_settings(survey, motion=None)


def suit_step(config: Config, train: LabelledSet, survey: Survey) -> Survey:
    """Fit the recipe's step to the videos' rate and to any segments. Returns the survey with that step."""
    if survey.store is None:
        return survey
    settings = survey.store.settings
    step, rate = settings.step, settings.video.working_fps
    if rate and rate * NEAR < _RECIPES_FPS:
        step = max(1, round(step * rate / _RECIPES_FPS))
    if (step := _step_for_segments(train, survey, step)) == settings.step:
        return survey
    suited = "segments" if train.unit else "videos' frame rate"
    say(f"To suit the {suited}, one frame in {step} gets features. data.step sets that.")
    config.data.step = step
    return _with_settings(survey, step=step)


def _with_settings(survey: Survey, **changes: Any) -> Survey:
    assert survey.store
    return replace(survey, store=replace(survey.store, settings=replace(survey.store.settings, **changes)))


def _step_for_segments(train: LabelledSet, survey: Survey, step: int) -> int:
    """Shorten the step until a typical segment has a few, or double it while segments keep enough."""
    frames = defaultdict(list)
    for clip in survey.only_usable(train).clips:
        if clip.span and not clip.is_blank:
            duration = survey.durations[clip.path]
            share = (min(clip.span.end, duration) - clip.span.start) / duration
            frames[clip.label].append(share * survey.inventory.items[clip.path].frames)
    if not frames:
        return step
    typical, briefest = median(chain(*frames.values())), min(map(median, frames.values()))
    while 2 * step <= min(typical / _AMPLE_STEPS, briefest / _BRIEFEST_STEPS):
        step *= 2
    return min(step, max(1, round(typical / _FEWEST_STEPS)))


def name_lists(config: Config, lists: dict[str, Path]) -> None:
    """Point the config at written lists, which hold the classes and sources, in place of the user's input."""
    reading = ("layout", "root", "split", "fold", "folds", "group_pattern", "label_column", "group_column")
    for key in (*reading, "label_fps", "train", "val", "test"):
        config.data.pop(key, None)
    config.data.update({side: str(path) for side, path in lists.items()})


def with_average_pooling(config: Config) -> Config:
    """The same experiment, with nothing changed but the pooling."""
    changed, head = copy.deepcopy(config), config.model.cls_head
    shared = ("streams", "loss_cls", "label_smooth_eps", "multi_class")
    changed.model.cls_head = dict(type="BaselinePoolingHead", pooling="average")
    changed.model.cls_head.update({key: head[key] for key in shared if key in head})
    return changed
