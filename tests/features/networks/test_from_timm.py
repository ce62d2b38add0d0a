import io
import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file, save_model

from ocp_mmaction.errors import InputError
from ocp_mmaction.features import AppearanceSettings
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.features.networks.interface import load_network


def load(name, path, size=64):
    return load_network(AppearanceSettings(name, str(path), size)).model


def saved(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def assert_same_weights(network, state):
    for key, value in network.state_dict().items():
        assert torch.equal(value, state[key]), key


@pytest.mark.parametrize("key", ["layer2.0.conv1.weight", "layer1.0.bn1.bias", "layer1.0.bn1.running_var"])
def test_a_missing_key_is_named(small_cnn, tmp_path, key):
    state = torch.load(small_cnn["weights"])
    del state[key]
    torch.save(state, tmp_path / "a.pth")
    with pytest.raises(InputError, match=rf"a\.pth lacks weights of test_resnet\S*: {key}\.\n"):
        load(small_cnn["model"], tmp_path / "a.pth")


def test_weights_under_other_names_are_refused_in_few_words(small_cnn, tmp_path):
    state = {f"backbone.{key}": value for key, value in torch.load(small_cnn["weights"]).items()}
    torch.save(state, tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"lacks weights .* and \d+ more"):
        load(small_cnn["model"], tmp_path / "a.pth")


def test_a_deeper_network_s_weights_are_refused(tmp_path):
    torch.save(timm.create_model("test_vit", img_size=64, depth=7).state_dict(), tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"deeper network than test_vit: it has blocks\.6\."):
        load("test_vit", tmp_path / "a.pth")


def test_what_features_do_not_depend_on_may_be_missing_or_extra(small_cnn, tmp_path):
    whole = torch.load(small_cnn["weights"])
    state = {key: value for key, value in whole.items() if not key.startswith("fc.") and "batches" not in key}
    save_file(state | {"decoder.0.weight": torch.ones(1)}, tmp_path / "a.safetensors")
    assert_same_weights(load(small_cnn["model"], tmp_path / "a.safetensors"), whole)


def test_a_shared_weight_need_be_saved_only_once(tmp_path):
    network = timm.create_model("coat_lite_tiny")
    save_model(network, str(tmp_path / "a.safetensors"))
    assert_same_weights(load("coat_lite_tiny", tmp_path / "a.safetensors", 224), network.state_dict())


def test_loading_leaves_the_seed_alone_and_ends_whatever_the_memory_held(tmp_path, monkeypatch):
    state = timm.create_model("hiera_tiny_224").state_dict()
    torch.save(state, tmp_path / "a.pth")
    empty, where = torch.empty, torch.where

    def no_redrawing(mask, *values):
        assert not mask.any(), "a truncated normal is being redrawn, for ever"
        return where(mask, *values)

    monkeypatch.setattr(torch, "empty", lambda *shape, **options: empty(*shape, **options).fill_(99))
    monkeypatch.setattr(torch, "where", no_redrawing)
    before = torch.get_rng_state()
    assert_same_weights(load("hiera_tiny_224", tmp_path / "a.pth", 224), state)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_network_that_draws_in_other_ways_leaves_the_seed_alone_too(tmp_path):
    torch.save(timm.create_model("pit_ti_224", img_size=64).state_dict(), tmp_path / "a.pth")
    before = torch.get_rng_state()
    load("pit_ti_224", tmp_path / "a.pth")
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize(
    "content",
    [b"", b"<!DOCTYPE html><html>", saved({"w": torch.ones(999)})[:-99], saved(Path()), saved([1, 2])],
    ids=["empty", "page", "cut", "object", "list"],
)
def test_a_file_without_weights_is_called_that(small_cnn, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} holds no weights") as caught:
        load(small_cnn["model"], tmp_path / name)
    assert "weights_only" not in str(caught.getrepr(style="native"))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model": "nonesuch"}, "no model 'nonesuch'"), ({"weights": "gone.pth"}, r"gone\.pth: no such")],
)
def test_a_wrong_model_or_weights_file_is_named(small_cnn, change, message):
    with pytest.raises(InputError, match=message):
        load_network(AppearanceSettings(**small_cnn | change))


def test_a_local_folder_is_read_with_its_own_scaling_of_pixels_at_any_size(tmp_path, monkeypatch):
    original = timm.create_model("test_vit", img_size=160)
    save_model(original, str(tmp_path / "model.safetensors"))
    pixels = dict(mean=[0.1, 0.2, 0.3], std=[0.5, 0.25, 1.0])
    config = dict(
        architecture="test_vit", pretrained_cfg=dict(input_size=[3, 160, 160], fixed_input_size=True)
    )
    config["pretrained_cfg"] |= pixels | dict(classifier="head", num_classes=1000)
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.chdir(tmp_path.parent)
    settings = AppearanceSettings(f"local-dir:{tmp_path.name}", size=64, precision="float32")
    assert settings.model == f"local-dir:{tmp_path}"
    original.eval().set_input_size(64)
    original.reset_classifier(0)
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    scaled = (torch.tensor(image) / 255 - torch.tensor(pixels["mean"])) / torch.tensor(pixels["std"])
    expected = original(scaled.permute(2, 0, 1)[None]).detach()
    np.testing.assert_allclose(FrozenNetwork(settings)([[image]])[0], expected / expected.norm(), atol=2e-3)
