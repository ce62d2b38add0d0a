# TimeSformer with divided attention: 8 frames, 8 steps.
_base_ = "mmaction::recognition/timesformer/timesformer_divST_8xb8-8x32x1-15e_kinetics400-rgb.py"
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(
    cls_head=dict(_delete_=True, type="OrderAwareConvHead", num_classes=400, in_channels=768, interval=7)
)

# A short video ends on its last frame instead of starting again.
_base_.train_dataloader.dataset.pipeline[1].out_of_bound_opt = "repeat_last"
_base_.val_dataloader.dataset.pipeline[1].out_of_bound_opt = "repeat_last"
_base_.test_dataloader.dataset.pipeline[1].out_of_bound_opt = "repeat_last"
_base_.test_pipeline[1].out_of_bound_opt = "repeat_last"

# The stock validation list is the test list, so it must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
