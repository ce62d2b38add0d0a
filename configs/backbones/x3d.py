# X3D-M: 16 frames, 16 steps.
_base_ = ["mmaction::recognition/x3d/x3d_m_16x5x1_facebook-kinetics400-rgb.py", "_base_/fine_tuning.py"]
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(_delete_=True, type="OrderAwareConvHead", num_classes=400, in_channels=432, interval=8)
)

# Train at the pace that the stock config tests at.
_base_.train_dataloader.dataset.pipeline[1].update(frame_interval=5, target_fps=30)

# Lists are read as `ocp train` reads them.
train_dataloader = test_dataloader = dict(dataset=dict(type="ListedVideoDataset"))

# There is no validation list, and the test list must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
