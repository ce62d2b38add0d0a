# I3D on ResNet-50: 32 frames, 4 steps.
_base_ = "mmaction::recognition/i3d/i3d_imagenet-pretrained-r50_8xb8-32x2x1-100e_kinetics400-rgb.py"
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(_delete_=True, type="OrderAwareConvHead", num_classes=400, in_channels=2048, interval=3)
)

# Lists are read as `ocp train` reads them.
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type="ListedVideoDataset"))

# The stock validation list is the test list, so it must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
