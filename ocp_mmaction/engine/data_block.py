"""A config's `data` block: where the clips are, which split to use, and how features are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from ocp_mmaction.datasets.annotations import LabelledSet, read_set, read_sides, read_split
from ocp_mmaction.datasets.splits import split_fold
from ocp_mmaction.errors import InputError, checked_count
from ocp_mmaction.features import FeatureSettings
from ocp_mmaction.features.settings import build_settings


@dataclass(frozen=True)
class DataBlock:
    """The `data` block. The fields of `FeatureSettings` stand in it beside these.

    Attributes:
        layout: "ucf101" or "hmdb51" for official splits in `root`, or None for `train` and `test`.
        root: The folder of `videos` and `annotations`; without a layout, where the lists' paths start.
        split: Which official split.
        train: Your own training clips: a list, or a folder with one folder a class.
        test: Your own test clips.
        fold: For cross-validation, which fold of the training clips stands in for the test set, from 1.
        folds: The number of folds.
        group_pattern: A regular expression that picks the source video out of a clip's name.
        store: The feature store's folder. Any number of sets and jobs can share one.
        skip_bad: Leave out clips that cannot be read, instead of stopping. The metrics count them.
    """

    layout: Literal["ucf101", "hmdb51"] | None = None
    root: str | None = None
    split: int = 1
    train: str | None = None
    test: str | None = None
    fold: int | None = None
    folds: int = 5
    group_pattern: str | None = None
    store: str = "work_dirs/features"
    skip_bad: bool = False
    features: FeatureSettings = field(default_factory=FeatureSettings)

    def __post_init__(self) -> None:
        if self.layout is not None and (self.root is None or self.train or self.test):
            raise InputError(
                "data.layout takes its lists from data.root. For your own, set data.layout=None."
            )
        if self.layout is None and self.split != 1:
            raise InputError(
                "data.split needs data.layout. For your own splits, set data.train and data.test."
            )
        checked_count("data.folds", self.folds, least=2)
        if self.fold not in (None, *range(1, self.folds + 1)):
            raise InputError(f"data.fold is {self.fold!r}. Choose from 1 to {self.folds}, or None.")
        if not self.features.frame_streams:
            raise InputError(
                "Frames have no features. Set data.appearance, or data.motion.reduction=signatures."
            )

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Check a config's block."""
        own = {item.name for item in fields(cls)} - {"features"}
        extraction = {item.name for item in fields(FeatureSettings)}
        if unknown := set(values) - own - extraction:
            raise InputError(
                f"data.{min(unknown)} is not a setting. Choose from: {', '.join(sorted(own | extraction))}."
            )
        features = FeatureSettings.from_dict({name: values[name] for name in extraction & set(values)})
        return build_settings(
            cls, {name: values[name] for name in own & set(values)} | {"features": features}, "data"
        )

    def read_sets(self) -> tuple[LabelledSet, LabelledSet | None]:
        """The training set, and the test set if there is one."""
        train, test = self._read_listed()
        return (train, test) if self.fold is None else split_fold(train, self.fold, self.folds)

    def _read_listed(self) -> tuple[LabelledSet, LabelledSet | None]:
        if self.layout is not None:
            root = Path(str(self.root))
            return read_split(self.layout, root / "videos", root / "annotations", self.split)
        if self.train is None:
            raise InputError(
                "The config names no training clips. Set data.train, or data.layout and data.root."
            )
        sides = read_sides(self.train, self.test, root=self.root, group_pattern=self.group_pattern)
        return sides.train, sides.test

    def read_test_set(self, classes: Sequence[str]) -> LabelledSet:
        """The test set of a model with these classes. Your own training clips need not be there."""
        if self.layout is not None or self.fold is not None:
            test = self.read_sets()[1]
        else:
            test = read_set(self.test, side="test", root=self.root, classes=classes) if self.test else None
        if test is None:
            raise InputError("The config names no test clips. Set data.test.")
        require_same_classes(test, classes)
        return test


def require_same_classes(labelled: LabelledSet, classes: Sequence[str]) -> None:
    """Refuse a set whose labels mean something else than a trained model's."""
    if labelled.classes != tuple(classes):
        raise InputError(
            f"The checkpoint has {len(classes)} classes ({', '.join(classes[:3])}, ...), but the data has "
            f"{len(labelled.classes)} ({', '.join(labelled.classes[:3])}, ...). "
            "Use the config that it was trained with."
        )
