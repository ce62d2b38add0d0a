"""From videos to frame features, and the store that keeps them."""

from ocp_mmaction.features.encoder import VideoEncoder
from ocp_mmaction.features.settings import AppearanceSettings, FeatureSettings, MotionSettings
from ocp_mmaction.features.store import Store

__all__ = ["AppearanceSettings", "FeatureSettings", "MotionSettings", "Store", "VideoEncoder"]
