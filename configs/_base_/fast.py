# `best` with a smaller network, to prepare over 100 frames a second on two cores.
_base_ = ["best.py"]

data = dict(appearance=dict(model="vit_small_patch14_dinov2.lvd142m", grid=2))
model = dict(cls_head=dict(interval=4))
