"""The registered heads, recognizer, data preprocessor and fusion."""

import ocp_mmaction.compat  # noqa: F401
from ocp_mmaction.models.baseline_head import BaselinePoolingHead
from ocp_mmaction.models.fusion import GlobalFisherFusion
from ocp_mmaction.models.order_aware_head import OrderAwareConvHead
from ocp_mmaction.models.preprocessor import FeatureDataPreprocessor
from ocp_mmaction.models.recognizer import FeatureRecognizer

__all__ = [
    "BaselinePoolingHead",
    "FeatureDataPreprocessor",
    "FeatureRecognizer",
    "GlobalFisherFusion",
    "OrderAwareConvHead",
]
