"""What users stored with format version 1 opens whole, scores as it did, and trains on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmaction.registry import MODELS, RUNNERS
from mmengine.config import Config
from mmengine.runner import Runner

from ocp_mmaction import Predictor
from ocp_mmaction.features import VideoEncoder, extraction
from tests.released.network import save_weights

V1 = Path(__file__).with_name("v1")
SCORES = json.loads((V1 / "scores.json").read_text())
# From a raw video, another processor rounds the network and the tracker differently.
FROM_VIDEO, FROM_FEATURES = 0.05, 1e-4


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))
    save_weights("weights.pth")


@pytest.fixture
def no_decoding(monkeypatch):
    monkeypatch.delattr(extraction, "read_frames")


def config_of(name, **overrides):
    config = Config.fromfile(f"{name}.py")
    config.merge_from_dict(dict(work_dir="run", log_level="ERROR", **overrides))
    return config


def assert_scores(found, name, tolerance):
    assert len(found) == len(SCORES[name])
    np.testing.assert_allclose(np.log(found), np.log(list(SCORES[name].values())), atol=tolerance, rtol=0)


def inferred(name, checkpoint):
    model = init_recognizer(config_of(name), checkpoint, device="cpu")
    return [inference_recognizer(model, clip).pred_score.tolist() for clip in SCORES[name]]


def scores_in_testing(name, checkpoint):
    dump = [dict(type="DumpResults", out_file_path="scores.pkl")]
    RUNNERS.build(config_of(name, load_from=checkpoint, test_evaluator=dump)).test()
    return [sample["pred_score"].tolist() for sample in np.load("scores.pkl", allow_pickle=True)]


@pytest.mark.parametrize("name", ["fused", "mid_run", "baseline"])
def test_a_checkpoint_scores_as_it_did_on_the_store_with_nothing_computed_again(name, no_decoding):
    assert_scores(scores_in_testing(name, f"{name}.pth"), name, FROM_FEATURES)
    new = {path.parent.name for path in Path("store").rglob("*.np?") if not (V1 / path).exists()}
    assert all(name.startswith(("length-", "digests")) for name in new)


@pytest.mark.parametrize("name", ["fused", "mid_run"])
def test_a_checkpoint_alone_classifies_raw_videos_as_it_did(name):
    answers = Predictor(f"{name}.pth", weights="weights.pth").predict_all(SCORES[name])
    found = [list(answer.scores.values()) for answer in answers]
    np.testing.assert_allclose(found, list(SCORES[name].values()), atol=FROM_VIDEO)


@pytest.mark.parametrize("name", ["baseline", "stock"])
def test_a_checkpoint_of_feature_files_scores_as_it_did_under_its_config(name):
    assert_scores(inferred(name, f"{name}.pth"), name, FROM_FEATURES)


def test_a_run_resumes_to_where_it_would_have_ended(no_decoding):
    RUNNERS.build(config_of("mid_run", resume=True, load_from="mid_run.pth")).train()
    assert_scores(scores_in_testing("mid_run", "run/epoch_4.pth"), "resumed", FROM_FEATURES)


def test_a_run_of_the_stock_runner_resumes_to_where_it_would_have_ended():
    Runner.from_cfg(config_of("stock", resume=True, load_from="stock.pth")).train()
    # Its running statistics now weigh each row of pooled values alike, so its steps are not quite the same.
    expected = np.log(list(SCORES["stock_resumed"].values()))
    np.testing.assert_allclose(np.log(inferred("stock", "run/epoch_4.pth")), expected, rtol=0.1, atol=1e-3)


def test_training_anew_finds_its_encoder_and_features_in_the_store(no_decoding):
    model = RUNNERS.build(config_of("fused")).train()
    stored = {VideoEncoder.load(path).motion.digest for path in Path("store").glob("v1/encoder-*.npz")}
    assert model.description.encoder.motion.digest in stored


def test_an_encoder_file_gives_the_global_vectors_that_it_gave():
    stored = [np.load(path).astype(float) for path in Path("store").glob("v1/global-*/*.npy")]
    encoders = sorted(Path("store").glob("v1/encoder-*.npz"))
    assert len(encoders) == 2
    for path in encoders:
        found = VideoEncoder.load(path)(next(iter(SCORES["fused"])))["global"].astype(float)
        assert max(found @ each / np.linalg.norm(found) / np.linalg.norm(each) for each in stored) > 0.99


def test_a_head_from_a_backbone_scores_as_it_did():
    stored = torch.load("backbone_head.pth", weights_only=True)
    head = MODELS.build(stored["options"]).eval()
    head.load_state_dict(stored["state_dict"])
    torch.testing.assert_close(head(stored["maps"]), stored["scores"], atol=FROM_FEATURES, rtol=0)
