# The paper's model at a small size, on the videos that `ocp demo` draws.
_base_ = ["_base_/paper.py"]

data = dict(
    train="work_dirs/demo/videos/train",
    test="work_dirs/demo/videos/test",
    store="work_dirs/demo/features",
    appearance=dict(model="mobilenetv3_large_100.ra_in1k", size=128),
    motion=dict(gaussians=32, samples=30_000, channels=512),
)
