"""A frozen network of each library gives on the device the rows that it gives on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ocp_mmaction.features import AppearanceSettings
from ocp_mmaction.features.networks import FrozenNetwork
from ocp_mmaction.features.networks.interface import FrameFeatures, load_network
from tests.backbones.test_frozen import recognizer
from tests.features.networks.test_from_transformers import xclip  # noqa: F401


@pytest.fixture
def settings(request, small_cnn, tmp_path):
    if request.param == "timm":
        return AppearanceSettings(**small_cnn, grid=2)
    if request.param == "mmaction2":
        return recognizer("slowonly", tmp_path)[0]
    request.getfixturevalue("xclip")
    return AppearanceSettings(str(tmp_path), size=48, grid=2)


@pytest.mark.parametrize(
    ("settings", "precision", "least_cosine"),
    [
        ("timm", "float32", 0.999),
        ("timm", "auto", 0.995),
        ("mmaction2", "float32", 0.999),
        ("transformers", "bfloat16", 0.995),
        ("transformers", "int8", 0.995),
    ],
    indirect=["settings"],
)
def test_rows_are_the_cpus(gpu, settings, precision, least_cosine, devices_used):
    network = FrozenNetwork(replace(settings, precision=precision), device="cpu").on(gpu)
    shape = 2, network.frames, settings.size, settings.size, 3
    windows = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    found = network(windows)
    assert devices_used == {torch.device(gpu).type}
    expected = FrameFeatures(load_network(settings), settings.grid)(torch.from_numpy(windows))
    assert (found * expected.detach().numpy()).sum(axis=2).min() > least_cosine
