"""From a config's `data` block to a trained model: a survey, records, the runner and its hooks."""

import mmaction  # noqa: F401 - registers the plugin, before any module of this folder is half imported

from ocp_mmaction.engine.hooks import FitStartHook
from ocp_mmaction.engine.runner import FeatureRunner

__all__ = ["FeatureRunner", "FitStartHook"]
