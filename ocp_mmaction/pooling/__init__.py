"""Order-aware convolutional pooling: a filter bank per channel, ReLU, and a temporal pyramid of maxima."""

from ocp_mmaction.pooling.functional import locate_maxima, order_aware_pool
from ocp_mmaction.pooling.module import OrderAwarePooling

__all__ = ["OrderAwarePooling", "locate_maxima", "order_aware_pool"]
