# The default recipe. Beyond the paper: a video network in 8-bit arithmetic with a grid of its patch tokens,
# each channel's mean beside its maxima, and motion only through the global Fisher vector's fitted fusion.
_base_ = ["paper.py"]

data = dict(
    step=5,
    appearance=dict(model="microsoft/xclip-base-patch32", grid=2),
    # At half size, motion is three to four points worse alone, and no worse beside the network.
    motion=dict(
        tracks=dict(short_side=120, patch=16, stride=3), gaussians=128, samples=64_000, reduction=None
    ),
)
model = dict(cls_head=dict(interval=4, with_mean=True), fusion=dict(type="GlobalFisherFusion", cost=100))
train_cfg = dict(max_epochs=5)
