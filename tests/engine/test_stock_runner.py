import copy

import numpy as np
import pytest
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from ocp_mmaction.errors import InputError
from ocp_mmaction.registered import FeatureSequenceDataset


@pytest.fixture
def config(tmp_path):
    """A user's own config, on features whose classes are each other's reverse."""
    rng = np.random.default_rng(0)
    (tmp_path / "features").mkdir()
    for side, count in (("train", 40), ("test", 20)):
        for number in range(count):
            ramp = np.linspace(0, 1, rng.integers(6, 30))[:: 1 - 2 * (number % 2), None]
            features = 0.02 * (ramp + rng.normal(size=8) + rng.normal(0, 0.1, (len(ramp), 8)))
            np.save(tmp_path / f"features/{side}{number}.npy", features)
        (tmp_path / f"{side}.txt").write_text("".join(f"{side}{n}.npy {n % 2}\n" for n in range(count)))

    def loader(side):
        prefix = dict(video=str(tmp_path / "features"))
        dataset = dict(
            type="FeatureSequenceDataset", ann_file=str(tmp_path / f"{side}.txt"), data_prefix=prefix
        )
        return dict(
            batch_size=8, sampler=dict(type="DefaultSampler", shuffle=side == "train"), dataset=dataset
        )

    return Config(
        dict(
            default_scope="mmaction",
            work_dir=str(tmp_path / "run"),
            experiment_name=tmp_path.name,  # or tests of one second share a logger and message hub
            log_level="ERROR",
            randomness=dict(seed=0),
            model=dict(
                type="FeatureRecognizer",
                cls_head=dict(type="OrderAwareConvHead", num_classes=2, in_channels=8),
            ),
            train_dataloader=loader("train"),
            test_dataloader=loader("test"),
            train_cfg=dict(by_epoch=True, max_epochs=5),
            test_cfg={},
            test_evaluator=dict(type="AccMetric"),
            optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.01, momentum=0.9)),
            default_hooks=dict(checkpoint=dict(type="CheckpointHook", interval=5)),
        )
    )


@pytest.mark.parametrize(("hooks", "workers"), [([], 1), ([dict(type="FitStartHook")], 0)])
def test_a_user_s_own_config_learns_order_with_or_without_the_hook(config, tmp_path, hooks, workers):
    config.custom_hooks, config.train_dataloader.num_workers = hooks, workers
    Runner.from_cfg(config).train()
    config.load_from = str(tmp_path / "run/epoch_5.pth")
    assert Runner.from_cfg(config).test()["acc/top1"] == 1


@pytest.mark.parametrize("features", [np.full((9, 8), np.nan), np.ones((9, 7)), np.ones((0, 8))])
def test_a_bad_feature_file_is_named_before_training(config, tmp_path, features):
    np.save(tmp_path / "features/train7.npy", features)
    runner = Runner.from_cfg(config)
    with pytest.raises(InputError, match=r"train7\.npy"):
        runner.train()
    assert runner.message_hub.get_info("iter") is None  # `runner.iter` would build the dataset again


def test_the_dataset_works_without_a_runner(config, tmp_path, monkeypatch):
    monkeypatch.setattr(DefaultScope, "get_current_instance", lambda: None)
    dataset = FeatureSequenceDataset(tmp_path / "test.txt", data_prefix=tmp_path / "features")
    expected = np.load(tmp_path / "features/test1.npy")
    np.testing.assert_allclose(dataset[1]["inputs"]["features"], expected, rtol=1e-6)


def test_a_width_that_the_head_lacks_is_named(config):
    config.model.cls_head.in_channels = 9
    with pytest.raises(InputError, match=r"train\d+\.npy has 8 channels, but the model takes 9"):
        Runner.from_cfg(config).train()


def test_a_label_that_the_head_lacks_is_named(config, tmp_path):
    (tmp_path / "train.txt").write_text("train0.npy 0\ntrain1.npy 1\ntrain2.npy 2\n")
    with pytest.raises(InputError, match=r"train2\.npy has label 2"):
        Runner.from_cfg(config).train()


def test_a_list_without_class_0_is_never_shifted(config, tmp_path):
    config.model.cls_head.num_classes = 3
    (tmp_path / "test.txt").write_text("test0.npy 1\ntest1.npy 2\n")
    runner = Runner.from_cfg(config)
    runner.train()  # labels 0 and 1 mean the same among three classes
    with pytest.raises(InputError, match="among 2 classes, but the head has 3"):
        runner.test()


def test_divergence_stops_training(config):
    config.optim_wrapper.optimizer.lr = 1e30
    with pytest.raises(InputError, match="diverged"):
        Runner.from_cfg(config).train()


@pytest.mark.parametrize("change", [dict(pyramid=(2, 1)), dict(stride=2), dict(pad_ends=True)])
def test_a_checkpoint_under_a_head_with_other_options_stops(config, tmp_path, change):
    Runner.from_cfg(config).train()
    config.load_from = str(tmp_path / "run/epoch_5.pth")
    config.model.cls_head.update(change)
    with pytest.raises(InputError, match=f"its {next(iter(change))} is"):
        Runner.from_cfg(config).test()


@pytest.mark.parametrize("hooks", [[], [dict(type="FitStartHook")]])
def test_a_fusion_that_nothing_can_fit_is_refused(config, hooks):
    config.custom_hooks, config.model.fusion = hooks, dict(type="GlobalFisherFusion")
    with pytest.raises(InputError, match="has not been fitted"):
        Runner.from_cfg(config).train()


def test_a_run_with_a_one_cycle_schedule_resumes(config, tmp_path):
    config.param_scheduler = dict(type="OneCycleLR", eta_max=0.01, total_steps=30, by_epoch=False)
    Runner.from_cfg(config).train()
    config.merge_from_dict({"resume": True, "train_cfg.max_epochs": 6})
    runner = Runner.from_cfg(config)
    runner.train()
    assert runner.iter == 30


def test_each_loader_takes_its_own_side_of_a_list_with_a_split_column(config, tmp_path):
    sides = ["train"] * 30 + ["val"] * 4 + ["test"] * 6
    rows = "".join(f"train{n}.npy,{n % 2},{side}\n" for n, side in enumerate(sides))
    (tmp_path / "all.csv").write_text(f"path,label,split\n{rows}")
    config.train_dataloader.dataset.ann_file = config.test_dataloader.dataset.ann_file = str(
        tmp_path / "all.csv"
    )
    config.update(
        val_dataloader=copy.deepcopy(config.test_dataloader), val_cfg={}, val_evaluator=dict(type="AccMetric")
    )
    runner = Runner.from_cfg(config)
    loaders = runner.train_dataloader, runner.val_dataloader, runner.test_dataloader
    assert [len(loader.dataset) for loader in loaders] == [30, 4, 6]
