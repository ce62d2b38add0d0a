import numpy as np
import pytest
import timm
import torch
from torch.nn import functional as F

from ocp_mmaction.errors import InputError
from ocp_mmaction.features import AppearanceSettings, appearance
from ocp_mmaction.features.appearance import AppearanceModel, FrameBatcher

IMAGES = list(np.random.default_rng(0).integers(0, 256, (11, 64, 64, 3), np.uint8))


def run(model, images):
    batcher = FrameBatcher(model)
    futures = [batcher.submit(image) for image in images]
    batcher.flush()
    return np.stack([future.result() for future in futures])


@pytest.mark.parametrize(("precision", "floor"), [("float32", 0.99999), ("bfloat16", 0.999)])
def test_features_are_those_of_a_plain_timm_loop(small_cnn, precision, floor):
    network = timm.create_model(small_cnn["model"]).eval()
    network.load_state_dict(torch.load(small_cnn["weights"]))
    network.reset_classifier(0)
    mean, std = (torch.tensor(network.pretrained_cfg[name]) for name in ("mean", "std"))
    rgb = torch.from_numpy(np.stack(IMAGES)).flip(3) / 255
    expected = F.normalize(network(((rgb - mean) / std).permute(0, 3, 1, 2))).detach().numpy()
    found = run(AppearanceModel(AppearanceSettings(**small_cnn, precision=precision)), IMAGES)
    assert found.dtype == np.float16
    assert (F.cosine_similarity(torch.tensor(found).float(), torch.tensor(expected)) > floor).all()
    np.testing.assert_allclose(found, expected, atol=1e-3 if precision == "float32" else 2e-2)


def test_a_frame_gets_the_same_features_in_any_batch(small_cnn):
    model = AppearanceModel(AppearanceSettings(**small_cnn))
    np.testing.assert_array_equal(run(model, IMAGES)[5:6], run(model, IMAGES[5:6]))


def test_a_grid_adds_the_cells_of_the_last_feature_map(small_cnn):
    plain, gridded = (run(AppearanceModel(AppearanceSettings(**small_cnn, grid=n)), IMAGES) for n in (0, 2))
    width = plain.shape[1]
    np.testing.assert_allclose(gridded[:, :width] * 2**0.5, plain, atol=1e-3)
    means = torch.tensor(gridded[:, width:]).float().view(-1, width, 4).mean(2)
    np.testing.assert_allclose(F.normalize(means), plain, atol=5e-3)


def test_other_weights_than_a_model_was_trained_with_are_refused(small_cnn):
    with pytest.raises(InputError, match="not those that the model was trained with"):
        run(AppearanceModel(AppearanceSettings(**small_cnn), digest="0" * 32), IMAGES)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model": "nonesuch"}, "no model 'nonesuch'"), ({"weights": "gone.pth"}, r"gone\.pth: no such")],
)
def test_a_wrong_model_or_weights_file_is_named(small_cnn, change, message):
    with pytest.raises(InputError, match=message):
        run(AppearanceModel(AppearanceSettings(**small_cnn | change)), IMAGES)


@pytest.mark.parametrize(
    ("is_fast", "others", "expected"),
    [(True, "bfloat16", "bfloat16"), (True, "float32", "float32"), (False, "bfloat16", "float32")],
)
def test_auto_is_bfloat16_only_where_every_rank_has_it(small_cnn, monkeypatch, is_fast, others, expected):
    monkeypatch.setattr(appearance, "_has_fast_bfloat16", lambda device: is_fast)
    monkeypatch.setattr(appearance, "from_all_ranks", lambda own: [others, *own])
    model = AppearanceModel(AppearanceSettings(**small_cnn))
    run(model, IMAGES[:1])
    model.agree_with_other_ranks()
    assert model.precision == expected
    fixed = AppearanceModel(AppearanceSettings(**small_cnn, precision=expected))
    np.testing.assert_array_equal(run(model, IMAGES[:1]), run(fixed, IMAGES[:1]))
