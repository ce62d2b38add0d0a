"""Transforms that read stored features and hand them to the model.

Between transforms, `results["streams"]` maps each stream's name to its array.
"""

import copy
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform
from mmengine.config import Config

from ocp_mmaction.checkpoints.description import FEATURE_FILES, Description
from ocp_mmaction.datasets.feature_files import is_feature_file, read_features
from ocp_mmaction.datasets.feature_files.formats import read_npy
from ocp_mmaction.registered.blocks import is_of_type

# What a caller of `inference_recognizer` may give with a path, in the order of the recognizer's `encode`.
ASKED_WITH = ("boxes", "fps", "files")


def source_of(results: dict[str, Any]) -> str:
    """The clip's path. `inference_recognizer` takes every `.npy` file for audio."""
    return str(results.get("filename") or results["audio_path"])


@TRANSFORMS.register_module()
class LoadFeatureSequence(BaseTransform):
    """Read a clip's entries in the store, or its feature file.

    A raw video is left for the recognizer, as is a file that comes with its `fps` or with further `files`.

    Required keys: `filename`; `entries`, a segment's `steps`, `channels` and `time_axis` if known.
    Added keys: `streams`.

    Args:
        time_axis: 1 for feature files of (channels, time), where no dataset says so.
        channels: The width that they must have, likewise.
        columns: The headers of the channels. A table that has them in another order is refused.
    """

    def __init__(
        self, time_axis: int | None = None, channels: int | None = None, columns: Sequence[str] = ()
    ) -> None:
        self.time_axis, self.channels, self.columns = time_axis, channels, columns

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Add the streams, memory-mapped where they can be."""
        streams = results.setdefault("streams", {})
        if "entries" in results:
            steps = slice(*results.get("steps", [None]))
            streams |= {name: read_npy(Path(path))[steps] for name, path in results["entries"].items()}
        elif is_feature_file(source_of(results)) and not (results.get("fps") or results.get("files")):
            streams["features"] = read_features(
                source_of(results),
                results.get("channels", self.channels),
                results.get("time_axis", self.time_axis),
                self.columns,
            )
        return results


def reading_as_trained(config: Config, trained: Description) -> Config:
    """A copy whose `test_pipeline` reads feature files as the model's training files were read."""
    config = copy.deepcopy(config)
    if not trained.trained_on:  # without a `data` block, a model knows nothing of its files
        return config
    for step in config.get("test_pipeline") or ():
        if is_of_type(step, TRANSFORMS, LoadFeatureSequence):
            step.update(channels=trained.streams.get(FEATURE_FILES, trained.width), columns=trained.columns)
            step.setdefault("time_axis", trained.time_axis)
    return config


@TRANSFORMS.register_module()
class ShuffleFrames(BaseTransform):
    """Put a clip's steps in a random order, the same one every time, to measure what order is worth.

    Required keys: `streams`. Modified keys: `streams`.
    """

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Shuffle all sequences alike."""
        # From the values: clips in different folders may share a name, and must not share an order.
        seed = [zlib.crc32(array.tobytes()) for array in results["streams"].values()]
        results["streams"] = {
            name: array[np.random.default_rng(seed).permutation(len(array))] if array.ndim == 2 else array
            for name, array in results["streams"].items()
        }
        return results


@TRANSFORMS.register_module()
class PackFeatureInputs(BaseTransform):
    """Pack the streams and the label for `FeatureRecognizer`.

    Required keys: `filename`; `streams`, `label`, `boxes`, `fps` and `files` if known.
    """

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        """Return `inputs` and `data_samples`."""
        sample = ActionDataSample(metainfo=dict(filename=source_of(results)))
        sample.set_metainfo(
            {name: results[name] for name in ("numbered_among", *ASKED_WITH) if results.get(name)}
        )
        if isinstance(results.get("label"), list):
            targets = torch.zeros(results["num_classes"])
            targets[results["label"]] = 1
            sample.set_gt_label(targets).set_metainfo(dict(multi_label=True))
        elif "label" in results:
            sample.set_gt_label(results["label"])
        return dict(inputs=dict(results.get("streams", {})), data_samples=sample)
