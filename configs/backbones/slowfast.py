# SlowFast on ResNet-50: 32 fast steps, and 4 slow ones stretched to 32. A window spans 2 of the slow.
_base_ = "mmaction::recognition/slowfast/slowfast_r50_8xb8-4x16x1-256e_kinetics400-rgb.py"
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(
        _delete_=True,
        type="OrderAwareConvHead",
        num_classes=400,
        in_channels=2304,
        streams=(2048, 256),
        interval=16,
    )
)

# Lists are read as `ocp train` reads them.
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type="ListedVideoDataset"))

# The stock validation list is the test list, so it must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
