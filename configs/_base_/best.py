# The most accurate recipe with frozen features. Beyond the paper: DINOv2 with a grid of its patch tokens,
# each channel's mean beside its maxima, and motion only through the global Fisher vector's fitted fusion.
_base_ = ["paper.py"]

data = dict(
    step=4, appearance=dict(model="vit_large_patch14_dinov2.lvd142m", grid=3), motion=dict(reduction=None)
)
model = dict(cls_head=dict(with_mean=True), fusion=dict(type="GlobalFisherFusion", cost=100))
train_cfg = dict(max_epochs=5)
