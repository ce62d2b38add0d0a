"""How `v1/` was made: run in an empty folder, with commit d9e31c0 installed. Those files never change."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmaction.registry import MODELS, RUNNERS
from mmengine.config import Config
from mmengine.runner import Runner
from network import NETWORK, save_weights

from ocp_mmaction.video import write_video
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.demo_videos import draw_frames
from ocp_mmaction.workflows.training import train_model

rng, scores = np.random.default_rng(0), {}
for (side, count), order in product(dict(train=3, test=1).items(), [("slide", "spin"), ("spin", "slide")]):
    for number in range(count):
        frames = list(draw_frames(order, rng))[14:-14]
        write_video(Path("videos", side, "-".join(order), f"{side}{number}.mp4"), frames, fps=25)
for (side, count), label in product(dict(train=6, test=2).items(), range(2)):
    for number in range(count):
        ramp = np.linspace(0, 1, rng.integers(6, 20))[:: 1 - 2 * label, None]
        Path("features", side, str(label)).mkdir(parents=True, exist_ok=True)
        values = 3 + ramp + rng.normal(size=6) + rng.normal(0, 0.3, (len(ramp), 6))
        np.save(f"features/{side}/{label}/{side}{number}.npy", values.astype(np.float32))


def note(name, config, checkpoint, folder):
    model = init_recognizer(Config.fromfile(config), checkpoint, device="cpu")
    clips = sorted(map(str, Path(folder).glob("test/*/*")))
    scores[name] = {clip: inference_recognizer(model, clip).pred_score.tolist() for clip in clips}


def keep(config, name):
    config.pop("work_dir", None)
    Path(name).write_text(config.pretty_text)


# A fused model from `ocp train`, its store and its encoder.
data = dict(
    train="videos/train",
    test="videos/test",
    store="store",
    video=dict(short_side=48),
    appearance=dict(NETWORK, weights=save_weights("weights.pth")),
    motion=dict(gaussians=2, samples=500, channels=16, mirror=True),
)
config = load_config(CONFIGS / "_base_/fast.py")
config.merge_from_dict(dict(data=data))
train_model(config, Path("run"))
shutil.copy("run/model.pth", "fused.pth")
keep(config, "fused.py")
note("fused", "fused.py", "fused.pth", "videos")

# The paper's recipe, stopped after two epochs of four. The scores are those at its end.
config = load_config(CONFIGS / "_base_/paper.py")
config.merge_from_dict(dict(data=data, work_dir="run/paper", train_cfg=dict(max_epochs=4)))
config.merge_from_dict({"default_hooks.checkpoint.interval": 2, "train_dataloader.batch_size": 3})
RUNNERS.build(config).train()
shutil.copy("run/paper/epoch_2.pth", "mid_run.pth")
keep(config, "mid_run.py")
note("mid_run", "mid_run.py", "mid_run.pth", "videos")
note("resumed", "mid_run.py", "run/paper/epoch_4.pth", "videos")

# A baseline, on feature files.
config = load_config(CONFIGS / "baselines/pyramid_jhmdb.py")
config.work_dir = "run/baseline"
config.data = dict(train="features/train", test="features/test", store="store")
RUNNERS.build(config).train()
shutil.copy("run/baseline/epoch_10.pth", "baseline.pth")
keep(config, "baseline.py")
note("baseline", "baseline.py", "baseline.pth", "features")

# A user's own config under the stock runner, without the hook, also stopped halfway.
dataset = dict(type="FeatureSequenceDataset", ann_file="features/train", num_classes=2)
config = Config(
    dict(
        custom_imports=dict(imports=["ocp_mmaction"]),
        default_scope="mmaction",
        work_dir="run/stock",
        randomness=dict(seed=0),
        model=dict(
            type="FeatureRecognizer", cls_head=dict(type="OrderAwareConvHead", num_classes=2, in_channels=6)
        ),
        train_dataloader=dict(
            batch_size=4, sampler=dict(type="DefaultSampler", shuffle=True), dataset=dataset
        ),
        train_cfg=dict(by_epoch=True, max_epochs=4),
        optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.01, momentum=0.9)),
        default_hooks=dict(checkpoint=dict(type="CheckpointHook", interval=2)),
        test_pipeline=[dict(type="LoadFeatureSequence"), dict(type="PackFeatureInputs")],
    )
)
Runner.from_cfg(config).train()
shutil.copy("run/stock/epoch_2.pth", "stock.pth")
keep(config, "stock.py")
note("stock", "stock.py", "stock.pth", "features")
note("stock_resumed", "stock.py", "run/stock/epoch_4.pth", "features")

# A head that has taken a few steps on a 3-D backbone's maps.
torch.manual_seed(0)
options = dict(type="OrderAwareConvHead", num_classes=3, in_channels=6, interval=3, streams=(4, 2))
head, maps = MODELS.build(options), 2 + torch.randn(4, 6, 5, 2, 2)
optimizer = torch.optim.SGD(head.parameters(), lr=0.05)
for _ in range(5):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(head(maps), torch.arange(4) % 3).backward()
    optimizer.step()
torch.save(
    dict(options=options, state_dict=head.eval().state_dict(), maps=maps, scores=head(maps).detach()),
    "backbone_head.pth",
)

Path("scores.json").write_text(json.dumps(scores, indent=1) + "\n")
shutil.rmtree("run")
Path("weights.pth").unlink()
