"""From a `data` block to dataset records: preparing what is missing, and checking what must hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ocp_mmaction.datasets.annotations import Clip, LabelledSet
from ocp_mmaction.datasets.dataset import clip_record
from ocp_mmaction.datasets.feature_files import is_feature_file
from ocp_mmaction.engine.data_block import DataBlock, require_same_classes
from ocp_mmaction.engine.screening import ClipPreparer
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import Preparer
from ocp_mmaction.features.store import digest_values
from ocp_mmaction.models.description import Description, fingerprints
from ocp_mmaction.parallel.progress import say

_COPIES_TOLERATED = 0.05  # of a test set. The official lists hold a few files on both sides, under two names.


@dataclass(frozen=True)
class Prepared:
    """One side of a split, ready for a loader.

    Attributes:
        description: The model's.
        records: One for each usable clip.
        digest: Of those clips' bytes and labels, in any order.
        skipped: How many clips were left out as bad.
    """

    description: Description
    records: list[dict[str, Any]]
    digest: str
    skipped: int


def prepare_training(
    block: DataBlock,
    splits: Sequence[int] = (),
    trained: Description | None = None,
    preparer: ClipPreparer | None = None,
) -> list[Prepared]:
    """Prepare the training and test clips of some splits, decoding each video once for all of them.

    Args:
        block: The config's `data`.
        splits: By default, the block's own.
        trained: The description of a model to go on from. Its encoder is kept.
        preparer: One for this store and these features, which has seen the clips already.

    Returns:
        The training side of each split.
    """
    sets = [replace(block, split=split).read_sets() for split in splits or [block.split]]
    clips = [clip for pair in sets for side in pair if side for clip in side.clips]
    preparer = preparer or _preparer(block, trained)
    preparer.identify(clip.path for clip in clips)
    for train, test in sets:
        if trained:
            require_same_classes(train, trained.classes)
        if test:
            prints = fingerprints(_usable(train, preparer), preparer.digests)
            _refuse_overlap(prints | trained.trained_on if trained else prints, test, preparer)
    fits: list[tuple[Description, list[Clip]]]
    if trained:
        fits = [(trained, [])]
    elif is_feature_file(clips[0].path):
        preparer.screen(clip.path for clip in clips)
        fits = [(Description(train.classes, {"features": preparer.width or 0}), []) for train, _ in sets]
    else:
        preparer.forecast((clip.path for clip in clips), [train.clips for train, _ in sets])
        fits = [_fit_encoder(train, preparer) for train, _ in sets]
    _complete(block, clips, [description for description, _ in fits], preparer)

    prepared = []
    for (train, _), (description, seen) in zip(sets, fits, strict=True):
        prints = description.trained_on | fingerprints(_usable(train, preparer), preparer.digests)
        prepared.append(_records(train, replace(description, trained_on=prints), preparer, seen))
    return prepared


def prepare_testing(block: DataBlock, trained: Description, preparer: ClipPreparer | None = None) -> Prepared:
    """Prepare the test clips with a trained model's own encoder. Nothing is fitted."""
    test = block.read_test_set(trained.classes)
    preparer = preparer or _preparer(block, trained)
    _refuse_overlap(trained.trained_on, test, preparer)
    _complete(block, test.clips, [trained], preparer)
    return _records(test, trained, preparer)


def _preparer(block: DataBlock, trained: Description | None) -> ClipPreparer:
    if trained and trained.encoder:
        return ClipPreparer(Path(block.store), trained.encoder.settings, trained.encoder.appearance)
    preparer = ClipPreparer(Path(block.store), block.features)
    preparer.width = trained.streams["features"] if trained else None
    return preparer


def _usable(labelled: LabelledSet, preparer: Preparer) -> list[Path]:
    return preparer.identify(clip.path for clip in labelled.clips)


def _fit_encoder(train: LabelledSet, preparer: Preparer) -> tuple[Description, list]:
    """The description of a model for these videos, and those whose labels went into the head's features."""
    encoder, seen = preparer.fit(train.clips)
    widths = {name: encoder.width(name) for name in encoder.settings.frame_streams}
    return Description(train.classes, widths, encoder), seen if "motion" in widths else []


def _complete(
    block: DataBlock, clips: Sequence[Clip], models: Sequence[Description], preparer: ClipPreparer
) -> None:
    """Prepare or check every clip, then list all the bad ones."""
    paths = preparer.identify(clip.path for clip in clips)
    encoders = [model.encoder for model in models if model.encoder]
    for path in paths:
        if is_feature_file(path) == bool(encoders):
            kinds = ("videos", "a feature file") if encoders else ("feature files", "a video")
            raise InputError("The model is for {}, but {path} is {}. Use one kind.".format(*kinds, path=path))
    if encoders:
        preparer.prepare(paths, encoders)
    else:
        preparer.screen(paths)
    preparer.report_bad([clip.path for clip in clips], block.skip_bad)


def _refuse_overlap(training: frozenset[tuple[str, str]], test: LabelledSet, preparer: Preparer) -> None:
    """Stop at test clips that were trained on, unless they are a few copies under other names."""
    contents = {digest for digest, _ in training}
    copies = [path for path in _usable(test, preparer) if preparer.digests[path] in contents]
    shown = ", ".join(map(str, copies[:5]))
    if fingerprints(copies, preparer.digests) & training or len(copies) > max(
        1, _COPIES_TOLERATED * len(test.clips)
    ):
        raise InputError(
            f"{len(copies)} of the {len(test.clips)} test clips are training clips too, such as {shown}. "
            "Test on the split that the model was trained for (data.split), or take them off one list."
        )
    if copies:
        say(f"{len(copies)} test clips are copies of training clips under other names: {shown}")


def _records(
    labelled: LabelledSet, description: Description, preparer: Preparer, seen: Sequence[Clip] = ()
) -> Prepared:
    clips = [clip for clip in labelled.clips if clip.path not in preparer.bad]
    if not clips:
        raise InputError(f"None of the {len(labelled.clips)} clips can be used. Mend the files listed above.")
    # Copies of a file are one source, whatever they are called.
    group_of: dict[str, str] = {}
    clips = [replace(c, group=group_of.setdefault(preparer.digests[c.path], c.group)) for c in clips]
    seen_sources = {(clip.label, group_of.get(preparer.digests[clip.path])) for clip in seen}
    records = []
    for clip in clips:
        record = clip_record(clip, unseen=(clip.label, clip.group) not in seen_sources)
        if description.encoder:
            record["entries"] = {
                name: str(path) for name, path in preparer.entries(clip.path, description.encoder).items()
            }
        else:
            record["channels"] = description.streams["features"]
        records.append(record)
    digest = digest_values(sorted((preparer.digests[clip.path], clip.label) for clip in clips))
    return Prepared(description, records, digest, len(labelled.clips) - len(clips))
