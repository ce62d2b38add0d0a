import numpy as np
import pytest
import timm
import torch
from torch import nn

from ocp_mmaction.features import AppearanceSettings
from ocp_mmaction.features.networks import FrozenNetwork, engines
from ocp_mmaction.features.networks.int8 import quantise


def test_a_case_worked_by_hand():
    layer = nn.Sequential(nn.Linear(2, 1))
    layer[0].weight.data, layer[0].bias.data = torch.tensor([[6.3, -0.26]]), torch.tensor([1.0])
    assert quantise(layer) == 1
    # The weights' step is 0.1, so they become 6.3 and -0.3. The tokens' steps are 0.01 and 2.
    found = layer(torch.tensor([[1.27, 0.014], [3.1, -254.0], [0.0, 0.0]]))
    np.testing.assert_allclose(found[:, 0], [1.27 * 6.3 - 0.003 + 1, 4 * 6.3 + 254 * 0.3 + 1, 1], rtol=1e-5)


def test_the_integer_kernel_follows_the_definition_even_where_every_product_is_at_its_largest(tmp_path):
    torch.manual_seed(0)
    layer = nn.Sequential(nn.Linear(64, 48))
    layer[0].weight.data[:2] = torch.tensor([[1.0], [-1.0]])
    tokens = torch.randn(3, 5, 64) * torch.logspace(-3, 3, 5)[:, None]
    tokens[0, 0] = 1
    quantise(layer)
    engines.export(layer, tokens.numpy(), tmp_path / "a.onnx")
    found = engines.start_engine(tmp_path / "a.onnx", "int8", threads=1)(tokens.numpy())
    np.testing.assert_allclose(found, layer(tokens), rtol=1e-4, atol=1e-4)


def test_patches_are_embedded_as_the_convolution_does_when_they_do_not_fill_the_frame():
    torch.manual_seed(0)
    layer, pixels = nn.Sequential(nn.Conv2d(3, 8, (4, 5), (4, 5))), torch.randn(2, 3, 14, 17)
    expected = layer(pixels).detach()
    quantise(layer)
    assert 0 < (layer(pixels) - expected).norm() / expected.norm() < 0.02


def test_a_transformer_in_int8_is_near_float32_and_the_same_in_any_batch(tmp_path, capsys):
    torch.manual_seed(0)
    torch.save(timm.create_model("test_vit", img_size=64).state_dict(), tmp_path / "a.pth")
    exact, rounded = (
        FrozenNetwork(AppearanceSettings("test_vit", str(tmp_path / "a.pth"), 64, 2, precision), device="cpu")
        for precision in ("float32", "int8")
    )
    windows = np.random.default_rng(0).integers(0, 256, (5, 1, 64, 64, 3), np.uint8)
    found, expected = rounded(windows).astype(float), exact(windows).astype(float)
    assert np.linalg.norm(found - expected, axis=2) == pytest.approx(0.02, abs=0.019)
    np.testing.assert_array_equal(rounded(windows[3:4]), found[3:4])
    assert "runs in PyTorch" not in capsys.readouterr().err
