"""Holding out part of a labelled set."""

import warnings
from dataclasses import replace

from sklearn.model_selection import StratifiedGroupKFold

from ocp_mmaction.datasets.annotations import LabelledSet
from ocp_mmaction.errors import InputError


def split_fold(labelled: LabelledSet, fold: int, folds: int) -> tuple[LabelledSet, LabelledSet]:
    """The rest and one stratified fold, counted from 1. Clips of one source stay on one side."""
    clips = labelled.clips
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
    try:
        with warnings.catch_warnings(action="ignore"):  # of classes too small to reach every fold
            sides = list(
                splitter.split(clips, [clip.label for clip in clips], [clip.group for clip in clips])
            )
    except ValueError as error:
        raise InputError(f"{len(clips)} clips are too few for {folds} folds. Use fewer folds.") from error
    rest, held = (replace(labelled, clips=tuple(clips[row] for row in rows)) for rows in sides[fold - 1])
    return rest, held
