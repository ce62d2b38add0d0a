"""From videos to frame features, and the store that keeps them."""

from ocp_mmaction.features.encoder import VideoEncoder
from ocp_mmaction.features.prepare import Preparer
from ocp_mmaction.features.settings import AppearanceSettings, FeatureSettings, MotionSettings

__all__ = ["AppearanceSettings", "FeatureSettings", "MotionSettings", "Preparer", "VideoEncoder"]
