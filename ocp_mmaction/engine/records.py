"""From surveyed clips to dataset records: preparing what is missing, and checking what must hold."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ocp_mmaction.checkpoints.description import FEATURE_FILES, Description, Fingerprint, fingerprint
from ocp_mmaction.datasets.annotations import LabelledSet, Sides
from ocp_mmaction.datasets.annotations.source_columns import source_spelling
from ocp_mmaction.datasets.recordings import IGNORED, segment_records
from ocp_mmaction.digests import digest_values
from ocp_mmaction.engine.survey import Survey, list_bad_clips, refuse_bad_clips
from ocp_mmaction.engine.timed_streams import Timed, keep_timed_streams
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.filling import fill, fit_and_fill
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.registered.dataset import clip_record
from ocp_mmaction.wording import counted, some

Record = dict[str, Any]
_COPIES_TOLERATED = 0.05  # of a test set. The official lists hold a few files on both sides, under two names.


@dataclass(frozen=True)
class Prepared:
    """One split, ready for loaders. Each side has a record for each of its usable clips.

    Attributes:
        description: The model's.
        digest: Of the training clips' bytes and labels, in any order.
        skipped: The clips that were left out as bad.
    """

    description: Description
    train: list[Record] = field(default_factory=list)
    val: list[Record] = field(default_factory=list)
    test: list[Record] = field(default_factory=list)
    digest: str = ""
    skipped: Sequence[Path] = ()


def prepare_training(
    splits: Sequence[Sides], survey: Survey, skip_bad: bool, trained: Description | None = None
) -> list[Prepared]:
    """Prepare all sides of some splits, decoding each video once for all of them.

    Args:
        splits: Their clips.
        survey: Of all those clips.
        skip_bad: Leave out clips that cannot be used, instead of stopping.
        trained: The description of a model to go on from. Its encoder is kept.
    """
    for sides in splits:
        _require_apart(sides, survey, trained)
    if trained:
        survey, starts = (
            _fill(survey, trained),
            [(trained, _sources_in(sides.train, survey, trained)) for sides in splits],
        )
    else:
        survey, starts = _fit_and_fill(survey, splits)
    _settle_bad_clips(survey, skip_bad)
    timed = keep_timed_streams(survey, trained)
    return [_prepared(sides, survey, timed, *start) for sides, start in zip(splits, starts, strict=True)]


def prepare_testing(test: LabelledSet, survey: Survey, skip_bad: bool, trained: Description) -> Prepared:
    """Prepare test clips with a trained model's own encoder. Nothing is fitted."""
    _require_same_classes(test, trained)
    _refuse_overlap(trained.trained_on, test, survey, "test")
    if shared := sorted(name for digest, name in _named_sources(test).items() if digest in trained.sources):
        say(flattery(shared))
    survey = _fill(survey, trained)
    _settle_bad_clips(survey, skip_bad)
    skipped = list(dict.fromkeys(clip.path for clip in test.clips if clip.path in survey.inventory.bad))
    records = _records(test, survey, keep_timed_streams(survey, trained), trained)
    return Prepared(trained, test=records, skipped=skipped)


def refuse_fusion(are_segments: bool) -> None:
    """Stop a model that fuses from reading segments."""
    if are_segments:
        raise InputError(
            "Fusion reads the global Fisher vector of a whole recording, which says nothing of one segment. "
            "Train with model.fusion=None, or give clips that are cut."
        )


def flattery(shared: Sequence[str]) -> str:
    """The warning for sources that are both trained and tested on. A name may only seem to be a source's."""
    return (
        f"The test clips share {counted(len(shared), 'source')} with training: {some(shared)}. If a name "
        "stands for one person or recording, new ones will score lower than this test."
    )


def _named_sources(labelled: LabelledSet | None) -> dict[str, str]:
    """The sources that do not just go by a clip's path, by their digests."""
    names = {clip.group for clip in labelled.clips if not Path(clip.group).is_absolute()} if labelled else ()
    return {digest_values(source_spelling(name)): name for name in names}


def _fill(survey: Survey, trained: Description) -> Survey:
    if not (survey.store and trained.encoder):
        return survey
    return replace(survey, inventory=fill(survey.store, survey.inventory, [trained.encoder]))


def _fit_and_fill(survey: Survey, splits: Sequence[Sides]) -> tuple[Survey, list[tuple[Description, set]]]:
    """For each split, the description of its model, and the labels and sources that its encoder has seen."""
    first = splits[0].train
    blank = Description(
        first.classes,
        {name: files.width for name, files in survey.beside.items()},
        multi_label=first.multi_label,
        time_axis=survey.time_axis,
        fps=survey.fps,
        ignores_unlabelled=survey.ignores_unlabelled,
        files={name: files.stream for name, files in survey.beside.items()},
    )
    if survey.store is None:
        streams = {FEATURE_FILES: survey.channels, **blank.streams}
        description = replace(blank, streams=streams, columns=survey.columns)
        return survey, [(description, set()) for _ in splits]
    labelled = [[clip for clip in sides.train.clips if not clip.is_blank] for sides in splits]
    fits, inventory = fit_and_fill(survey.store, survey.inventory, labelled)
    starts = []
    for fit, sides in zip(fits, splits, strict=True):
        streams = {name: fit.encoder.width(name) for name in fit.encoder.settings.frame_streams}
        description = replace(
            blank, classes=sides.train.classes, streams=streams | blank.streams, encoder=fit.encoder
        )
        starts.append((description, {(video.label, video.group) for video in fit.seen}))
    return replace(survey, inventory=inventory), starts


def _sources_in(train: LabelledSet, survey: Survey, trained: Description) -> set[tuple[int, str]]:
    """The labels and sources of the clips that a model has been trained on already."""
    contents = {digest for digest, _ in trained.trained_on}
    items = survey.inventory.items
    return {(c.label, c.group) for c in survey.only_usable(train).clips if items[c.path].digest in contents}


def _settle_bad_clips(survey: Survey, skip: bool) -> None:
    refuse_bad_clips(survey.inventory, skip)
    if survey.inventory.bad:
        say(f"{list_bad_clips(survey.inventory)}\nThey are left out.")


def _prepared(
    sides: Sides, survey: Survey, timed: Mapping[Path, Timed], description: Description, seen: set
) -> Prepared:
    fitted_on = _fingerprints(sides.train, survey) | _fingerprints(sides.val, survey)
    sources = description.sources.union(_named_sources(sides.train), _named_sources(sides.val))
    description = replace(description, trained_on=description.trained_on | fitted_on, sources=sources)
    # Only the motion stream's reduction learns from labels.
    train = _records(sides.train, survey, timed, description, seen if "motion" in description.streams else ())
    val, test = (
        _records(side, survey, timed, description) if side else [] for side in (sides.val, sides.test)
    )
    items = survey.inventory.items
    digest = digest_values(
        sorted((items[Path(each["filename"])].digest, each["label"], *each.get("span", ())) for each in train)
    )
    return Prepared(description, train, val, test, digest, sorted(survey.inventory.bad))


def _records(
    labelled: LabelledSet,
    survey: Survey,
    timed: Mapping[Path, Timed],
    description: Description,
    seen: Collection[tuple[int, str]] = (),
) -> list[Record]:
    clips = survey.only_usable(labelled).clips
    if all(clip.is_blank for clip in clips):
        raise InputError(f"None of the {labelled.counted()} can be used. Mend any files listed above.")
    paths = dict.fromkeys(clip.path for clip in clips)
    of_file = {path: _where_to_read(path, survey, timed.get(path), description) for path in paths}
    records = [
        clip_record(clip, labelled, unseen=(clip.label, clip.group) not in seen, **of_file[clip.path])
        for clip in clips
    ]
    if labelled.unit is None:
        return records
    unlabelled = IGNORED if survey.ignores_unlabelled else len(labelled.classes)
    return segment_records(replace(labelled, clips=clips), records, list(description.streams), unlabelled)


def _where_to_read(path: Path, survey: Survey, timed: Timed | None, description: Description) -> Record:
    entries = {}
    if survey.store and (encoder := description.encoder):
        video = survey.inventory.items[path]
        entries = {name: str(survey.store.entry(name, video, encoder.motion)) for name in encoder.streams}
    if timed:
        return dict(entries=entries | timed.entries, edges=timed.edges)
    return dict(entries=entries) if entries else dict(channels=survey.channels, time_axis=survey.time_axis)


def _fingerprints(labelled: LabelledSet | None, survey: Survey) -> frozenset[Fingerprint]:
    items = survey.inventory.usable(clip.path for clip in labelled.clips) if labelled else []
    return frozenset(fingerprint(item.path, item.digest) for item in items)


def _require_apart(sides: Sides, survey: Survey, trained: Description | None) -> None:
    used = _fingerprints(sides.train, survey)
    if sides.val:
        _refuse_overlap(used, sides.val, survey, "validation")
    if trained:
        _require_same_classes(sides.train, trained)
        used |= trained.trained_on
    if sides.test:
        _refuse_overlap(used | _fingerprints(sides.val, survey), sides.test, survey, "test")


def _require_same_classes(labelled: LabelledSet, trained: Description) -> None:
    """Refuse a set whose labels mean something else than a trained model's."""
    classes = trained.classes
    if labelled.classes != classes:
        raise InputError(
            f"The checkpoint has {counted(len(classes), 'class', 'classes')} ({some(classes)}), but the data "
            f"has {len(labelled.classes)} ({some(labelled.classes)}). Use its own config."
        )
    if labelled.multi_label != trained.multi_label:
        kinds = ("several labels", "one") if trained.multi_label else ("one label", "several")
        raise InputError(
            f"The checkpoint gives a clip {kinds[0]}, but the data has {kinds[1]}. Train a new model for it."
        )


def _refuse_overlap(used: frozenset[Fingerprint], held: LabelledSet, survey: Survey, side: str) -> None:
    """Stop at held-out clips that were trained on, unless they are a few copies under other names.

    A recording is held out whole, or not at all: a model learns from its unlabelled time too.
    """
    contents = {digest for digest, _ in used}
    items = [survey.inventory.items[clip.path] for clip in survey.only_usable(held).clips]
    copies = [item for item in items if item.digest in contents]
    noun, whole = ("segments' recordings", "recordings") if held.unit else ("clips", "clips")
    shown = ", ".join(list(dict.fromkeys(str(item.path) for item in copies))[:5])
    are_the_same = any(fingerprint(item.path, item.digest) in used for item in copies)
    if are_the_same or (copies and held.unit) or len(copies) > max(1, _COPIES_TOLERATED * len(held.clips)):
        raise InputError(
            f"{len(copies)} of the {len(held.clips)} {side} {noun} are training {whole} too"
            f"{f', or validation {whole}' if side == 'test' else ''}, such as {shown}. Take them off one "
            "list, or test on the split that the model was trained for (data.split, data.fold)."
        )
    if copies:
        say(f"Copies of training clips under other names: {counted(len(copies), side + ' clip')} ({shown})")
