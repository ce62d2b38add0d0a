# Video Swin, tiny: 32 frames, 16 steps.
_base_ = "mmaction::recognition/swin/swin-tiny-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb.py"
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(_delete_=True, type="OrderAwareConvHead", num_classes=400, in_channels=768, interval=8)
)

# Lists are read as `ocp train` reads them.
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type="ListedVideoDataset"))

# The stock validation list is the test list, so it must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
