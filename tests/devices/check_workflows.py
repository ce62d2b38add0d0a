"""Whole jobs on the device. A model must answer there as it does on the CPU."""

import copy
import json
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmengine.optim.optimizer import amp_optimizer_wrapper
from mmengine.runner import Runner

from ocp_mmaction import Predictor
from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.engine import FeatureRunner
from ocp_mmaction.models import FeatureRecognizer, preprocessor
from ocp_mmaction.parallel.devices import default_device
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from tests.cli.test_recordings import FPS, NAMES, draw_recording
from tests.models.test_preprocessor import long_videos

QUICK = ["train_cfg.max_epochs=2", "model.cls_head.learning.networks=2", "model.cls_head.learning.steps=20"]


def assert_alike(found, expected, tolerance):
    """Two JSON values, whose fractions may differ by rounding."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair, tolerance)
    else:
        assert found == (pytest.approx(expected, abs=tolerance) if isinstance(expected, float) else expected)


def assert_explained_alike(checkpoint, clip, gpu, tolerance):
    """Rounding may move a maximum among equal windows, so each stream's evidence is summed over time."""
    found, expected = (Predictor(checkpoint, each)(clip, explain=True).explanation for each in (gpu, "cpu"))
    np.testing.assert_allclose(found.evidence.sum(axis=2), expected.evidence.sum(axis=2), atol=tolerance)
    np.testing.assert_allclose(found.scores, expected.scores, atol=tolerance)


@pytest.fixture
def on_both(ocp, gpu, devices_used):
    """Runs a command on the device and on the CPU, each alone, and compares what they print."""

    def run(*words):
        printed = []
        for device in (gpu, "cpu"):
            devices_used.clear()
            lines = ocp(*words, "--json", "--device", device).out.splitlines()
            assert devices_used == {torch.device(device).type}
            printed.append([json.loads(line) for line in lines])
        assert_alike(*printed, tolerance=5e-3)
        return printed[0]

    return run


@pytest.fixture(scope="session")
def ramps(write_ramps, tmp_path_factory):
    """One class is longer, and one label is wrong, which leaves the head's networks something to learn."""
    root = tmp_path_factory.mktemp("ramps")
    write_ramps(root / "train", sizes=(12, 12), steps=16)
    write_ramps(root / "test", sizes=(2, 2), steps=16)
    (root / "train/up/take0.npy").rename(root / "train/down/wrong.npy")
    for path in (root / "train" / "up").iterdir():
        np.save(path, np.load(path).repeat(2, axis=0))
    return root


@pytest.fixture(scope="session")
def feature_model(ocp, gpu, ramps, tmp_path_factory):
    out = tmp_path_factory.mktemp("feature_model")
    words = ramps / "train", "--test", ramps / "test", "--out", out, "--device", gpu
    ocp("train", *words, "--cfg-options", *QUICK, "custom_hooks.0.timeline=False")
    return out


def test_features_train_with_every_branch_and_test_alike(feature_model, ramps, on_both):
    state = torch.load(feature_model / "model.pth", weights_only=True)["state_dict"]
    assert {each.device.type for each in state.values()} == {"cpu"}
    assert {"bank", "outline", "networks"} <= {part for name in state for part in name.split(".")}
    [metrics] = on_both("test", feature_model / "model.pth", ramps / "test")
    assert metrics["top1"] == 1


def test_explanations_and_filters(ocp, gpu, feature_model, ramps, tmp_path, devices_used):
    model = feature_model / "model.pth"
    assert_explained_alike(model, ramps / "test/up/take0.npy", gpu, 5e-3)
    devices_used.clear()
    ocp("filters", model, ramps / "test", "--out", tmp_path / "filters.svg", "--device", gpu)
    assert devices_used == {torch.device(gpu).type}


def test_a_timeline_from_windows(feature_model, ramps, on_both, tmp_path):
    clips = [np.load(ramps / "test" / name / "take0.npy") for name in ("up", "down")]
    np.save(tmp_path / "recording.npy", np.concatenate(clips))
    [record] = on_both("predict", feature_model / "model.pth", tmp_path / "recording.npy", "--window", 16)
    assert record["timeline"]


def test_segments_train_and_test_alike(ocp, gpu, on_both, tmp_path):
    rng, rows = np.random.default_rng(0), ["file,start,end,label"]
    for name in ("ann", "bob", "cat", "dan", "new"):
        features, spans = draw_recording(rng, rng.permutation([0, 1] * 2))
        np.save(tmp_path / f"{name}.npy", features)
        rows += [f'{name}.npy,{start},{end},"{label}"' for start, end, label in spans]
    (tmp_path / "list.csv").write_text("\n".join(rows[:-4]), "utf-8")
    (tmp_path / "new.csv").write_text("\n".join([rows[0], *rows[-4:]]), "utf-8")
    options = "--fps", FPS, "--device", gpu, "--cfg-options", *QUICK, "model.cls_head.learning=None"
    ocp("train", tmp_path / "list.csv", "--out", tmp_path / "out", *options)
    [metrics] = on_both("test", tmp_path / "out/model.pth", tmp_path / "new.csv", "--fps", FPS)
    assert metrics["top1"] == 1
    assert NAMES[0] in ocp("predict", tmp_path / "out/model.pth", tmp_path / "new.npy", "--device", gpu).out


def test_a_batch_that_is_read_a_part_at_a_time(gpu, monkeypatch):
    for name in ("_MOST_VALUES", "_MOST_WITHOUT_KERNELS"):
        monkeypatch.setattr(preprocessor, name, 400)
    model, gradients = FeatureRecognizer(dict(type="OrderAwareConvHead", in_channels=4, num_classes=2)), []
    for twin in (copy.deepcopy(model).to(gpu), model):
        twin(twin.data_preprocessor(long_videos(5), training=True)["inputs"]).square().sum().backward()
        gradients.append([each.grad.cpu() for each in twin.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-2)


@pytest.fixture
def config(ramps, tmp_path):
    data = [f"data.train={ramps / 'test'}", f"data.store={tmp_path / 'store'}", "log_level=ERROR"]
    short = ["train_cfg.max_epochs=4", "default_hooks.checkpoint.interval=2", "model.cls_head.learning=None"]
    return load_config(CONFIGS / "_base_/paper.py", [*data, *short, f"work_dir={tmp_path / 'run'}"])


def weights(path):
    state = read_checkpoint(path)["state_dict"]
    return {name: value for name, value in state.items() if name.startswith("cls_head")}


@pytest.mark.parametrize("first", ["gpu", "cpu"])
def test_a_run_from_either_device_resumes_to_the_same_weights(gpu, config, tmp_path, first):
    config.custom_hooks = []  # so that all is learned by SGD
    with default_device(gpu if first == "gpu" else "cpu"):
        FeatureRunner.from_cfg(config).train()
    expected = weights(tmp_path / "run/epoch_4.pth")
    (tmp_path / "run/epoch_4.pth").unlink()
    config.update(resume=True, load_from=str(tmp_path / "run/epoch_2.pth"))
    with default_device(gpu):
        model = FeatureRunner.from_cfg(config).train()
    assert next(model.parameters()).device.type == torch.device(gpu).type
    torch.testing.assert_close(weights(tmp_path / "run/epoch_4.pth"), expected, atol=1e-3, rtol=1e-3)


def test_the_stock_runner_trains_and_tests(gpu, config, ramps):
    config.pop("runner_type")
    config.model.cls_head.update(num_classes=2, in_channels=6)
    for loader in (config.train_dataloader, config.test_dataloader):
        loader.dataset.ann_file = str(ramps / "test")
    runner = Runner.from_cfg(config)
    assert next(runner.train().parameters()).device.type == torch.device(gpu).type
    assert runner.test()["acc/top1"] == 1


@pytest.fixture
def amp_device(gpu, monkeypatch):
    """A real NVIDIA GPU, or else the CPU with PyTorch's own loss scaler, which mmengine would refuse."""
    if torch.device(gpu).type == "cuda":
        return gpu
    monkeypatch.setattr(amp_optimizer_wrapper, "is_cuda_available", lambda: True)
    monkeypatch.setattr(amp_optimizer_wrapper, "GradScaler", partial(torch.amp.GradScaler, "cpu"))
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "cpu")
    return "cpu"


def test_amp_goes_on_after_an_overflow_in_its_first_step(amp_device, config, monkeypatch):
    # Here, memory that nothing has written holds NaN.
    monkeypatch.setattr(torch, "empty_like", partial(torch.full_like, fill_value=torch.nan))
    config.custom_hooks = []
    scale = dict(init_scale=3e38, backoff_factor=1e-36)
    config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale=scale)
    with default_device(amp_device):
        runner = FeatureRunner.from_cfg(config)
        model = runner.train()
    assert runner.optim_wrapper.loss_scaler.get_scale() < 1e3
    assert all(each.isfinite().all() for each in model.parameters())


@pytest.fixture(scope="session")
def video_model(ocp, gpu, drawn_videos, small_options, tmp_path_factory):
    out, store = tmp_path_factory.mktemp("video_model"), tmp_path_factory.getbasetemp() / "store"
    words = drawn_videos / "train", "--test", drawn_videos / "test", "--out", out, "--store", store
    ocp("train", *words, "--device", gpu, *small_options, "data.appearance.precision=float32", *QUICK)
    return SimpleNamespace(out=out, path=out / "model.pth", clip=drawn_videos / "test/spin-slide/test0.mp4")


def test_a_model_with_fusion_explains_a_video(gpu, video_model):
    assert_explained_alike(video_model.path, video_model.clip, gpu, 0.1)


def test_a_live_stream_gives_the_timeline_of_its_file(gpu, video_model, devices_used):
    predictor = Predictor(video_model.path, gpu)
    live = predictor.live()
    with video_model.clip.open("rb") as stream:
        found = [(each.label, each.end) for each in live.follow(stream)]
    assert devices_used == {torch.device(gpu).type}
    assert found == [
        (each.label, each.end) for each in predictor(video_model.clip, timeline=True).timeline.stretches
    ]


def test_the_frozen_networks_go_where_the_model_goes(gpu, video_model, devices_used):
    with default_device(gpu):
        model = init_recognizer(video_model.out / "config.py", str(video_model.path), device="cpu")
        scores = []
        for device in ("cpu", gpu):
            devices_used.clear()
            scores.append(inference_recognizer(model, str(video_model.clip)).pred_score.cpu())
            assert devices_used == {torch.device(device).type}
            model.to(gpu)
    torch.testing.assert_close(*scores, atol=0.05, rtol=0)
