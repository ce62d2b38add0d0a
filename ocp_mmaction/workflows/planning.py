"""Which clips `ocp train` trains and tests on, and whether they are enough."""

from dataclasses import replace

from ocp_mmaction.datasets.annotations import LabelledSet, Sides
from ocp_mmaction.datasets.splits import hold_out, split_fold
from ocp_mmaction.engine.survey import Survey, clips_of
from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.progress import say
from ocp_mmaction.wording import counted


def plan_tests(listed: Sides, survey: Survey, folds: int | None, seed: int) -> list[Sides]:
    """The splits to test on: the user's own, one with a held-out fifth, or folds of all the clips."""
    if folds:
        everything = survey.only_usable(all_as_training(listed).train)
        require_training_clips(everything)
        if listed.val or listed.test:
            say(f"Under --folds, the {everything.noun}s of all sides are dealt out together.")
        pairs = [split_fold(everything, fold, folds, seed) for fold in range(1, folds + 1)]
        say(f"{folds} folds of {_count(everything)}")
        if lonely := sorted({name for train, _ in pairs for name in _absent(train)}):
            say(f"These classes lie in one fold, so its model has never seen them: {', '.join(lonely)}")
        return [Sides(train, None, test) for train, test in pairs]

    train, val, test = (side and survey.only_usable(side) for side in (listed.train, listed.val, listed.test))
    assert train
    require_training_clips(train)
    if test is None:
        train, test = hold_out(train, survey.inventory.digests, seed)
    if not test.clips:
        raise InputError(f"None of the test {test.noun}s can be used. Mend the files listed above.")
    validating = f", validating on {_count(val)}" if val else ""
    say(f"Training on {_count(train)}{validating}, testing on {_count(test)}")
    if untested := _absent(test):
        say(f"These classes have no test {test.noun}, so their accuracy is unknown: {', '.join(untested)}")
    return [Sides(train, val, test)]


def all_as_training(sides: Sides) -> Sides:
    """The clips of all sides as one training set."""
    return Sides(replace(sides.train, clips=tuple(dict.fromkeys(clips_of(sides)))))


def shared_sources(sides: Sides) -> list[str]:
    """The sources that the user's own split has put both among the test clips and among the others."""
    tested = {clip.group for clip in sides.test.clips} if sides.test else set()
    return sorted(tested & {clip.group for clip in clips_of(replace(sides, test=None))})


def require_training_clips(train: LabelledSet) -> None:
    """Refuse a set with a class that has no clip, or with one class and no background to tell it from."""
    if len(train.classes) < 2 and not train.unit:
        raise InputError(f"There is only one class, {train.classes[0]}. Give clips of at least two.")
    if absent := _absent(train):
        raise InputError(
            f"These classes have no usable training {train.noun}: {', '.join(absent)}. Add some, or remove "
            "the classes."
        )


def _absent(labelled: LabelledSet) -> list[str]:
    present = {label for clip in labelled.clips for label in clip.labels}
    return [name for label, name in enumerate(labelled.classes) if label not in present]


def _count(labelled: LabelledSet) -> str:
    sources = {clip.group for clip in labelled.clips}
    return f"{labelled.counted()} from {counted(len(sources), 'source')}"
