"""mmaction2's skeleton recognizers, with nothing but the head swapped."""

import copy

import mmengine
import numpy as np
import pytest
import torch
from mmaction.apis import inference_recognizer, inference_skeleton, init_recognizer
from mmaction.models import GCNHead
from mmaction.registry import MODELS
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.runner import Runner

from ocp_mmaction.errors import InputError
from ocp_mmaction.models.sampling import keep_frame_order

IMAGE = (200, 200)
# As narrow as STGCN++ can be, and still 4 frames to a step.
SMALL = dict(base_channels=12, num_stages=3, inflate_stages=[], down_stages=[2, 3])


def swapped(folder, network="stgcn", stream="joint", points="2d", **head):
    """A stock config with only what the manual says to add, and a small backbone."""
    stock = f"{network}/{network}_8xb16-{stream}-u100-80e_ntu60-xsub-keypoint-{points}.py"
    head = dict(_delete_=True, type="OrderAwareConvHead", num_classes=2, in_channels=12) | head
    (folder / "swapped.py").write_text(
        f"_base_ = 'mmaction::skeleton/{stock}'\n"
        "custom_imports = dict(imports=['ocp_mmaction'])\n"
        f"model = dict(backbone={SMALL}, cls_head={head})\n"
    )
    return Config.fromfile(folder / "swapped.py")


def drawn_clip(name, label, rng):
    """A person raises one arm and then the other. The label is which comes first, so a loop would hide it."""
    frames = int(rng.integers(20, 50))
    joints = np.linspace((80, 40), (120, 160), 17) + rng.normal(0, 1, (1, frames, 17, 2))
    arms = ([7, 9], [8, 10])
    for arm, middle in zip((arms[label], arms[1 - label]), (0.25, 0.75), strict=True):
        joints[0, :, arm, 1] -= 60 * np.exp(-(((np.linspace(0, 1, frames) - middle) / 0.1) ** 2))
    return dict(
        frame_dir=name,
        label=label,
        img_shape=IMAGE,
        total_frames=frames,
        keypoint=joints.astype(np.float16),
        keypoint_score=np.ones((1, frames, 17), np.float16),
    )


def write_drawn_set(path):
    """Write a file in the form of mmaction2's NTU RGB+D, and return its test clips."""
    rng = np.random.default_rng(0)
    sides = {
        side: [drawn_clip(f"{side}{number}", number % 2, rng) for number in range(count)]
        for side, count in (("xsub_train", 32), ("xsub_val", 16))
    }
    split = {side: [clip["frame_dir"] for clip in clips] for side, clips in sides.items()}
    mmengine.dump(dict(split=split, annotations=sides["xsub_train"] + sides["xsub_val"]), path)
    return sides["xsub_val"]


@pytest.mark.parametrize("network", ["stgcn", "stgcnpp", "2s-agcn"])
def test_head_reads_the_mean_over_people_and_joints_at_each_step(tmp_path, network):
    cfg = swapped(tmp_path, network)
    model, stock = MODELS.build(cfg.model), MODELS.build(cfg.model.backbone).eval()
    torch.nn.init.normal_(model.cls_head.fc_cls.weight)
    skeletons = torch.randn(4, 1, 2, 48, 17, 3)
    model(skeletons, stage="head")  # sets the normalisation
    stock.load_state_dict(model.eval().backbone.state_dict())
    by_hand = torch.einsum("bpctj->btc", stock(skeletons[:, 0])) / (2 * 17)
    torch.testing.assert_close(model(skeletons, stage="head"), model.cls_head(by_hand), rtol=1e-3, atol=1e-2)


def test_averaging_baseline_pools_what_the_stock_head_does(tmp_path):
    cfg = swapped(tmp_path, type="BaselinePoolingHead", pooling="average")
    model, skeletons = MODELS.build(cfg.model).eval(), torch.randn(2, 1, 2, 48, 17, 3)
    stock = MODELS.build(dict(cfg.model, cls_head=dict(type=GCNHead, num_classes=2, in_channels=12))).eval()
    stock.backbone.load_state_dict(model.backbone.state_dict())
    model.cls_head.normalise = model.cls_head.fc_cls = stock.cls_head.fc = torch.nn.Identity()
    torch.testing.assert_close(model(skeletons, stage="head"), stock(skeletons, stage="head"))


@pytest.mark.parametrize(
    "stream, points, shape",
    [("joint", "3d", (25, 3)), ("bone", "2d", (17, 2)), ("bone-motion", "3d", (25, 3))],
)
def test_stock_pipelines_slow_a_short_clip_down(tmp_path, stream, points, shape):
    cfg = swapped(tmp_path, stream=stream, points=points)
    keep_frame_order(cfg)
    clip = dict(total_frames=25, label=0, keypoint=np.random.default_rng(0).normal(size=(1, 25, *shape)))
    if points == "2d":
        clip["keypoint_score"] = np.ones((1, 25, 17))
    for pipeline in (cfg.train_dataloader.dataset.dataset.pipeline, cfg.val_dataloader.dataset.pipeline):
        frames = Compose(pipeline[:2])(copy.deepcopy(clip))["keypoint"][0]
        person = Compose(pipeline)(copy.deepcopy(clip))["inputs"][0, 0]
        np.testing.assert_allclose(person, frames.repeat(4, axis=0), rtol=1e-5)


def test_padding_does_not_loop(tmp_path):
    cfg = swapped(tmp_path)
    cfg.test_pipeline = [dict(type="PadTo", length=5)]
    keep_frame_order(cfg)
    padded = Compose(cfg.test_pipeline)(dict(total_frames=3, keypoint=np.array([[1, 2, 3]])))
    assert padded["keypoint"].tolist() == [[1, 2, 3, 0, 0]]
    cfg.test_pipeline[0].mode = "loop"
    with pytest.raises(InputError, match="Set mode='zero'"):
        keep_frame_order(cfg)


def test_swapped_stgcn_learns_classes_that_differ_only_in_order(tmp_path):
    cfg, clips = swapped(tmp_path), write_drawn_set(tmp_path / "drawn.pkl")
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.update(num_workers=0, persistent_workers=False)
        loader.dataset.get("dataset", loader.dataset).ann_file = str(tmp_path / "drawn.pkl")
    cfg.train_cfg.update(max_epochs=4, val_interval=4)
    cfg.param_scheduler[0].T_max = 4
    cfg.update(work_dir=str(tmp_path / "run"), randomness=dict(seed=0))
    runner = Runner.from_cfg(cfg)
    runner.train()
    assert runner.test()["acc/top1"] == 1

    model = init_recognizer(cfg, str(tmp_path / "run" / "epoch_4.pth"), device="cpu")
    for clip in clips[:2]:
        poses = [
            dict(keypoints=clip["keypoint"][:, frame], keypoint_scores=clip["keypoint_score"][:, frame])
            for frame in range(clip["total_frames"])
        ]
        assert inference_skeleton(model, poses, IMAGE).pred_label == clip["label"]
        assert inference_skeleton(model, poses[::-1], IMAGE).pred_label == 1 - clip["label"]
        assert inference_recognizer(model, clip).pred_label == clip["label"]
