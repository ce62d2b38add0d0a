# The paper's model: VGG16 fc7 and reduced motion, with filters and softmax layer trained together by SGD.
_base_ = ["runtime.py"]

data = dict(
    store="work_dirs/features",
    video=dict(short_side=240, max_fps=30),
    step=2,
    appearance=dict(model="vgg16.tv_in1k", weights=None, size=224),
    # Beyond the paper, whose motion is tracks.length=15, position=False and mirror=False. The benchmarks'
    # configs turn `mirror` on, since none of their classes depends on left and right.
    motion=dict(tracks=dict(length=9), position=True, mirror=False, gaussians=256, channels=4096),
)

model = dict(
    type="FeatureRecognizer",
    cls_head=dict(
        type="OrderAwareConvHead",
        num_filters=4,
        interval=8,
        stride=1,
        pyramid=(1, 2),
        pad_ends=True,
        filter_rate=1.0,  # beside a fitted classifier, the filters need not be slowed
        # Beyond the paper: dilated filters and small networks, for a head that reads no motion stream.
        learning=dict(),
    ),
)

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=10)
optim_wrapper = dict(
    optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=5e-4, fused=True),
    # The normalisation is fixed by then, so shrinking the filters would only shift the classifier's input.
    paramwise_cfg=dict(custom_keys={"filters": dict(decay_mult=0.0)}),
)
param_scheduler = dict(type="CosineAnnealingLR")
auto_scale_lr = dict(enable=False, base_batch_size=32)
