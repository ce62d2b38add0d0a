"""The classes that a config can name: datasets, transforms, and the models as mmaction2 wants them."""

import mmaction  # noqa: F401 - registers the plugin, before any module of this folder is half imported

from ocp_mmaction.registered.dataset import FeatureSequenceDataset
from ocp_mmaction.registered.extracting import EncodeFisherVectors, ExtractAppearance, ExtractTrajectories
from ocp_mmaction.registered.heads import BaselinePoolingHead, OrderAwareConvHead
from ocp_mmaction.registered.loading import LoadFeatureSequence, PackFeatureInputs, ShuffleFrames
from ocp_mmaction.registered.recognizer import FeatureRecognizer
from ocp_mmaction.registered.videos import ListedRepeatAugDataset, ListedVideoDataset

__all__ = [
    "BaselinePoolingHead",
    "EncodeFisherVectors",
    "ExtractAppearance",
    "ExtractTrajectories",
    "FeatureRecognizer",
    "FeatureSequenceDataset",
    "ListedRepeatAugDataset",
    "ListedVideoDataset",
    "LoadFeatureSequence",
    "OrderAwareConvHead",
    "PackFeatureInputs",
    "ShuffleFrames",
]
