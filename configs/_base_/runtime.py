# What every experiment on stored features shares.
custom_imports = dict(imports=["ocp_mmaction"])
default_scope = "mmaction"
runner_type = "FeatureRunner"

# The runner fills the datasets from the `data` block. Workers would only add a copy to memory maps.
train_dataloader = dict(
    batch_size=32,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="FeatureSequenceDataset"),
)
test_dataloader = dict(
    batch_size=16,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="FeatureSequenceDataset", test_mode=True),
)
# For `inference_recognizer`.
test_pipeline = [dict(type="LoadFeatureSequence"), dict(type="PackFeatureInputs")]
test_evaluator = dict(type="AccMetric")
test_cfg = dict(type="TestLoop")
# No validation loop: the benchmarks have no validation list, and test videos must not choose the epoch.

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=100, ignore_last=False),
    checkpoint=dict(type="CheckpointHook", interval=5, max_keep_ckpts=2),
)
custom_hooks = [dict(type="FitStartHook")]
