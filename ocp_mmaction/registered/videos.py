"""The dataset of raw videos for stock backbones, which reads its list as `ocp train` does."""

from collections.abc import Sequence
from typing import Any

from mmaction.datasets import RepeatAugDataset, VideoDataset
from mmaction.registry import DATASETS
from mmengine.logging import print_log

from ocp_mmaction.datasets.annotations import LabelledSet, Side, read_set
from ocp_mmaction.datasets.feature_files import is_feature_file
from ocp_mmaction.errors import InputError


@DATASETS.register_module()
class ListedVideoDataset(VideoDataset):
    """mmaction2's `VideoDataset`, for any list or folder of docs/inputs.md.

    A runner fills in `side`, `training_list` and, from the head, `num_classes` and `multi_class`.

    Args:
        ann_file: An annotation list, or a folder with one folder a class.
        side: Which clips to take, if it has several sides.
        label_column: The column of labels, where its header does not tell.
        training_list: The training dataset's `ann_file`, `data_prefix`, `data_root` and `label_column`.
            Its classes hold here too, since this list alone cannot show that it lacks one.
        **kwargs: `VideoDataset`'s other arguments. `metainfo=dict(classes=...)` names the classes.
    """

    def __init__(
        self,
        ann_file: str,
        side: Side | None = None,
        label_column: str | None = None,
        training_list: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.side, self.label_column, self.training_list = side, label_column, training_list
        super().__init__(str(ann_file), **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        """One record a video."""
        found = self._read(self._metainfo.get("classes") or self._training_classes())
        if found.multi_label and not self.multi_class:
            raise InputError(
                f"{self.ann_file} gives clips several labels. Set model.cls_head.multi_class=True."
            )
        if found.unit:
            raise InputError(
                f"{self.ann_file} lists segments of recordings, but a backbone reads whole files. Cut the "
                "clips first (ffmpeg -ss START -to END -i recording.mp4 clip.mp4), or use `ocp train`."
            )
        first = found.clips[0].path
        if first.is_dir() or is_feature_file(first):
            raise InputError(f"{self.ann_file} lists {first}, but a backbone's pipeline reads video files.")
        print_log("\n".join(found.understood), logger="current")
        self._metainfo["classes"] = found.classes
        self.num_classes = len(found.classes)
        return [
            dict(filename=str(clip.path), label=list(clip.labels) if self.multi_class else clip.label)
            for clip in found.clips
        ]

    def _read(self, classes: Sequence[str] | None) -> LabelledSet:
        return read_set(
            self.ann_file,
            side=self.side,
            root=self.data_prefix.get("video") or ".",
            classes=classes,
            num_classes=self.num_classes,
            label_column=self.label_column,
            group_column="none",
            multi_label=self.multi_class,
        )

    def _training_classes(self) -> Sequence[str] | None:
        if self.training_list is None:
            return None
        settings = dict(side="train", num_classes=self.num_classes, multi_class=self.multi_class)
        training = ListedVideoDataset(**self.training_list, **settings, pipeline=[], lazy_init=True)
        try:
            return training._read(None).classes
        except InputError:  # a model can be tested without its training videos
            print_log(f"{training.ann_file} cannot be read, so it settles no classes.", logger="current")
            return None


@DATASETS.register_module()
class ListedRepeatAugDataset(ListedVideoDataset, RepeatAugDataset):
    """The same for `RepeatAugDataset`, which MViT trains on."""
