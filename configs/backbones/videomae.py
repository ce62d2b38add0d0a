# VideoMAE's ViT-B: 16 frames, 8 steps.
_base_ = [
    "mmaction::recognition/videomae/vit-base-p16_videomae-k400-pre_16x4x1_kinetics-400.py",
    "_base_/fine_tuning.py",
]
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(_delete_=True, type="OrderAwareConvHead", num_classes=400, in_channels=768, interval=7)
)

# Train at the pace that the stock config tests at.
_base_.train_dataloader.dataset.pipeline[1].update(frame_interval=4)

# Lists are read as `ocp train` reads them.
train_dataloader = test_dataloader = dict(dataset=dict(type="ListedVideoDataset"))

# There is no validation list, and the test list must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
