auto_scale_lr = dict(base_batch_size=32, enable=False)
custom_hooks = [
    dict(type='FitStartHook'),
]
custom_imports = dict(imports=[
    'ocp_mmaction',
])
data = dict(store='store', test='features/test', train='features/train')
default_hooks = dict(
    checkpoint=dict(interval=5, max_keep_ckpts=2, type='CheckpointHook'),
    logger=dict(ignore_last=False, interval=100, type='LoggerHook'))
default_scope = 'mmaction'
model = dict(
    cls_head=dict(
        pooling='pyramid',
        pooling_options=dict(pyramid=(
            1,
            3,
        ), reduce='max'),
        type='BaselinePoolingHead'),
    type='FeatureRecognizer')
optim_wrapper = dict(
    optimizer=dict(
        fused=True, lr=0.01, momentum=0.9, type='SGD', weight_decay=0.0005),
    paramwise_cfg=dict(
        custom_keys=dict(filters=dict(decay_mult=0.0, lr_mult=100.0))))
param_scheduler = dict(type='CosineAnnealingLR')
runner_type = 'FeatureRunner'
test_cfg = dict(type='TestLoop')
test_dataloader = dict(
    batch_size=16,
    dataset=dict(test_mode=True, type='FeatureSequenceDataset'),
    num_workers=0,
    sampler=dict(shuffle=False, type='DefaultSampler'))
test_evaluator = dict(type='AccMetric')
test_pipeline = [
    dict(type='LoadFeatureSequence'),
    dict(type='PackFeatureInputs'),
]
train_cfg = dict(max_epochs=10, type='EpochBasedTrainLoop')
train_dataloader = dict(
    batch_size=32,
    dataset=dict(type='FeatureSequenceDataset'),
    num_workers=0,
    sampler=dict(shuffle=True, type='DefaultSampler'))
