"""The runner that prepares features, and the hook that fits the classifier's start."""

from ocp_mmaction.engine.runner import FeatureRunner
from ocp_mmaction.engine.start_hook import FitStartHook

__all__ = ["FeatureRunner", "FitStartHook"]
