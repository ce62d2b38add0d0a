import copy
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import timm
import torch
from torch.nn import functional as F

from ocp_mmaction import digests
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import AppearanceSettings
from ocp_mmaction.features.networks import (
    FrozenNetwork,
    SlidingWindow,
    WindowBatcher,
    cache,
    engines,
    forms,
    frozen,
    weights,
)

IMAGES = list(np.random.default_rng(0).integers(0, 256, (11, 64, 64, 3), np.uint8))


def run(model, images):
    window = SlidingWindow(batcher := WindowBatcher(model))
    for image in images:
        window.push(image)
    batcher.flush()
    return window.take()


@pytest.mark.parametrize(("precision", "floor"), [("float32", 0.99999), ("bfloat16", 0.999)])
def test_features_are_those_of_a_plain_timm_loop(small_cnn, precision, floor):
    network = timm.create_model(small_cnn["model"]).eval()
    network.load_state_dict(torch.load(small_cnn["weights"]))
    network.reset_classifier(0)
    mean, std = (torch.tensor(network.pretrained_cfg[name]) for name in ("mean", "std"))
    rgb = torch.from_numpy(np.stack(IMAGES)).flip(3) / 255
    expected = F.normalize(network(((rgb - mean) / std).permute(0, 3, 1, 2))).detach().numpy()
    found = run(FrozenNetwork(AppearanceSettings(**small_cnn, precision=precision)), IMAGES)
    assert found.dtype == np.float16
    assert (F.cosine_similarity(torch.tensor(found).float(), torch.tensor(expected)) > floor).all()
    np.testing.assert_allclose(found, expected, atol=1e-3 if precision == "float32" else 2e-2)


def test_a_frame_gets_the_same_features_in_any_batch(small_cnn):
    model = FrozenNetwork(AppearanceSettings(**small_cnn))
    np.testing.assert_array_equal(run(model, IMAGES)[5:6], run(model, IMAGES[5:6]))


def test_a_grid_adds_the_cells_of_the_last_feature_map(small_cnn):
    plain, gridded = (run(FrozenNetwork(AppearanceSettings(**small_cnn, grid=n)), IMAGES) for n in (0, 2))
    width = plain.shape[1]
    np.testing.assert_allclose(gridded[:, :width] * 2**0.5, plain, atol=1e-3)
    means = torch.tensor(gridded[:, width:]).float().view(-1, width, 4).mean(2)
    np.testing.assert_allclose(F.normalize(means), plain, atol=5e-3)


def test_other_weights_than_a_model_was_trained_with_are_refused(small_cnn):
    with pytest.raises(InputError, match="not those that the model was trained with"):
        run(FrozenNetwork(AppearanceSettings(**small_cnn), digest="0" * 32), IMAGES)


@pytest.mark.parametrize(
    ("is_fast", "others", "expected"),
    [(True, "bfloat16", "bfloat16"), (True, "float32", "float32"), (False, "bfloat16", "float32")],
)
def test_auto_is_bfloat16_only_where_every_rank_has_it(small_cnn, monkeypatch, is_fast, others, expected):
    monkeypatch.setattr(forms, "has_fast_bfloat16", lambda device: is_fast)
    monkeypatch.setattr(frozen, "from_all_ranks", lambda own: [others, *own])
    model = FrozenNetwork(AppearanceSettings(**small_cnn))
    run(model, IMAGES[:1])
    model.agree_with_other_ranks()
    assert model.precision == expected
    fixed = FrozenNetwork(AppearanceSettings(**small_cnn, precision=expected))
    np.testing.assert_array_equal(run(model, IMAGES[:1]), run(fixed, IMAGES[:1]))


def test_a_vit_s_grid_holds_each_quarter_s_patch_tokens_in_reading_order(tmp_path):
    name = "vit_wee_patch16_reg1_gap_256"  # its first token is a register, not a patch
    torch.manual_seed(0)
    network = timm.create_model(name, img_size=64, num_classes=0).eval()
    torch.save(network.state_dict(), tmp_path / "vit.pth")
    # A colour for each patch, so that no two tokens are alike.
    images = [cv2.resize(image[:4, :4], (64, 64), interpolation=cv2.INTER_NEAREST) for image in IMAGES[:2]]
    mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    pixels = ((torch.from_numpy(np.stack(images)).flip(3) / 255 - mean) / std).permute(0, 3, 1, 2)
    with torch.no_grad():
        [cells] = network.forward_intermediates(pixels, indices=1, norm=True, intermediates_only=True)
        quarters = [cells[:, :, y : y + 2, x : x + 2].mean((2, 3)) for y in (0, 2) for x in (0, 2)]
        parts = [network(pixels), torch.stack(quarters, dim=2).flatten(1)]
    expected = torch.cat([F.normalize(part) for part in parts], dim=1) / 2**0.5
    settings = AppearanceSettings(name, str(tmp_path / "vit.pth"), size=64, grid=2, precision="float32")
    np.testing.assert_allclose(run(FrozenNetwork(settings), images), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "size", "reason"),
    [
        ("pit_ti_224", 64, "a single vector"),
        ("pit_ti_distilled_224", 64, "2 tokens"),
        ("coat_tiny", 64, "several branches"),
        ("volo_d1_224", 64, "17 tokens"),
        ("crossvit_tiny_240", 240, "several branches"),
        ("test_resnet", 32, "a single vector at size 32"),
    ],
)
def test_a_network_with_no_grid_to_give_is_refused_before_any_frame(tmp_path, name, size, reason):
    options = {} if name == "test_resnet" else {"img_size": size}
    torch.save(timm.create_model(name, **options).state_dict(), tmp_path / "weights.pth")
    settings = AppearanceSettings(name, str(tmp_path / "weights.pth"), size, grid=2, precision="float32")
    with pytest.raises(InputError, match=f"{name} ends in {reason}.*grid=0"):
        WindowBatcher(FrozenNetwork(settings))


def test_a_size_that_the_network_cannot_take_is_named(tmp_path):
    torch.save(timm.create_model("densenet121").state_dict(), tmp_path / "weights.pth")
    with pytest.raises(InputError, match=r"densenet121 cannot run .* appearance\.size=16"):
        WindowBatcher(FrozenNetwork(AppearanceSettings("densenet121", str(tmp_path / "weights.pth"), 16)))


@pytest.fixture
def exported(small_cnn, tmp_path, monkeypatch):
    """A network that has run once with an empty cache, its rows, and a list that notes each later loading."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(digests, "_SETTLED", 0)
    file = shutil.copy(small_cnn["weights"], tmp_path)
    network = FrozenNetwork(
        AppearanceSettings(**small_cnn | dict(weights=file), precision="float32"), device="cpu"
    )
    rows, loads, load = run(network, IMAGES), [], weights.load_network
    monkeypatch.setattr(weights, "load_network", lambda *words: loads.append(words) or load(*words))
    return FrozenNetwork(network.settings, digest=network.digest, device="cpu"), rows, loads


def test_a_trained_model_s_network_starts_without_reading_its_weights_again(exported):
    network, rows, loads = exported
    np.testing.assert_array_equal(run(network, IMAGES), rows)
    np.testing.assert_array_equal(run(copy.deepcopy(network), IMAGES), rows)
    assert not loads


def test_a_new_run_knows_unchanged_weights_without_reading_them_and_notices_changed_ones(exported):
    trained, rows, loads = exported
    np.testing.assert_array_equal(run(FrozenNetwork(trained.settings, device="cpu"), IMAGES), rows)
    assert not loads
    state = torch.load(trained.settings.weights)
    torch.save(state | {"bn1.bias": state["bn1.bias"] + 1}, trained.settings.weights)
    assert FrozenNetwork(trained.settings).digest != trained.digest


def test_changed_weights_are_refused_though_the_cache_has_the_right_ones(exported):
    network, _, _ = exported
    state = torch.load(network.settings.weights)
    torch.save(state | {"bn1.bias": state["bn1.bias"] + 1}, network.settings.weights)
    with pytest.raises(InputError, match="not those that the model was trained with"):
        run(network, IMAGES)


@pytest.mark.parametrize("suffix", ["onnx", "json"])
def test_a_damaged_cache_is_made_again(exported, suffix):
    network, rows, loads = exported
    for path in cache.cache_folder().glob(f"*.{suffix}"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    np.testing.assert_array_equal(run(network, IMAGES), rows)
    assert loads


def test_pytorch_stands_in_where_the_cache_cannot_be_written(exported, tmp_path, monkeypatch, capsys):
    network, rows, _ = exported
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "file"))
    np.testing.assert_allclose(run(network, IMAGES), rows, atol=1e-3)
    assert "runs in PyTorch" in capsys.readouterr().err


def test_an_export_that_gives_other_features_is_not_used(exported, monkeypatch):
    network, rows, _ = exported
    shutil.rmtree(cache.cache_folder())
    start = engines.start_engine
    monkeypatch.setattr(engines, "start_engine", lambda *a: lambda images: start(*a)(images)[..., ::-1])
    np.testing.assert_allclose(run(network, IMAGES), rows, atol=1e-3)
    assert not list(cache.cache_folder().glob("*.onnx"))


def test_int8_is_refused_where_it_would_change_nothing(small_cnn):
    with pytest.raises(InputError, match="no linear layers"):
        run(FrozenNetwork(AppearanceSettings(**small_cnn, precision="int8")), IMAGES)


def test_neither_engine_loads_or_starts_its_telemetry():
    program = (
        "import os, sys; from ocp_mmaction.features.networks import engines;"
        "del os.environ['ORT_DISABLE_TELEMETRY']; engines.import_openvino(); engines.import_onnx_runtime();"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], [name for name in sys.modules if 'o_telemetry' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 []\n"


def test_a_signal_finds_a_stack_after_another_thread_has_dropped_the_networks(exported):
    [path] = cache.cache_folder().glob("*.onnx")
    program = f"""
import gc, signal, threading
from ocp_mmaction.features.networks import engines
held = [engines.start_engine({str(path)!r}, "float32", 1)]
thread = threading.Thread(target=lambda: (held.clear(), gc.collect()))
thread.start(), thread.join()
signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
signal.raise_signal(signal.SIGUSR1)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "handled\n"


def test_a_forked_worker_gives_the_same_rows_without_the_threads_that_it_has_lost(exported):
    network, rows, loads = exported
    run(network, IMAGES)

    def work(_):
        torch.set_num_threads(2)  # at which PyTorch would wait for its parent's threads
        return run(network, IMAGES), len(loads)

    [(found, loaded)] = torch.utils.data.DataLoader([0], num_workers=1, timeout=120, collate_fn=work)
    np.testing.assert_allclose(found, rows, atol=1e-3)
    assert not loaded


def test_what_a_killed_export_left_is_swept_though_nothing_more_is_exported(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    exported = cache.keep_exported(lambda path: path.write_bytes(b"whole"), 1, 1, "key")
    (left := tmp_path / f".partial-{'0' * 32}.onnx").write_bytes(b"half")
    os.utime(left, (0, 0))
    assert cache.find_exported("key") == exported and not left.exists()
