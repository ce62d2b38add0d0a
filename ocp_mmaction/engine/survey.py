"""Looking at each listed clip once, before anything is extracted: its bytes, its length and its source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import numpy as np

from ocp_mmaction.checkpoints.description import FEATURE_FILES, Description
from ocp_mmaction.datasets.annotations import Clip, LabelledSet, Sides, Unit
from ocp_mmaction.datasets.beside import FilesBeside, find_beside
from ocp_mmaction.datasets.feature_files import (
    columns_of,
    common_width,
    describe,
    is_feature_file,
    read_features,
)
from ocp_mmaction.datasets.recordings import require_within, unlabelled_note
from ocp_mmaction.datasets.sources import check_copies_agree, find_sources, sketch
from ocp_mmaction.datasets.splits import split_fold
from ocp_mmaction.digests import digest_file
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.inventory import Inventory, Item, ask_each
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.features.store import Store
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.trajectories.boxes import refuse_shared_boxes
from ocp_mmaction.video import duration_of
from ocp_mmaction.video.rates import note_unstated_rates, own_rate, states_rate
from ocp_mmaction.wording import counted, some

_SKETCHES = "sketch-1"  # their folder in the store. A change to what `sketch` computes needs a new one


@dataclass(frozen=True)
class Survey:
    """Clips that have been looked at.

    Attributes:
        block: The config's `data`.
        inventory: Every listed clip, usable or not.
        store: Where videos' features go. None for feature files.
        channels: The width of feature files.
        time_axis: Their axis of time, if the user has had to say.
        columns: The headers of their channels, if they have any.
        fps: The rate of the feature files or folders of frames, if it is known.
        beside: The user's further streams, by name.
        durations: How long each usable file lasts, if it has segments or further streams.
        ignores_unlabelled: Whether the time outside all segments is left out, rather than background.
    """

    block: DataBlock
    inventory: Inventory
    store: Store | None
    channels: int = 0
    time_axis: int | None = None
    columns: tuple[str, ...] = ()
    fps: float | None = None
    beside: Mapping[str, FilesBeside] = field(default_factory=dict)
    durations: Mapping[Path, float] = field(default_factory=dict)
    ignores_unlabelled: bool = False

    @property
    def unit(self) -> Unit:
        """That of times in its files."""
        return "seconds" if self.store or self.fps else "steps"

    def only_usable(self, labelled: LabelledSet) -> LabelledSet:
        """The set without the clips that are known to be bad."""
        return replace(labelled, clips=tuple(c for c in labelled.clips if c.path in self.inventory.items))


def clips_of(sides: Sides) -> list[Clip]:
    """The clips of all sides."""
    return [clip for side in (sides.train, sides.val, sides.test) if side for clip in side.clips]


def survey_splits(
    block: DataBlock, splits: Sequence[int] = (), trained: Description | None = None
) -> tuple[list[Sides], Survey]:
    """Read a block's sides, look at their clips, settle the sources, and say what was understood.

    Args:
        block: The config's `data`.
        splits: Official splits, by default the block's own.
        trained: The description of a model whose features the clips must get.
    """
    listed = [replace(block, split=split).read_sides(trained) for split in splits or [block.split]]
    for line in listed[0].understood:
        say(line)
    # The benchmarks' names give their sources, and a few of their files stand in two classes.
    is_official = block.layout is not None
    clips = [clip for sides in listed for clip in clips_of(sides)]
    survey, sketches = _look_at(clips, block, trained, sketching=not is_official)
    if survey.store and not trained and block.working_fps == "auto":
        survey = _at_usual_rate(survey, listed[0].train)
    _report_rates(survey)
    settled = [_with_sources(sides, survey, sketches, is_official) for sides in listed]
    if block.fold is None:
        return settled, survey
    folds = [(sides.val, *split_fold(sides.train, block.fold, block.folds)) for sides in settled]
    return [Sides(train, val, test) for val, train, test in folds], survey


def survey_test_set(
    block: DataBlock, trained: Description, with_sources: bool = False
) -> tuple[LabelledSet, Survey]:
    """A trained model's test clips. Where they can be told without the training clips, those are not read."""
    if block.fold is not None:
        [sides], survey = survey_splits(block, trained=trained)
        assert sides.test
        return sides.test, survey
    test = block.read_test_set(trained) if block.test else block.read_sides(trained).test
    if test is None:
        raise InputError("The config names no test clips. Set data.test.")
    for line in test.understood:
        say(line)
    survey, sketches = _look_at(test.clips, block, trained, sketching=with_sources)
    _report_rates(survey)
    return _with_sources(Sides(test), survey, sketches, False).train if with_sources else test, survey


def _at_usual_rate(survey: Survey, train: LabelledSet) -> Survey:
    """The survey with the training videos' median rate, to two digits, as the working rate."""
    store, items = survey.store, survey.inventory.items
    assert store
    paths = [item.path for item in survey.inventory.usable(clip.path for clip in train.clips)]
    rates, bad = ask_each(lambda path: store.measured(own_rate, items[path]), paths)
    if not (known := list(filter(None, rates.values()))):
        return survey
    rate = min(float(f"{median_high(known):.2g}"), store.settings.video.max_fps or inf)
    working = replace(store, settings=store.settings.with_rates(working_fps=rate))
    retimed, worse = ask_each(lambda path: working.retimed(items[path]), list(items))
    inventory = replace(survey.inventory, items=retimed).without(bad | worse)
    return replace(survey, store=working, inventory=inventory)


def _report_rates(survey: Survey) -> None:
    if (store := survey.store) and (store.settings.video.working_fps or survey.durations):
        items = survey.inventory.items
        note_unstated_rates(items, lambda path: store.measured(states_rate, items[path]))
    if retimed := [item for item in survey.inventory.items.values() if item.retimed_to]:
        say(
            f"Frames are dropped or repeated to make {retimed[0].retimed_to:g} a second in "
            f"{counted(len(retimed), 'video')}: {some([item.path.name for item in retimed])}"
        )


def _with_sources(sides: Sides, survey: Survey, sketches: dict[Path, np.ndarray], is_official: bool) -> Sides:
    """The sides with each usable clip's source as its group."""
    digests = survey.inventory.digests
    usable = [clip for clip in clips_of(sides) if clip.path in digests]
    if sides.train.unit:  # a recording holds many classes, so its labels say nothing of its source
        usable = list(dict.fromkeys(Clip(clip.path, (0,), clip.group) for clip in usable))
    noun = "recording" if sides.train.unit else "clip"
    sources = find_sources(usable, digests, None if is_official else sketches, noun)
    if not is_official:
        check_copies_agree(usable, digests)
        for line in sources.understood:
            say(line)
    groups = {clip.path: clip.group for clip in sources.clips}

    def regrouped(side: LabelledSet) -> LabelledSet:
        return replace(side, clips=tuple(replace(c, group=groups.get(c.path, c.group)) for c in side.clips))

    val, test = (side and regrouped(side) for side in (sides.val, sides.test))
    return Sides(regrouped(sides.train), val, test)


def _look_at(
    clips: Sequence[Clip], block: DataBlock, trained: Description | None, sketching: bool
) -> tuple[Survey, dict[Path, np.ndarray]]:
    """Hash and open each file on all cores and ranks. With `sketching`, also return their sketches."""
    paths, are_segments = list(dict.fromkeys(clip.path for clip in clips)), clips[0].span is not None
    if block.unlabelled and not are_segments:
        raise InputError(
            "The clips are no segments, so no time is unlabelled. Drop --unlabelled (data.unlabelled)."
        )
    survey = _blank_survey(paths, block, trained, are_segments)
    seen, bad = ask_each(partial(_look, survey, sketching, are_segments or bool(survey.beside)), paths)
    inventory = Inventory({path: each.item for path, each in seen.items()}, bad)
    refuse_shared_boxes({path: item.boxes for path, item in inventory.items.items()}, inventory.digests.get)
    durations = {path: each.duration for path, each in seen.items() if each.duration}
    survey = replace(survey, inventory=inventory, durations=durations)
    if first := next(iter(seen), None):
        if survey.store is None:
            say(describe(first, survey.channels, survey.time_axis))
            survey = replace(survey, columns=survey.columns or columns_of(first))
        for name, files in survey.beside.items():
            rate = f"{files.stream.fps:g} a second" if files.stream.fps else "spread over the clip"
            say(
                f"{name!r} from {describe(files.file_of(first), files.width, files.stream.time_axis)}; {rate}"
            )
        if are_segments:
            require_within(clips, durations, survey.unit)
            say(unlabelled_note(clips, durations, survey.ignores_unlabelled))
    return survey, {path: each.sketch for path, each in seen.items() if each.sketch is not None}


def _blank_survey(
    paths: Sequence[Path], block: DataBlock, trained: Description | None, are_segments: bool
) -> Survey:
    """How the files are to be read. The first settles their kind, and a trained model all that it knows."""
    are_features = trained.encoder is None if trained else is_feature_file(paths[0])
    if odd := next((path for path in paths if is_feature_file(path) != are_features), None):
        kinds = ("feature files", "a video") if are_features else ("videos", "a feature file")
        raise InputError(f"The model is for {kinds[0]}, but {odd} is {kinds[1]}. Use one kind.")
    block.refuse_unused_settings(are_features)
    fps = block.fps or (trained.fps if trained else None)
    beside = find_beside(block.files, paths, trained)
    ignores = (
        block.unlabelled == "ignore" if block.unlabelled else bool(trained and trained.ignores_unlabelled)
    )
    survey = Survey(block, Inventory({}), None, fps=fps, beside=beside, ignores_unlabelled=ignores)
    if are_features:
        axis = trained.time_axis if trained and block.time_axis is None else block.time_axis
        if trained:
            return replace(
                survey, channels=trained.streams[FEATURE_FILES], time_axis=axis, columns=trained.columns
            )
        return replace(survey, channels=common_width(paths, axis), time_axis=axis)
    store = _store(block, trained, are_segments)
    if (block.fps or are_segments) and any(path.is_dir() for path in paths):
        return replace(survey, store=store, fps=store.settings.video.folder_rate)
    if block.fps and not (trained and trained.fps == block.fps):  # as in the config that it was trained with
        raise InputError(
            "Videos have their own times, so --fps (data.fps) does not apply. Drop it. If a list's frame "
            "numbers count at that rate, give it as --label-fps."
        )
    return replace(survey, store=store)


class _Seen(NamedTuple):
    item: Item
    sketch: np.ndarray | None
    duration: float | None


def _look(survey: Survey, sketching: bool, timing: bool, path: Path) -> _Seen:
    small = duration = None
    if (store := survey.store) is None:
        digest = digest_file(path)
        features = read_features(path, survey.channels, survey.time_axis, survey.columns)
        item = Item(path, digest, len(features))
        small = sketch(path, features) if sketching else None
    else:
        item = store.look_at(path)
        small = store.remembered(_SKETCHES, item.digest, partial(sketch, path)) if sketching else None
    if timing:
        duration = store.measured(duration_of, item) if store else item.frames / (survey.fps or 1)
        for files in survey.beside.values():
            files.read(path, np.array([0, duration]), survey.unit)
    return _Seen(item, small, duration)


def _store(block: DataBlock, trained: Description | None, are_segments: bool) -> Store:
    """A trained model fixes the features. The block says only where the store and the videos' boxes are."""
    settings = block.features
    if trained and (encoder := trained.encoder):
        settings, networks = encoder.settings.with_rates(folder_fps=block.fps), encoder.networks
        if settings.motion:
            encoder.box_files([], block.features.boxes)  # refuses boxes on one side alone
            settings = replace(settings, motion=replace(settings.motion, boxes=block.features.boxes))
    else:
        settings = replace(settings, flow=True) if are_segments and settings.flow is None else settings
        networks = {name: FrozenNetwork(each) for name, each in settings.all_networks.items()}
    store = Store(Path(block.store), settings, networks)
    for network in networks.values():
        network.agree_with_other_ranks()
        if (released := store.unknown_precision(network)) and released.is_dir():
            say(
                f"{released} is from release 0.1.0, which did not note the precision of its features. "
                "If machines with and without bfloat16 have filled it, delete it."
            )
    return store


def refuse_bad_clips(inventory: Inventory, skip: bool) -> None:
    """List all the clips that cannot be used and stop, unless they are to be left out."""
    if inventory.bad and not skip:
        raise InputError(
            f"{list_bad_clips(inventory)}\nMend these and run the same command again, or leave them out with "
            "data.skip_bad=True (--skip-bad for `ocp`). Finished features are kept."
        )


def list_bad_clips(inventory: Inventory) -> str:
    """A line for each clip that cannot be used."""
    lines = "".join(f"\n  {inventory.bad[path]}" for path in sorted(inventory.bad))
    return f"{counted(len(inventory.bad), 'clip')} cannot be used:{lines}"
