import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

from ocp_mmaction.errors import InputError
from ocp_mmaction.features import AppearanceSettings
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.features.networks.interface import FrameFeatures, load_network

WINDOW = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
PIXELS = ((torch.tensor(WINDOW) / 255 - 0.4) / 0.2).permute(0, 3, 1, 2)
SMALL = dict(hidden_size=24, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
VIDEO = SMALL | dict(image_size=32, num_frames=4)
CONFIGS = dict(
    VideoMAEConfig=VIDEO | dict(patch_size=16, tubelet_size=2),
    VivitConfig=VIDEO | dict(tubelet_size=[2, 16, 16]),
    TimesformerConfig=VIDEO | dict(patch_size=16),
    VJEPA2Config=SMALL | dict(crop_size=32, frames_per_clip=4, pred_hidden_size=12, pred_num_hidden_layers=1),
)


def save(config, folder):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        json.dumps(dict(image_mean=[0.4] * 3, image_std=[0.2] * 3))
    )
    return model


@pytest.fixture
def xclip(tmp_path):
    vision = VIDEO | dict(
        patch_size=16, mit_hidden_size=8, mit_intermediate_size=8, mit_num_attention_heads=2
    )
    text = SMALL | dict(vocab_size=9, bos_token_id=0, eos_token_id=1)
    config = transformers.XCLIPConfig(
        text_config=text, vision_config=vision, projection_dim=8, prompt_layers=1
    )
    return save(config, tmp_path)


def test_xclip_s_rows_are_the_class_tokens_of_its_own_frame_encoder(xclip, tmp_path, capsys):
    expected = F.normalize(xclip.vision_model(PIXELS).pooler_output).detach()
    for precision, tolerance in (("float32", 1e-3), ("int8", 3e-2)):
        network = FrozenNetwork(AppearanceSettings(str(tmp_path), size=32, precision=precision), device="cpu")
        np.testing.assert_allclose(network([WINDOW])[0], expected, atol=tolerance)
    assert "runs in PyTorch" not in capsys.readouterr().err


def test_xclip_takes_other_sizes_and_windows_and_the_store_can_tell(xclip, tmp_path):
    plain, other = (
        FrozenNetwork(AppearanceSettings(str(tmp_path), size=48, grid=3, frames=frames))
        for frames in (None, 3)
    )
    assert (other.frames, other.width) == (3, 24 * 10)
    assert plain.digest != other.digest


def test_missing_weights_are_refused_and_never_drawn_at_random(xclip, tmp_path):
    state = load_file(tmp_path / "model.safetensors")
    del state["vision_model.encoder.layers.0.mlp.fc1.weight"]
    save_file(state, tmp_path / "model.safetensors", dict(format="pt"))
    with pytest.raises(InputError, match=r"lacks weights .*mlp\.fc1\.weight"):
        load_network(AppearanceSettings("an/xclip", weights=str(tmp_path / "model.safetensors")))


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_change_in_one_corner_of_the_last_frames_shows_in_that_cell_of_their_rows(kind, tmp_path):
    save(getattr(transformers, kind)(**CONFIGS[kind]), tmp_path)
    features = FrameFeatures(load_network(AppearanceSettings(str(tmp_path), size=32)), grid=2)
    changed = WINDOW.copy()
    changed[2:, :16, 16:] = 255
    before, after = features(torch.tensor(np.stack([WINDOW, changed]))).detach()
    cells = (after - before)[:, 24:].reshape(4, 24, 4).norm(dim=1)
    assert sorted(cells.flatten().topk(2).indices.tolist()) == [2 * 4 + 1, 3 * 4 + 1]


def test_a_window_or_a_kind_of_model_that_will_not_do_is_named(tmp_path):
    save(transformers.VideoMAEConfig(**CONFIGS["VideoMAEConfig"]), tmp_path / "video")
    with pytest.raises(InputError, match="reads 4 frames at once, not 8"):
        load_network(AppearanceSettings(str(tmp_path / "video"), frames=8))
    transformers.BertConfig().save_pretrained(tmp_path / "text")
    with pytest.raises(InputError, match=r"is a bert model.*xclip"):
        load_network(AppearanceSettings(str(tmp_path / "text")))


@pytest.mark.parametrize("content", [b"", b"<!DOCTYPE html><title>Sign in</title>"])
def test_a_file_without_weights_is_said_to_hold_none(xclip, tmp_path, content):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.safetensors holds no weights"):
        load_network(AppearanceSettings("owner/name", str(tmp_path / "model.safetensors")))


@pytest.mark.parametrize("name", ["tuned.safetensors", "pytorch_model.bin"])
def test_a_named_file_is_not_passed_over_for_its_neighbour(xclip, tmp_path, name):
    (tmp_path / name).write_bytes((tmp_path / "model.safetensors").read_bytes())
    assert load_network(AppearanceSettings("owner/name", str(tmp_path / "model.safetensors"))).frames == 4
    with pytest.raises(InputError, match=f"model.safetensors could be taken for .*{name}"):
        load_network(AppearanceSettings("owner/name", str(tmp_path / name)))
