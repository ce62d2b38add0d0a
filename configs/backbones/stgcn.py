# ST-GCN on NTU RGB+D 60's 2-D joints: 100 frames, 25 steps. For STGCN++ or 2s-AGCN, change the base.
_base_ = "mmaction::skeleton/stgcn/stgcn_8xb16-joint-u100-80e_ntu60-xsub-keypoint-2d.py"
custom_imports = dict(imports=["ocp_mmaction"])

model = dict(cls_head=dict(_delete_=True, type="OrderAwareConvHead", num_classes=60, in_channels=256))

# The stock validation split is the test split, so it must not choose the epoch.
default_hooks = dict(checkpoint=dict(save_best=None))
