# MViT V2, small: 16 frames, 8 steps. It trains with mixup, CutMix and label smoothing.
_base_ = "mmaction::recognition/mvit/mvit-small-p244_32xb16-16x4x1-200e_kinetics400-rgb.py"
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(
        _delete_=True,
        type="OrderAwareConvHead",
        num_classes=400,
        in_channels=768,
        interval=7,
        label_smooth_eps=0.1,
    )
)

# The stock RandAugment step needs pytorchvideo, which mmaction2 does not install.
del _base_.train_dataloader.dataset.pipeline[4]

# Lists are read as `ocp train` reads them.
train_dataloader = dict(dataset=dict(type="ListedRepeatAugDataset"))
val_dataloader = test_dataloader = dict(dataset=dict(type="ListedVideoDataset"))

# The stock validation list is the test list, so it must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
