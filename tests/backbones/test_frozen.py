import numpy as np
import pytest
import torch
from mmaction.registry import MODELS
from mmengine.config import Config
from mmengine.registry import DefaultScope
from torch.nn import functional as F

from ocp_mmaction.errors import InputError
from ocp_mmaction.features import AppearanceSettings, FeatureSettings, VideoEncoder
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.features.networks.interface import FrameFeatures, load_network

WINDOW = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
PIXELS = ((torch.tensor(WINDOW) - 100.0) / 50).permute(0, 3, 1, 2)
THIN = dict(depth=18, base_channels=4, pretrained="https://example.invalid/never.pth")
PATHWAY = dict(type="resnet3d", depth=50, pretrained=None, conv1_stride_t=1, pool1_stride_t=1)
VIT = dict(img_size=32, patch_size=16, embed_dims=8, num_heads=2, num_frames=4)
BACKBONES = dict(
    slowonly=dict(type="ResNet3dSlowOnly", **THIN),
    slowfast=dict(
        type="ResNet3dSlowFast",
        resample_rate=2,
        speed_ratio=2,
        channel_ratio=4,
        slow_pathway=dict(PATHWAY, lateral=True, base_channels=4, num_stages=4),
        fast_pathway=dict(PATHWAY, lateral=False, base_channels=1),
    ),
    videomae=dict(type="VisionTransformer", depth=1, **VIT),
    timesformer=dict(type="TimeSformer", num_transformer_layers=1, **VIT),
    tsm=dict(type="MobileNetV2TSM", widen_factor=0.25, num_segments=4),
)


def recognizer(name, folder):
    """The settings of a small recognizer's files, and its backbone."""
    kind = "Recognizer2D" if name == "tsm" else "Recognizer3D"
    model = dict(type=kind, backbone=BACKBONES[name], data_preprocessor=dict(mean=[100] * 3, std=[50] * 3))
    loader = dict(dataset=dict(pipeline=[dict(type="SampleFrames", clip_len=4)]))
    Config(dict(model=model, test_dataloader=loader)).dump(folder / "config.py")
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmaction"):
        backbone = MODELS.build(BACKBONES[name])
    backbone.eval()
    state = {f"backbone.{key}": value for key, value in backbone.state_dict().items()}
    torch.save(dict(state_dict=state | {"cls_head.fc_cls.bias": torch.ones(3)}), folder / "a.pth")
    return AppearanceSettings(
        str(folder / "config.py"), str(folder / "a.pth"), 32, precision="float32"
    ), backbone


def test_a_checkpoint_rebuilds_the_backbone_without_running_its_config(tmp_path, capsys, monkeypatch):
    settings, backbone = recognizer("slowonly", tmp_path)
    encoder = VideoEncoder(
        FeatureSettings(appearance=settings, motion=None), dict(appearance=FrozenNetwork(settings))
    )
    arrays = encoder.to_arrays()
    (tmp_path / "config.py").write_text("raise SystemExit")
    expected = F.normalize(backbone(PIXELS.transpose(0, 1)[None])[0].mean(dim=(2, 3)).T).detach()
    np.testing.assert_allclose(
        VideoEncoder.from_arrays(arrays).networks["appearance"]([WINDOW])[0], expected, atol=1e-3
    )
    assert "runs in PyTorch" not in capsys.readouterr().err

    monkeypatch.setattr(FrozenNetwork, "blueprint", None)
    with pytest.raises(InputError, match="cannot be trusted"):
        VideoEncoder.from_arrays(encoder.to_arrays())


def test_tsm_shifts_among_a_window_s_frames(tmp_path):
    settings, backbone = recognizer("tsm", tmp_path)
    found = FrameFeatures(load_network(settings), grid=0)(torch.tensor(WINDOW[None]))[0]
    torch.testing.assert_close(found, F.normalize(backbone(PIXELS).mean(dim=(2, 3))))


def test_slowfast_s_slow_steps_are_repeated_beside_its_fast_ones(tmp_path):
    settings, backbone = recognizer("slowfast", tmp_path)
    slow, fast = (maps[0].mean(dim=(2, 3)).T for maps in backbone(PIXELS.transpose(0, 1)[None]))
    found = FrameFeatures(load_network(settings), grid=0)(torch.tensor(WINDOW[None]))[0]
    torch.testing.assert_close(found, F.normalize(torch.cat([slow[[0, 0, 1, 1]], fast], dim=1)))


@pytest.mark.parametrize("name", ["videomae", "timesformer"])
def test_the_frames_that_changed_change_most(name, tmp_path):
    features = FrameFeatures(load_network(recognizer(name, tmp_path)[0]), grid=0)
    changed = WINDOW.copy()
    changed[2:] = 255
    before, after = features(torch.tensor(np.stack([WINDOW, changed])))
    assert before.shape == (4, 8)
    assert (after - before)[3].norm() > (after - before)[0].norm()


def test_another_recognizer_s_checkpoint_and_a_foreign_layer_are_refused(tmp_path):
    settings, _ = recognizer("slowonly", tmp_path)
    blueprint = load_network(settings).blueprint
    with pytest.raises(InputError, match=r"builds subprocess\.Popen"):
        load_network(
            settings, blueprint | dict(backbone=dict(type="ResNet3d", act_cfg=dict(type="subprocess.Popen")))
        )
    recognizer("videomae", tmp_path)
    with pytest.raises(InputError, match="lacks weights"):
        load_network(settings, blueprint)
