auto_scale_lr = dict(base_batch_size=32, enable=False)
custom_hooks = [
    dict(type='FitStartHook'),
]
custom_imports = dict(imports=[
    'ocp_mmaction',
])
data = dict(
    appearance=dict(
        grid=2, model='test_resnet.r160_in1k', size=64, weights='weights.pth'),
    motion=dict(
        channels=16,
        gaussians=2,
        mirror=True,
        position=True,
        reduction=None,
        samples=500,
        tracks=dict(length=9)),
    step=4,
    store='store',
    test='videos/test',
    train='videos/train',
    video=dict(max_fps=30, short_side=48))
default_hooks = dict(
    checkpoint=dict(interval=5, max_keep_ckpts=2, type='CheckpointHook'),
    logger=dict(ignore_last=False, interval=100, type='LoggerHook'))
default_scope = 'mmaction'
model = dict(
    cls_head=dict(
        interval=4,
        num_filters=4,
        pad_ends=True,
        pyramid=(
            1,
            2,
        ),
        stride=1,
        type='OrderAwareConvHead',
        with_mean=True),
    fusion=dict(cost=100, type='GlobalFisherFusion'),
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
train_cfg = dict(max_epochs=5, type='EpochBasedTrainLoop')
train_dataloader = dict(
    batch_size=32,
    dataset=dict(type='FeatureSequenceDataset'),
    num_workers=0,
    sampler=dict(shuffle=True, type='DefaultSampler'))
