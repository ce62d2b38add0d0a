"""`keep_frame_order`, under the name that the manual gives for it."""

from ocp_mmaction.backbones.frame_order import keep_frame_order

__all__ = ["keep_frame_order"]
