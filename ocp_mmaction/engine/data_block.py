"""A config's `data` block: where the clips are, which split to use, and how features are made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from typing_extensions import Self

from ocp_mmaction.checkpoints.description import Description
from ocp_mmaction.datasets.annotations import LabelledSet, Sides, read_set, read_sides, read_split
from ocp_mmaction.datasets.beside import FileSettings, file_settings
from ocp_mmaction.errors import InputError, checked_count, checked_rate, checked_switch
from ocp_mmaction.features import FeatureSettings
from ocp_mmaction.features.settings import build_settings

_OWN_STREAMS = ("appearance", "motion", "global", "features", "times", "edges")


@dataclass(frozen=True)
class DataBlock:
    """The `data` block. The fields of `FeatureSettings` stand in it beside these.

    Attributes:
        layout: "ucf101" or "hmdb51" for official splits in `root`, or None for `train` and `test`.
        root: The folder of `videos` and `annotations`; without a layout, where the lists' paths start.
        split: Which official split.
        train: Your own training clips: a list, or a folder with one folder a class. It may hold all sides.
        val: Your own validation clips, which make the choices that held-out training sources otherwise make.
        test: Your own test clips.
        fold: For cross-validation, which fold of the training clips stands in for the test set, from 1.
        folds: The number of folds.
        group_pattern: A regular expression that picks the source video out of a clip's name.
        label_column: Which column of a list holds the labels, if its header does not show that.
        group_column: Likewise for the sources.
        time_axis: 1 for feature files of (channels, time), or 0 to confirm (time, channels).
        fps: The rate of feature files and folders of frames, which carry no times. Folders default to 30.
        working_fps: The rate that videos of quite another are brought to. "auto" is the training videos'
            median, and None reads each video at its own.
        label_fps: The rate at which the frame numbers of a list of segments count, if not the files' own.
        unlabelled: Whether the time outside all segments is a "background" class, or to "ignore". By
            default it is background, unless a trained model ignored it.
        files: Further streams from your own feature files, one beside each clip, by name.
        store: The feature store's folder. Any number of sets and jobs can share one.
        skip_bad: Leave out clips that cannot be read, instead of stopping. The metrics count them.
    """

    layout: Literal["ucf101", "hmdb51"] | None = None
    root: str | None = None
    split: int = 1
    train: str | None = None
    val: str | None = None
    test: str | None = None
    fold: int | None = None
    folds: int = 5
    group_pattern: str | None = None
    label_column: str | int | None = None
    group_column: str | int | None = None
    time_axis: int | None = None
    fps: float | None = None
    working_fps: float | Literal["auto"] | None = "auto"
    label_fps: float | None = None
    unlabelled: Literal["background", "ignore"] | None = None
    files: Mapping[str, FileSettings] = field(default_factory=dict)
    store: str = "work_dirs/features"
    skip_bad: bool = False
    features: FeatureSettings = field(default_factory=FeatureSettings)

    def __post_init__(self) -> None:
        if self.layout is not None and (self.root is None or self.train or self.val or self.test):
            raise InputError(
                "data.layout takes its lists from data.root. For your own, set data.layout=None."
            )
        if self.layout is None and self.split != 1:
            raise InputError(
                "data.split needs data.layout. For your own splits, set data.train and data.test."
            )
        for name, rate in dict(fps=self.fps, label_fps=self.label_fps, working_fps=self._stated_rate).items():
            if rate is not None:
                checked_rate(f"data.{name}", rate)
        if self.unlabelled not in ("background", "ignore", None):
            raise InputError(f"data.unlabelled is {self.unlabelled!r}. Choose 'background' or 'ignore'.")
        for name in self.files:
            if not str(name).isidentifier() or name in (*_OWN_STREAMS, *self.features.frame_streams):
                raise InputError(f"{name!r} cannot name a stream of data.files. Choose another word.")
        checked_switch("data.skip_bad", self.skip_bad)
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
        for name, setting in dict(folder_fps="fps", working_fps="working_fps").items():
            if name in values.get("video", {}):
                raise InputError(f"data.video.{name} follows from data.{setting}. Set that.")
        places = file_settings(values.get("files"), "data.files")
        stated = {name: values[name] for name in own & set(values)}
        block = build_settings(cls, stated | dict(features=features, files=places), "data")
        return replace(
            block, features=features.with_rates(folder_fps=block.fps, working_fps=block._stated_rate)
        )

    @classmethod
    def of_config(cls, config: Mapping[str, Any]) -> Self:
        """A config's block. Motion that neither the head nor a fusion reads is not tracked."""
        block = cls.from_dict(config["data"])
        if "motion" in block.features.frame_streams or config.get("model", {}).get("fusion"):
            return block
        return replace(block, features=replace(block.features, motion=None))

    def read_sides(self, trained: Description | None = None) -> Sides:
        """The clips as they are listed. `fold` is left for later, when their sources are known."""
        if self.layout is not None:
            root = Path(str(self.root))
            train, test = read_split(self.layout, root / "videos", root / "annotations", self.split)
            return Sides(train, None, test)
        if self.train is None:
            raise InputError(
                "The config names no training clips. Set data.train, or data.layout and data.root."
            )
        return read_sides(self.train, self.test, self.val, **self._reading(trained))

    def read_test_set(self, trained: Description) -> LabelledSet:
        """Your own test list, for a trained model. The training clips need not be there."""
        assert self.test
        known: dict[str, Any] = dict(classes=trained.classes, multi_label=trained.multi_label)
        return read_set(self.test, side="test", **known, **self._reading(trained))

    def refuse_unused_settings(self, are_features: bool) -> None:
        """Refuse what has been given for the other kind of clip."""
        if are_features and self.features.boxes:
            raise InputError(f"Feature files need no boxes around people. Leave out {self.features.boxes}.")
        if not are_features and self.time_axis is not None:
            raise InputError(
                "The clips are videos, so --time-axis (data.time_axis) does not apply. Drop it. For your own "
                "files beside them, set data.files.NAME.time_axis."
            )

    @property
    def _stated_rate(self) -> float | None:
        return None if self.working_fps == "auto" else self.working_fps

    def _reading(self, trained: Description | None) -> dict[str, Any]:
        names = ("root", "group_pattern", "label_column", "group_column", "label_fps")
        fps = self.fps or (trained.fps if trained else None)
        return {name: getattr(self, name) for name in names} | dict(fps=fps)
