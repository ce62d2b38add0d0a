# The most accurate recipe with frozen features.
_base_ = ["paper.py"]

data = dict(appearance=dict(model="vit_base_patch14_dinov2.lvd142m"), streams=["appearance"])
model = dict(fusion=dict(type="GlobalFisherFusion"))
train_cfg = dict(max_epochs=5)
