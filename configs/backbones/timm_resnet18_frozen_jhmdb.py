# Only the head is trained, on lists of J-HMDB's first split, which docs/inputs.md shows how to write.
# benchmarks/frozen_backbone.py runs all three splits from the official files.
_base_ = "timm_resnet18.py"

model = dict(type="FrozenRecognizer2D", cls_head=dict(num_classes=21))

# Whole frames from the middle of each segment, in training too.
test_pipeline = [
    dict(type="DecordInit"),
    dict(_base_.train_dataloader.dataset.pipeline[1], test_mode=True),
    dict(type="DecordDecode"),
    dict(type="Resize", scale=(224, 224), keep_ratio=False),
    dict(type="FormatShape", input_format="NCHW"),
    dict(type="PackActionInputs"),
]
videos = dict(data_prefix=dict(video="data/jhmdb/videos"), pipeline=test_pipeline)
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(ann_file="data/jhmdb/train1.txt", **videos),
)
test_dataloader = dict(
    num_workers=0, persistent_workers=False, dataset=dict(ann_file="data/jhmdb/test1.txt", **videos)
)
val_dataloader = val_cfg = val_evaluator = None

train_cfg = dict(max_epochs=4)
optim_wrapper = dict(optimizer=dict(lr=0.01))
param_scheduler = [dict(type="CosineAnnealingLR", T_max=4, convert_to_iter_based=True)]
randomness = dict(seed=0)
