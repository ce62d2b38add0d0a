# TSN on ResNet-50: 8 frames, 8 steps.
_base_ = "mmaction::recognition/tsn/tsn_imagenet-pretrained-r50_8xb32-1x1x8-100e_kinetics400-rgb.py"
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(
        _delete_=True,
        type="OrderAwareConvHead",
        num_classes=400,
        in_channels=2048,
        num_segments=8,
        interval=7,
    )
)

# The stock config tests on 25 frames.
_base_.test_dataloader.dataset.pipeline[1].num_clips = _base_.test_pipeline[1].num_clips = 8

# Lists are read as `ocp train` reads them.
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type="ListedVideoDataset"))

# The stock validation list is the test list, so it must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
