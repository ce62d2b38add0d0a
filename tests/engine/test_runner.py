import pickle
import re
import shutil
import time
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer
from mmaction.registry import RUNNERS
from mmengine.config import Config
from mmengine.dataset import Compose

from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.engine import runner as runner_module
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.motion import MotionCodebook
from ocp_mmaction.files import claimed
from ocp_mmaction.registered import FeatureRecognizer

FUSED = {
    "model.fusion": dict(type="GlobalFisherFusion"),
    "default_hooks.checkpoint": dict(type="CheckpointHook", interval=2, max_keep_ckpts=5),
    "train_dataloader.batch_size": 3,
}


@pytest.fixture(scope="module")
def trained(make_config, tmp_path_factory):
    """The work_dir of a fused model, with checkpoints after epochs 2 and 4."""
    work_dir = tmp_path_factory.mktemp("trained")
    RUNNERS.build(make_config(work_dir, **FUSED)).train()
    return work_dir


@pytest.fixture
def run_test(make_config, trained, tmp_path):
    def run(checkpoint=trained / "epoch_4.pth", **overrides):
        return RUNNERS.build(
            make_config(tmp_path / "test", load_from=str(checkpoint), **FUSED | overrides)
        ).test()

    return run


@pytest.fixture
def feature_files(tmp_path):
    """Overrides for `train` and `test` folders of three feature files a class."""
    rng = np.random.default_rng(0)
    for side, name, number in product(("train", "test"), "ab", range(3)):
        (tmp_path / side / name).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / side / name / f"{number}.npy", rng.normal(size=(8, 4)))
    return {f"data.{side}": str(tmp_path / side) for side in ("train", "test")}


def weights(path):
    return read_checkpoint(path)["state_dict"]


def test_sgd_moves_the_filters_and_the_classifier_but_not_the_scales(trained):
    early, late = weights(trained / "epoch_2.pth"), weights(trained / "epoch_4.pth")
    moved = {name for name in early if not torch.equal(early[name], late[name])}
    assert moved == {
        f"cls_head.{layer}.{part}" for layer in ("pooling.filters", "fc_cls") for part in ("weight", "bias")
    }


def test_a_resumed_run_ends_where_an_uninterrupted_one_does(make_config, trained, tmp_path):
    RUNNERS.build(make_config(tmp_path, resume=True, load_from=str(trained / "epoch_2.pth"), **FUSED)).train()
    torch.testing.assert_close(
        weights(tmp_path / "epoch_4.pth"), weights(trained / "epoch_4.pth"), rtol=0, atol=0
    )


def test_a_raw_video_gets_the_score_that_testing_gave_it_however_it_arrives(
    run_test, make_config, trained, tmp_path
):
    checkpoint, dump = str(trained / "epoch_4.pth"), tmp_path / "scores.pkl"
    metrics = run_test(
        test_evaluator=[dict(type="AccMetric"), dict(type="DumpResults", out_file_path=str(dump))]
    )
    assert metrics == {"acc/top1": 1, "acc/top5": 1, "acc/mean1": 1}
    model = init_recognizer(make_config(tmp_path, **FUSED), checkpoint, device="cpu")
    steps = ["ExtractTrajectories", "EncodeFisherVectors", "ExtractAppearance"]
    transforms = Compose(
        [*(dict(type=step, encoder=checkpoint) for step in steps), dict(type="PackFeatureInputs")]
    )
    alone = FeatureRecognizer.from_checkpoint(checkpoint)
    packing = Compose(model.cfg.test_pipeline)
    for sample in pickle.loads(dump.read_bytes()):
        for recognizer, pipeline in ((model, None), (model, transforms), (alone, packing)):
            found = inference_recognizer(recognizer, sample["filename"], pipeline).pred_score
            torch.testing.assert_close(found.log(), sample["pred_score"].log(), rtol=0, atol=1e-4)


def test_testing_in_an_empty_store_fits_nothing(run_test, tmp_path, monkeypatch):
    monkeypatch.delattr(MotionCodebook, "fit")
    assert run_test(**{"data.store": str(tmp_path / "store"), "data.train": "gone"})["acc/top1"] == 1
    assert not list(tmp_path.glob("store/*/encoder*"))


def test_testing_on_training_videos_stops_even_under_other_names(run_test, drawn_videos, tmp_path):
    renamed = shutil.copytree(drawn_videos / "train", tmp_path / "renamed")
    for path in renamed.glob("*/*"):
        path.rename(path.with_stem(f"copy-{path.stem}"))
    for folder in (drawn_videos / "train", renamed):
        with pytest.raises(InputError, match="8 of the 8 test clips are training clips"):
            run_test(**{"data.test": str(folder)})


def test_a_lone_copy_across_the_sides_is_reported(run_test, drawn_videos, tmp_path, capsys):
    test = shutil.copytree(drawn_videos / "test", tmp_path / "videos")
    shutil.copy(drawn_videos / "train/slide-spin/train0.mp4", test / "slide-spin/again.mp4")
    run_test(**{"data.test": str(test)})
    assert "again.mp4" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["cls_head.fc_cls.weight", "fusion.mix", "description.trained_on"])
def test_a_checkpoint_with_missing_weights_stops(run_test, trained, tmp_path, name):
    state = weights(trained / "epoch_4.pth")
    del state[name]
    torch.save({"state_dict": state}, tmp_path / "broken.pth")
    with pytest.raises(InputError, match=name.rpartition(".")[2]):
        run_test(tmp_path / "broken.pth")


@pytest.mark.parametrize("change", [{"interval": 4}, {"stride": 2}, {"pyramid": (2, 1)}, {"num_classes": 5}])
def test_a_checkpoint_under_another_head_stops(run_test, change):
    with pytest.raises(InputError, match=next(iter(change))):
        run_test(**{"model.cls_head": change})


def test_a_checkpoint_cannot_choose_what_is_built(trained, tmp_path):
    state = weights(trained / "epoch_4.pth")
    text = state["cls_head.options"].numpy().tobytes().replace(b"OrderAwareConvHead", b"builtins.print")
    state["cls_head.options"] = torch.tensor(list(text), dtype=torch.uint8)
    torch.save({"state_dict": state}, tmp_path / "other.pth")
    with pytest.raises(InputError, match="a head of its own"):
        FeatureRecognizer.from_checkpoint(tmp_path / "other.pth")


def test_a_trained_model_is_not_overwritten_unasked(make_config, trained):
    with pytest.raises(InputError, match="--resume"):
        RUNNERS.build(make_config(trained, **FUSED)).train()


@pytest.mark.parametrize("change", ["fewer", "more", "relabelled"])
def test_resuming_on_other_training_clips_stops(make_config, feature_files, tmp_path, change):
    RUNNERS.build(make_config(tmp_path / "run", **feature_files)).train()
    clip = tmp_path / "train/a/0.npy"
    if change == "fewer":
        clip.unlink()
    elif change == "more":
        np.save(clip.with_stem("new"), np.load(clip) + 1)
    else:
        clip.rename(tmp_path / "train/b/moved.npy")
    with pytest.raises(InputError, match="trained on other clips"):
        RUNNERS.build(make_config(tmp_path / "run", resume=True, **feature_files)).train()


def test_a_model_that_started_from_another_resumes_on_its_own_clips(make_config, feature_files, tmp_path):
    RUNNERS.build(make_config(tmp_path / "first", **feature_files)).train()
    (tmp_path / "train/a/0.npy").unlink()
    config = make_config(tmp_path / "second", load_from=str(tmp_path / "first/epoch_4.pth"), **feature_files)
    RUNNERS.build(config).train()
    config.merge_from_dict({"resume": True, "load_from": None, "train_cfg.max_epochs": 5})
    assert len(RUNNERS.build(config).train().description.trained_on) == 6


def test_weights_alone_cannot_be_resumed(make_config, trained, tmp_path):
    torch.save({"state_dict": weights(trained / "epoch_2.pth")}, tmp_path / "model.pth")
    with pytest.raises(InputError, match="no state of training"):
        RUNNERS.build(make_config(tmp_path, resume=True, load_from=str(tmp_path / "model.pth"))).train()


def test_runners_of_one_second_keep_their_logs_apart(make_config, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    runners = {name: RUNNERS.build(make_config(tmp_path / name)) for name in "ab"}
    for name, runner in runners.items():
        runner.logger.error(f"from runner {name}")
    for name in runners:
        [log] = (tmp_path / name).rglob("*.log")
        assert re.findall(r"from runner (\w)", log.read_text()) == [name]
    assert runners["a"].message_hub is not runners["b"].message_hub


def test_damaged_feature_files_are_all_listed_or_skipped(make_config, feature_files, tmp_path):
    for name in ("train/a/0.npy", "test/b/1.npy"):
        (tmp_path / name).write_text(name)
    config = make_config(tmp_path / "run", **feature_files)
    with pytest.raises(InputError, match="2 clips cannot be used"):
        RUNNERS.build(config).train()
    config.data.skip_bad = True
    runner = RUNNERS.build(config)
    runner.train()
    assert runner.test()["skipped"] == 1


def test_all_bad_videos_are_listed_before_training_or_skipped_and_counted(
    make_config, drawn_videos, tmp_path
):
    videos = shutil.copytree(drawn_videos, tmp_path / "videos")
    (videos / "train/slide-spin/empty.mp4").touch()
    (videos / "test/slide-spin/text.avi").write_text("not a video")
    config = make_config(
        tmp_path / "run", **{"data.train": str(videos / "train"), "data.test": str(videos / "test")}
    )
    with pytest.raises(InputError, match=r"(?s)2 clips.*text\.avi.*empty\.mp4.*skip_bad"):
        RUNNERS.build(config).train()
    config.data.skip_bad = True
    runner = RUNNERS.build(config)
    runner.train()
    assert runner.test()["skipped"] == 1


def test_a_split_has_its_own_default_work_dir(make_config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    official = {"data": dict(layout="ucf101", root="data", train=None, test=None, split=2)}
    assert Path(RUNNERS.build(make_config("./work_dirs/paper", **official)).work_dir).name == "paper_split2"
    assert Path(RUNNERS.build(make_config("mine", **official)).work_dir).name == "mine"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"data.spilt": 2}, r"data\.spilt is not a setting.*split"),
        ({"data.motion.k": 2}, r"data\.motion\.k is not a setting"),
        ({"data.step": 0}, "step must be"),
        ({"data.split": 2}, r"data\.split needs data\.layout"),
        ({"data.appearance": None, "data.motion.reduction": None}, "no features"),
        ({"data.motion": "yes"}, "holds settings"),
        ({"data.motion.mirror": "no"}, "True or False"),
    ],
)
def test_a_wrong_setting_is_named(make_config, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        RUNNERS.build(make_config(tmp_path, **override))


def test_the_encoder_never_sees_the_fold_that_it_is_tested_on(make_config, tmp_path, monkeypatch):
    seen, fit = [], MotionCodebook.fit
    monkeypatch.setattr(
        MotionCodebook, "fit", lambda videos, *rest: seen.append(len(videos)) or fit(videos, *rest)
    )
    digests = set()
    for fold in (1, 2):
        config = make_config(
            tmp_path / str(fold), **{"data.fold": fold, "data.folds": 2, "train_cfg.max_epochs": 1}
        )
        model = RUNNERS.build(config).train()
        digests.add(model.description.encoder.motion.digest)
        assert len(model.description.trained_on) == 4
    assert seen == [4, 4]
    assert len(digests) == 2


def test_a_feature_file_scores_as_its_video_does(make_config, drawn_videos, tmp_path):
    config = make_config(tmp_path)
    RUNNERS.build(config).train()
    model = init_recognizer(config, str(tmp_path / "epoch_4.pth"), device="cpu")
    video = str(drawn_videos / "test/spin-slide/test0.mp4")
    np.save(tmp_path / "clip.npy", np.hstack(list(model.encode(video).values())))
    from_file, from_video = (
        inference_recognizer(model, path) for path in (str(tmp_path / "clip.npy"), video)
    )
    torch.testing.assert_close(from_file.pred_score, from_video.pred_score)


def test_a_moved_work_dir_resumes_and_its_config_forgets_the_flag(make_config, trained, tmp_path):
    shutil.copy(trained / "epoch_2.pth", tmp_path)
    (tmp_path / "last_checkpoint").write_text("/gone/epoch_2.pth")
    RUNNERS.build(make_config(tmp_path, resume=True, **FUSED)).train()
    torch.testing.assert_close(weights(tmp_path / "epoch_4.pth"), weights(trained / "epoch_4.pth"))
    assert not {"resume", "load_from"} & set(Config.fromfile(tmp_path / "paper.py"))


def test_a_refused_resume_keeps_the_record_of_training(make_config, trained):
    before = (trained / "paper.py").read_text()
    with pytest.raises(InputError, match="interval"):
        RUNNERS.build(make_config(trained, resume=True, **FUSED | {"model.cls_head.interval": 4})).train()
    assert (trained / "paper.py").read_text() == before


def test_overwriting_leaves_no_checkpoint_of_the_earlier_run(make_config, trained, tmp_path):
    shutil.copy(trained / "epoch_4.pth", tmp_path)
    RUNNERS.build(make_config(tmp_path, overwrite=True, **{"train_cfg.max_epochs": 1})).train()
    assert [path.name for path in tmp_path.glob("*.pth")] == ["epoch_1.pth"]
    assert "overwrite" not in Config.fromfile(tmp_path / "paper.py")


def test_a_validation_loop_without_clips_is_refused(make_config, tmp_path):
    config = make_config(tmp_path)
    config.update(val_cfg={}, val_dataloader=config.test_dataloader, val_evaluator=config.test_evaluator)
    with pytest.raises(InputError, match=r"data\.fold"):
        RUNNERS.build(config).train()


@pytest.mark.parametrize(("steps", "change"), [(1, 0), (12, 0), (12, 1e-4), (12, 1e-2)])
def test_clips_that_hardly_change_over_time_train(make_config, tmp_path, steps, change):
    rng = np.random.default_rng(0)
    for side, label, number in product(("train", "test"), range(3), range(15)):
        (tmp_path / side / str(label)).mkdir(parents=True, exist_ok=True)
        still = rng.normal(size=32) + 4 * (np.arange(32) % 3 == label)
        np.save(tmp_path / side / f"{label}/{number}.npy", still + rng.normal(0, change, (steps, 32)))
    sides = {f"data.{side}": str(tmp_path / side) for side in ("train", "test")}
    runner = RUNNERS.build(make_config(tmp_path / "run", **sides))
    runner.train()
    assert runner.test()["acc/top1"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"custom_hooks": []}, "fitted by FitStartHook"),
        ({"model.cls_head": dict(_delete_=True, type="BaselinePoolingHead", pooling="gru")}, "gru or conv"),
        ({"model.cls_head": dict(_delete_=True, type="BaselinePoolingHead", pooling="conv")}, "gru or conv"),
        ({"data.motion": None}, "needs motion"),
    ],
)
def test_a_fusion_that_would_stay_off_is_refused_before_any_extraction(
    make_config, tmp_path, change, message
):
    config = make_config(tmp_path, **FUSED | change | {"data.store": str(tmp_path / "store")})
    with pytest.raises(InputError, match=message):
        RUNNERS.build(config).train()
    assert not (tmp_path / "store").exists()


def test_going_on_with_more_clips_refits_the_fusion_and_keeps_the_head(
    make_config, trained, drawn_videos, tmp_path
):
    videos = shutil.copytree(drawn_videos / "train", tmp_path / "videos")
    # Under the wrong class, where only a fusion that has been fitted on it would put it.
    new = shutil.copy(drawn_videos / "test/slide-spin/test0.mp4", videos / "spin-slide/new.mp4")
    more = {"data.train": str(videos), "data.test": None, "optim_wrapper.optimizer.lr": 0}
    before = FeatureRecognizer.from_checkpoint(trained / "epoch_4.pth")
    config = make_config(tmp_path / "run", load_from=str(trained / "epoch_4.pth"), **FUSED | more)
    after = RUNNERS.build(config).train()
    vector = torch.from_numpy(before.encode(new)["global"])[None]
    assert [model.fusion.margins(vector).argmax() for model in (before, after)] == [0, 1]
    torch.testing.assert_close(after.cls_head.state_dict(), before.cls_head.state_dict())


def test_a_model_is_whole_when_it_is_built_and_its_checkpoint_is_read_once(
    make_config, trained, tmp_path, monkeypatch
):
    reads = []
    monkeypatch.setattr(
        Path, "read_bytes", lambda path, read=Path.read_bytes: reads.append(path) or read(path)
    )
    runner = RUNNERS.build(make_config(tmp_path, load_from=str(trained / "epoch_4.pth"), **FUSED))
    assert runner.model.cls_head(torch.ones(1, 9, 1)).shape == (1, 2)
    runner.test()
    assert reads.count(trained / "epoch_4.pth") == 1


def test_a_second_job_in_one_work_dir_is_refused_at_once(make_config, tmp_path, monkeypatch):
    monkeypatch.delattr(runner_module, "survey_splits")
    with claimed(tmp_path, ""), pytest.raises(InputError, match="Another job"):
        RUNNERS.build(make_config(tmp_path)).train()


def test_a_user_s_file_that_is_named_like_the_config_is_not_replaced(make_config, tmp_path):
    (tmp_path / "paper.py").write_text("mine")
    with pytest.raises(InputError, match=r"would replace .*paper\.py"):
        RUNNERS.build(make_config(tmp_path)).train()
    assert (tmp_path / "paper.py").read_text() == "mine"


def test_nothing_is_tracked_that_nothing_reads(make_config, drawn_videos, tmp_path, monkeypatch):
    monkeypatch.delattr("ocp_mmaction.features.extraction.FrameTracker")
    config = make_config(tmp_path, **{"data.motion.reduction": None, "data.store": str(tmp_path / "store")})
    RUNNERS.build(config).train()
    model = init_recognizer(config, str(tmp_path / "epoch_4.pth"), device="cpu")
    assert len(inference_recognizer(model, str(drawn_videos / "test/spin-slide/test0.mp4")).pred_score) == 2


def test_validation_clips_judge_the_start_and_are_never_test_clips(make_config, feature_files, tmp_path):
    val = {"data.val": feature_files.pop("data.test"), "data.test": None}
    config = make_config(tmp_path / "run", **feature_files | val)
    config.update(val_cfg={}, val_dataloader=config.test_dataloader, val_evaluator=config.test_evaluator)
    config.log_level = "INFO"
    runner = RUNNERS.build(config)
    runner.train()
    log = next((tmp_path / "run").rglob("*.log")).read_text()
    assert "on 6 validation videos" in log
    assert "Epoch(val)" in log
    assert len(runner.train_dataloader.dataset) == 6
    config.merge_from_dict({"data.test": val["data.val"], "load_from": str(tmp_path / "run/epoch_4.pth")})
    with pytest.raises(InputError, match="or validation clips"):
        RUNNERS.build(config).test()
