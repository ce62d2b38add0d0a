"""The dataset of feature sequences. It only reads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mmaction.registry import DATASETS
from mmengine.dataset import BaseDataset

from ocp_mmaction.datasets.annotations import Clip, LabelledSet, Side, read_set
from ocp_mmaction.datasets.feature_files import common_width, is_feature_file, read_features
from ocp_mmaction.errors import InputError
from ocp_mmaction.registered.loading import LoadFeatureSequence, PackFeatureInputs

# Built already: outside a runner, mmengine would look their names up in its own registry.
_LOAD_AND_PACK = (LoadFeatureSequence(), PackFeatureInputs())


def clip_record(clip: Clip, labelled: LabelledSet, **more: Any) -> dict[str, Any]:
    """What a pipeline starts from. In a multi-label set, `label` lists its classes, of `num_classes`."""
    record = dict(filename=str(clip.path), label=clip.label, group=clip.group, **more)
    if labelled.multi_label:
        record.update(label=list(clip.labels), num_classes=len(labelled.classes))
    return record


@DATASETS.register_module()
class FeatureSequenceDataset(BaseDataset):
    """Clips as `(time, channels)` feature files, or as videos for a pipeline that extracts features.

    Every feature file is checked when the dataset is built, so a bad one stops a run before it trains.

    Args:
        ann_file: An annotation list, or a folder with one folder a class.
        pipeline: The transforms. By default they load and pack the features.
        data_prefix: The folder that the list's paths start from, as a path or under any one key.
            By default, the list's own folder.
        num_classes: The number of classes, which settles how the list numbers them.
        time_axis: 1 for feature files of (channels, time), or 0 to confirm (time, channels).
        side: Which clips to take, if the list has several sides. A runner fills in its loader's.
        label_column: The column of labels, where its header does not tell.
        records: Ready records, in place of `ann_file`. `FeatureRunner` passes the store's entries this way.
        **kwargs: `BaseDataset`'s other arguments. `metainfo=dict(classes=...)` names the classes.
    """

    def __init__(
        self,
        ann_file: str = "",
        pipeline: Sequence[dict | Callable] = _LOAD_AND_PACK,
        data_prefix: str | dict[str, str] | None = None,
        num_classes: int | None = None,
        records: Sequence[dict[str, Any]] | None = None,
        time_axis: int | None = None,
        side: Side | None = None,
        label_column: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.num_classes, self._records, self.time_axis = num_classes, records, time_axis
        self.side, self.label_column = side, label_column
        prefix = data_prefix if isinstance(data_prefix, dict) else {"features": str(data_prefix or "")}
        super().__init__(str(ann_file), pipeline=list(pipeline), data_prefix=prefix, **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        """One record a clip."""
        if self._records is not None:
            return [dict(record) for record in self._records]
        if not self.ann_file:
            raise InputError("FeatureSequenceDataset needs an ann_file, or a `data` block and FeatureRunner.")
        root = next(filter(None, self.data_prefix.values()), None)
        classes = self._metainfo.get("classes")
        read = partial(read_set, self.ann_file, side=self.side, root=root, label_column=self.label_column)
        found = read(classes=classes, num_classes=self.num_classes)
        if found.unit:
            raise InputError(
                f"{self.ann_file} lists segments of recordings. Give it as data.train or data.test."
            )
        self._metainfo["classes"] = found.classes
        files = [clip.path for clip in found.clips if is_feature_file(clip.path)]
        channels = common_width(files, self.time_axis) if files else None
        for path in files:
            read_features(path, channels, self.time_axis)
        # A set that lacks a class can come out shifted. Unless that is ruled out, the model checks the count.
        settled = classes or self.num_classes or _allows_more_classes(found, read)
        among = None if settled else len(found.classes)
        known = dict(channels=channels, time_axis=self.time_axis, numbered_among=among)
        return [clip_record(clip, found, **known) for clip in found.clips]


def _allows_more_classes(found: LabelledSet, read: Callable[..., LabelledSet]) -> bool:
    """Whether the labels would be the same among more classes, as when a list counts from 0."""
    try:
        return read(num_classes=len(found.classes) + 1).clips == found.clips
    except InputError:
        return False
