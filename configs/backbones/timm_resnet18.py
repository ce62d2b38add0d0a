# TSN on an image model from timm. For another, change the name and in_channels.
_base_ = "tsn.py"

model = dict(
    backbone=dict(_delete_=True, type="timm.resnet18.a1_in1k", pretrained=True),
    cls_head=dict(in_channels=512),
)
