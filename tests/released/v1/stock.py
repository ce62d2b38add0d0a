custom_imports = dict(imports=[
    'ocp_mmaction',
])
default_hooks = dict(checkpoint=dict(interval=2, type='CheckpointHook'))
default_scope = 'mmaction'
model = dict(
    cls_head=dict(in_channels=6, num_classes=2, type='OrderAwareConvHead'),
    type='FeatureRecognizer')
optim_wrapper = dict(optimizer=dict(lr=0.01, momentum=0.9, type='SGD'))
randomness = dict(seed=0)
test_pipeline = [
    dict(type='LoadFeatureSequence'),
    dict(type='PackFeatureInputs'),
]
train_cfg = dict(by_epoch=True, max_epochs=4)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        ann_file='features/train',
        num_classes=2,
        type='FeatureSequenceDataset'),
    sampler=dict(shuffle=True, type='DefaultSampler'))
