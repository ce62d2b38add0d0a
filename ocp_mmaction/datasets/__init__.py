"""Annotation readers, and the registered dataset and transforms."""

import mmaction  # noqa: F401 - registers the plugin, before any module of this folder is half imported

from ocp_mmaction.datasets.dataset import FeatureSequenceDataset
from ocp_mmaction.datasets.extracting import EncodeFisherVectors, ExtractAppearance, ExtractTrajectories
from ocp_mmaction.datasets.loading import LoadFeatureSequence, PackFeatureInputs, ShuffleFrames
from ocp_mmaction.datasets.videos import ListedRepeatAugDataset, ListedVideoDataset

__all__ = [
    "EncodeFisherVectors",
    "ExtractAppearance",
    "ExtractTrajectories",
    "FeatureSequenceDataset",
    "ListedRepeatAugDataset",
    "ListedVideoDataset",
    "LoadFeatureSequence",
    "PackFeatureInputs",
    "ShuffleFrames",
]
