# The most accurate recipe: `fast` with motion at full size, and a second, closer look by its network.
_base_ = ["fast.py"]

data = dict(
    networks=dict(middle=dict(model="microsoft/xclip-base-patch32", crop=True)),
    motion=dict(tracks=dict(short_side=None, patch=32, stride=5), gaussians=256, samples=256_000),
)
model = dict(cls_head=dict(interval=8))
