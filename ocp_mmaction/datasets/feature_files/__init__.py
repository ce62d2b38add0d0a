"""Frame features and keypoints that other tools wrote, as (time, channels)."""

from .finding import find_clips, is_feature_file, without_companions
from .formats import FEATURE_SUFFIXES
from .reading import clock_of, columns_of, describe, read_features
from .width import common_width

__all__ = [
    "FEATURE_SUFFIXES",
    "clock_of",
    "columns_of",
    "common_width",
    "describe",
    "find_clips",
    "is_feature_file",
    "read_features",
    "without_companions",
]
