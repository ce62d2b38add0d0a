"""Every config in configs/backbones/, and the stock configs with nothing but the head swapped."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmaction.registry import MODELS, TRANSFORMS
from mmaction.structures import ActionDataSample
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.optim import build_optim_wrapper
from mmengine.runner import Runner

import ocp_mmaction.registered  # noqa: F401
from ocp_mmaction.errors import InputError
from ocp_mmaction.models.sampling import keep_frame_order
from ocp_mmaction.video import write_video

CONFIGS = Path(__file__).parents[2] / "configs" / "backbones"
SIZE = 32
RESNET = dict(pretrained=None, depth=18), dict(in_channels=512)
RESNET_3D = dict(pretrained=None, pretrained2d=False, base_channels=4), dict(in_channels=128)
# With 8 channels, PyTorch's strided 1x1 convolution crashes in its backward pass on some CPUs.
TIMM = dict(pretrained=False, channels=(16, 16, 16, 16)), dict(in_channels=16)
VIT = dict(img_size=SIZE, embed_dims=16, num_heads=2)
# Overrides of the backbone and of the head that leave the time axis as it is.
SMALL = dict(
    tsn=RESNET,
    tsm=(RESNET[0] | dict(pretrained2d=False), RESNET[1]),
    timm_resnet18=TIMM,
    timm_resnet18_frozen_jhmdb=TIMM,
    slowonly=RESNET_3D,
    i3d=RESNET_3D,
    x3d=(dict(gamma_d=0.4), {}),
    slowfast=(
        dict(slow_pathway=dict(base_channels=8), fast_pathway=dict(base_channels=1)),
        dict(in_channels=288, streams=(256, 32)),
    ),
    swin=(
        dict(
            pretrained=None,
            pretrained2d=False,
            arch=dict(_delete_=True, embed_dims=8, depths=[2, 1], num_heads=[1, 1]),
        )
        | dict(out_indices=(1,)),
        dict(in_channels=16),
    ),
    mvit=(
        dict(
            spatial_size=SIZE,
            arch=dict(_delete_=True, embed_dims=8, num_layers=2, num_heads=1, downscale_indices=[1]),
        ),
        dict(in_channels=16),
    ),
    videomae=(VIT | dict(depth=1), dict(in_channels=16)),
    timesformer=(VIT | dict(pretrained=None, num_transformer_layers=1), dict(in_channels=16)),
    stgcn=(dict(base_channels=16, ch_ratio=1), dict(in_channels=16)),
)
TSN_3 = "tsn/tsn_imagenet-pretrained-r50_8xb32-1x1x3-100e_kinetics400-rgb.py"
I3D = "i3d/i3d_imagenet-pretrained-r50_8xb8-32x2x1-100e_kinetics400-rgb.py"


def small(name, backbone=None, head=None):
    cfg = Config.fromfile(CONFIGS / f"{name}.py")
    cfg.merge_from_dict(dict(model=dict(backbone=SMALL[name][0], cls_head=SMALL[name][1])))
    cfg.merge_from_dict(dict(model=dict(backbone=backbone or {}, cls_head=head or {})))
    return cfg


def swapped(folder, stock, **head):
    """A stock config with only what the manual says to add."""
    path = folder / "swapped.py"
    head = dict(_delete_=True, type="OrderAwareConvHead", num_classes=2) | head
    path.write_text(
        f"_base_ = 'mmaction::recognition/{stock}'\n"
        "custom_imports = dict(imports=['ocp_mmaction'])\n"
        f"model = dict(cls_head={head})\n"
    )
    return Config.fromfile(path)


def sampler_of(pipeline):
    return next(step for step in pipeline if "clip_len" in step)


def sampled(pipeline, frames):
    return TRANSFORMS.build(sampler_of(pipeline))(dict(total_frames=frames, start_index=0))["frame_inds"]


def pipelines(cfg):
    loaders = (cfg.get(f"{side}_dataloader") for side in ("train", "val", "test"))
    datasets = [loader.dataset.get("dataset", loader.dataset) for loader in loaders if loader]
    return [dataset.pipeline for dataset in datasets] + [cfg.test_pipeline]


def batch(videos):
    samples = [ActionDataSample().set_gt_label(index % 2) for index in range(len(videos))]
    return dict(inputs=list(videos), data_samples=samples)


def random_videos(cfg, count, views):
    frames = len(sampled(pipelines(cfg)[0], 300))
    if cfg.model.type == "RecognizerGCN":
        return torch.randn(count, views, 2, frames, 17, 3)
    shape = (views * frames, 3) if cfg.model.type.endswith("2D") else (views, 3, frames)
    return torch.randint(256, (count, *shape, SIZE, SIZE), dtype=torch.uint8)


def predict(model, videos):
    with torch.no_grad():
        return torch.stack([sample.pred_score for sample in model.eval().test_step(batch(videos))])


@pytest.mark.parametrize("name", sorted(path.stem for path in CONFIGS.glob("*.py")))
def test_config_trains_every_parameter_and_scores_views_as_their_mean(name):
    cfg = small(name)
    model = MODELS.build(cfg.model)
    model.init_weights()
    cfg.optim_wrapper.type = "OptimWrapper"  # mmengine's mixed precision needs a GPU
    optimiser = build_optim_wrapper(model, cfg.optim_wrapper)
    held = {id(parameter) for group in optimiser.param_groups for parameter in group["params"]}
    learning = {key: parameter for key, parameter in model.named_parameters() if parameter.requires_grad}
    assert [key for key, parameter in learning.items() if id(parameter) not in held] == []

    gradients, before = {}, copy.deepcopy(model.state_dict())
    for key, parameter in learning.items():
        parameter.register_hook(lambda grad, key=key: gradients.update({key: grad.clone()}))
    model.train().train_step(batch(random_videos(cfg, 2, views=1)), optimiser)
    assert set(gradients) == set(learning)  # distributed training refuses an unused parameter
    assert all(grad.isfinite().all() for grad in gradients.values())
    # Weight decay alone would move the filters.
    assert all(grad.any() for key, grad in gradients.items() if key.startswith("cls_head"))
    # So would the bias, which centring is folded into, but all of a filter's taps alike.
    assert gradients["cls_head.pooling.filters.weight"].diff(dim=-1).any()
    changed = {key for key, value in model.state_dict().items() if not torch.equal(value, before[key])}
    assert {"cls_head.pooling.filters.weight", "cls_head.fc_cls.weight"} <= changed
    if "frozen" in name:
        assert not any(key.startswith("backbone") for key in changed)
    else:
        assert any(grad.any() for key, grad in gradients.items() if key.startswith("backbone"))

    # Scores in place of probabilities, which an untrained classifier leaves too flat or too sharp to compare.
    model.cls_head.average_clips = "score"
    videos = random_videos(cfg, 2, views=3)
    alone = torch.stack([predict(model, view) for view in videos.chunk(3, dim=1)])
    spread = alone.std(dim=0).mean().item()
    assert spread > 0
    torch.testing.assert_close(predict(model, videos), alone.mean(dim=0), rtol=1e-4, atol=0.02 * spread)

    steps = len(sampled(pipelines(cfg)[0], 300))
    for pipeline in pipelines(cfg):  # as written
        assert len(sampled(pipeline, 300)) == steps or sampler_of(pipeline).clip_len == steps
    keep_frame_order(cfg)
    for pipeline in pipelines(cfg):
        Compose(pipeline)
        for frames in (1, 3, 15, 40):
            assert (np.diff(sampled(pipeline, frames).reshape(-1, steps)) >= 0).all()
    assert cfg.default_hooks.checkpoint.save_best is None


@pytest.mark.parametrize(
    "name, backbone",
    [("videomae", {}), ("timesformer", {}), ("timesformer", dict(attention_type="joint_space_time"))],
)
def test_transformer_step_holds_its_own_frames(name, backbone):
    cfg = small(name, backbone)
    model = MODELS.build(cfg.model).eval()
    # With attention and every other block silenced, a token sees only its own patch.
    for key, parameter in model.backbone.named_parameters():
        if key.startswith(("blocks", "transformer_layers")):
            parameter.data.zero_()
    clip = random_videos(cfg, 1, views=1)[0].float()
    other = clip.clone()
    other[:, :, clip.shape[2] * 5 // 8] = 0
    difference = (model.backbone(clip) - model.backbone(other)).abs().sum(dim=(0, 1, 3, 4))
    assert (difference > 0).tolist() == [step == 5 for step in range(8)]


@pytest.mark.parametrize("name", ["videomae", "timesformer"])
def test_still_clip_gives_the_stock_feature_at_every_step(name):
    cfg = small(name, dict(attention_type="space_only") if name == "timesformer" else {})
    ours, stock = MODELS.build(cfg.model).backbone.eval(), MODELS.build(cfg.model.backbone).eval()
    stock.load_state_dict(ours.state_dict())
    if name == "videomae":
        ours.pos_embed.zero_(), stock.pos_embed.zero_()
    clip = (
        random_videos(cfg, 1, views=2)[0][:, :, :1]
        .float()
        .expand(-1, -1, cfg.model.backbone.num_frames, -1, -1)
    )
    torch.testing.assert_close(ours(clip).flatten(2), stock(clip)[..., None].expand(-1, -1, 8))


@pytest.mark.parametrize("fcn_test", [False, True])
def test_tsm_views_stay_apart_under_temporal_pooling(fcn_test):
    cfg = small("tsm", dict(depth=50, temporal_pool=True), dict(in_channels=2048, num_classes=3))
    cfg.model.test_cfg = dict(fcn_test=fcn_test)
    model = MODELS.build(cfg.model)
    model.backbone.init_weights()
    videos = random_videos(cfg, 1, views=2)
    maps, options = model.eval().extract_feat(videos.float(), test_mode=True)
    expected = model.backbone(videos[0].float()).mean(dim=(2, 3)).unflatten(0, (2, 4))[..., None, None]
    expected = model.cls_head(expected.transpose(1, 2))
    torch.testing.assert_close(model.cls_head(maps, **options), expected)


@pytest.mark.parametrize("pooling", ["average", "max", "pyramid", "rank", "attention", "conv", "gru"])
def test_baseline_head_trains_its_backbone(pooling):
    cfg = small("timm_resnet18")
    cfg.model.cls_head = dict(
        type="BaselinePoolingHead", pooling=pooling, num_classes=2, in_channels=16, num_segments=8
    )
    model = MODELS.build(cfg.model)
    data = model.data_preprocessor(batch(random_videos(cfg, 2, views=1)))
    model(**data, mode="loss")["loss_cls"].backward()
    assert model.backbone.conv1.weight.grad.abs().sum() > 0
    assert predict(model, random_videos(cfg, 2, views=3)).shape == (2, 2)


def test_channels_last_timm_model_needs_no_feature_shape():
    swin = dict(type="timm.swin_tiny_patch4_window7_224", img_size=SIZE, embed_dim=8, depths=(1,))
    cfg = small("tsn", dict(_delete_=True, num_heads=(1,), **swin), dict(in_channels=8))
    model = MODELS.build(cfg.model).eval()
    videos = random_videos(cfg, 1, views=1).float()
    expected = model.backbone.forward_features(videos[0]).mean(dim=(1, 2))
    torch.testing.assert_close(model.extract_feat(videos)[0].flatten(1), expected)


@pytest.mark.parametrize(
    "name, head, message",
    [
        ("timm_resnet18", dict(num_segments=None), "Set cls_head.num_segments"),
        ("tsm", dict(num_segments=4), "backbone.num_segments and cls_head.num_segments"),
    ],
)
def test_views_that_cannot_be_told_apart_are_refused_on_building(name, head, message):
    with pytest.raises(InputError, match=message):
        MODELS.build(small(name, head=head).model)


def test_swapped_stock_config_stops_wrapping_short_videos(tmp_path):
    cfg = swapped(tmp_path, I3D, in_channels=2048)
    assert sampled(cfg.test_pipeline, 6)[:5].tolist() == [0, 2, 4, 0, 2]
    cfg.train_dataloader.dataset = dict(type="ConcatDataset", datasets=[cfg.train_dataloader.dataset])
    keep_frame_order(cfg)
    cfg.train_dataloader.dataset = cfg.train_dataloader.dataset.datasets[0]
    for pipeline in pipelines(cfg):
        assert sampled(pipeline, 6)[:32].tolist() == [0, 2] + [4] * 30


@pytest.mark.parametrize(
    "stock, side, sampler, message",
    [
        (I3D, "train", dict(out_of_bound_opt="loop"), "out_of_bound_opt='repeat_last'"),
        (I3D, "test", dict(clip_len=64), "Set clip_len=32"),
        (TSN_3, "train", dict(type="UniformSampleFrames"), "Use SampleFrames"),
        (TSN_3, "train", dict(num_clips=6), "Set num_segments=6"),
        (TSN_3, "train", dict(type="DenseSampleFrames"), "Use SampleFrames"),
    ],
)
def test_runner_refuses_sampling_that_breaks_order(tmp_path, stock, side, sampler, message):
    cfg = swapped(tmp_path, stock, in_channels=2048, num_segments=3)
    cfg[f"{side}_dataloader"].dataset.pipeline[1].update(sampler)
    with pytest.raises(InputError, match=message):
        Runner.from_cfg(cfg)


def test_swapped_stock_tsn_trains_tests_and_infers_on_the_same_segments(tmp_path):
    rng = np.random.default_rng(0)
    write_video(tmp_path / "a.mp4", list(rng.integers(256, size=(30, 48, 64, 3), dtype=np.uint8)), fps=25)
    (tmp_path / "list.txt").write_text("a.mp4 0\na.mp4 1\n")
    cfg = swapped(tmp_path, TSN_3, in_channels=16, num_segments=3)
    cfg.model.backbone = dict(type="timm.resnet18", **TIMM[0])
    for side in ("train", "val", "test"):
        cfg[f"{side}_dataloader"].update(num_workers=0, persistent_workers=False)
        cfg[f"{side}_dataloader"].dataset.update(
            ann_file=str(tmp_path / "list.txt"), data_prefix=dict(video=str(tmp_path))
        )
    cfg.train_cfg.max_epochs, cfg.work_dir = 1, str(tmp_path / "run")
    runner = Runner.from_cfg(cfg)
    runner.train()
    assert "acc/top1" in runner.test()
    assert len(runner.test_dataloader.dataset[0]["inputs"]) == 10 * 3
    assert cfg.test_pipeline[1].num_clips == 25

    model = init_recognizer(cfg, str(tmp_path / "run" / "epoch_1.pth"), device="cpu")
    expected = predict(runner.model, [runner.test_dataloader.dataset[0]["inputs"]])[0]
    torch.testing.assert_close(inference_recognizer(model, str(tmp_path / "a.mp4")).pred_score, expected)


def test_stock_head_keeps_its_stock_sampling(tmp_path):
    cfg = swapped(tmp_path, TSN_3, type="TSNHead", in_channels=16)
    cfg.model.backbone = dict(type="timm.resnet18", **TIMM[0])
    sampler = copy.deepcopy(cfg.test_pipeline[1])
    assert init_recognizer(cfg, device="cpu").cfg.test_pipeline[1] == sampler


def test_stock_checkpoint_can_be_trained_from_but_not_tested(tmp_path):
    cfg = small("timm_resnet18")
    stock = dict(copy.deepcopy(cfg.model), cls_head=dict(type="TSNHead", num_classes=400, in_channels=16))
    torch.save(dict(state_dict=MODELS.build(stock).state_dict()), tmp_path / "stock.pth")
    model = init_recognizer(cfg, str(tmp_path / "stock.pth"), device="cpu")
    videos = random_videos(cfg, 2, views=1)
    with pytest.raises(InputError, match="trained with another head"):
        predict(model, videos)
    model.train().train_step(batch(videos), build_optim_wrapper(model, cfg.optim_wrapper))
    assert predict(model, videos).isfinite().all()
