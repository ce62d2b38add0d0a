# The most accurate recipe that still prepares 100 frames a second on two cores.
_base_ = ["best.py"]

data = dict(step=4, appearance=dict(model="vit_small_patch14_dinov2.lvd142m"))
model = dict(cls_head=dict(interval=4))
