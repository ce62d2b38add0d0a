import csv
import json
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np
import pytest
import torch
from mmengine.config import Config
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.metrics.pairwise import cosine_similarity

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.features import filling, store
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.video import write_video
from ocp_mmaction.workflows import results, training
from ocp_mmaction.workflows.scripts import run_script


def metrics_in(out):
    return json.loads((out / "metrics.json").read_text())


def predictions_in(out):
    with (out / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_order_shows_as_a_gap_to_average_pooling(feature_run):
    metrics = metrics_in(feature_run.out)
    assert (metrics["train_clips"], metrics["test_clips"], metrics["fused"]) == (40, 10, False)
    assert metrics["top1"] == 1
    assert metrics["average_pooling"]["top1"] <= 0.8
    assert "100.0%" in feature_run.printed.out
    assert f"{metrics['average_pooling']['top1']:.1%}" in feature_run.printed.out


def test_it_leaves_the_results_alone_and_prints_a_few_lines(feature_run):
    names = "config.py confusion.png metrics.json model.pth predictions.csv test.csv train.csv"
    assert sorted(path.name for path in feature_run.out.iterdir()) == names.split()
    printed = feature_run.printed.out + feature_run.printed.err
    assert "mmengine" not in printed
    assert len(printed.splitlines()) < 20


def test_names_and_paths_stay_text(feature_run):
    config = Config.fromfile(feature_run.out / "config.py")
    assert config.data.train == str(feature_run.out / "train.csv")
    assert read_set(config.data.train).classes == feature_run.names
    assert "down" not in (feature_run.out / "config.py").read_text()
    assert not any(cell.startswith("=") for row in predictions_in(feature_run.out) for cell in row.values())


def test_the_config_trains_again_from_another_folder(feature_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_RANK", "0")  # which the script would set for good
    monkeypatch.setattr(sys, "argv", ["train.py", str(feature_run.out / "config.py")])
    run_script("train")
    assert list(tmp_path.glob("work_dirs/config/*.pth"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("test config.py model.pth --show-dir shown", "ocp predict"),
        ("test config.py model.pth --dump scores.json", "ends in .pkl"),
        ("train nowhere.py", "nowhere.py"),
        pytest.param(
            "train config.py --amp",
            "needs a GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="--amp works here"),
        ),
    ],
)
def test_the_scripts_answer_unusable_flags_with_a_message(feature_run, tmp_path, monkeypatch, words, message):
    shutil.copy(feature_run.out / "config.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(sys, "argv", words.split())
    with pytest.raises(SystemExit, match=message):
        run_script(sys.argv[0])


def test_a_model_is_never_overwritten_unasked(ocp, feature_run):
    before = (feature_run.out / "model.pth").stat().st_mtime_ns
    assert "--overwrite" in ocp("train", feature_run.clips, "--out", feature_run.out, fails=True).err
    assert (feature_run.out / "model.pth").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    "options",
    [
        dict(sizes=(2, 2), width=1),
        dict(sizes=(40, 4), scale=1e6),
        dict(sizes=(4, 4), steps=2, scale=1e-6),
        dict(sizes=(4, 4), steps=4, width=300),
    ],
    ids=str,
)
def test_features_of_any_size_and_scale_train(ocp, write_ramps, tmp_path, options):
    ocp("train", write_ramps(tmp_path / "clips", **options), "--out", tmp_path / "out")
    assert metrics_in(tmp_path / "out")["top1"] == 1


def test_metrics_agree_with_scikit_learn_on_the_predictions(ocp, write_ramps, tmp_path):
    test = write_ramps(tmp_path / "test", sizes=(5, 2))
    (test / "down" / "take4.npy").rename(test / "up" / "mislabelled.npy")
    ocp("train", write_ramps(tmp_path / "train"), "--test", test, "--out", tmp_path / "out")
    metrics, rows = metrics_in(tmp_path / "out"), predictions_in(tmp_path / "out")
    columns = [[row[name] for row in rows] for name in ("label", "predicted")]
    assert metrics["top1"] == pytest.approx(accuracy_score(*columns))
    assert metrics["mean_class_accuracy"] == pytest.approx(balanced_accuracy_score(*columns))
    assert metrics["confusion"] == [[4, 0], [1, 2]]


def test_bad_clips_stop_it_or_are_counted_and_groups_stay_together(ocp, write_ramps, tmp_path):
    clips, out = write_ramps(tmp_path / "clips"), tmp_path / "out"
    (clips / "up" / "take3.npy").write_bytes(b"broken")
    np.save(clips / "down" / "take4.npy", np.full((5, 6), np.nan))
    command = ["train", clips, "--out", out, "--group-pattern", r"take\d"]
    refusal = ocp(*command, fails=True).err
    assert all(word in refusal for word in ("take3.npy", "take4.npy", "--skip-bad"))
    ocp(*command, "--skip-bad")
    assert metrics_in(out)["skipped_clips"] == [str(clips / "down/take4.npy"), str(clips / "up/take3.npy")]
    train, test = (
        {clip.path.name for clip in read_set(out / name).clips} for name in ("train.csv", "test.csv")
    )
    assert not train & test


@pytest.mark.parametrize(
    ("sizes", "words", "message"),
    [
        ((5, 1), "clips --out out", "up: 1 clip from 1 source"),
        ((5, 0), "clips --out out", "only one class"),
        ((5, 5), "clips --out clips/out", "would pass for a class"),
        ((5, 5), "train.csv --out . --overwrite", "would replace your list"),
        ((5, 5), "clips/up clips/down --out out", "one path too many"),
        ((5, 5), "clips --test clips --out out", "are training clips too"),
        ((5, 5), "clips --out out --cfg-options model.cls_head.intervals=2", "intervals"),
        ((5, 5), "clips --out out --cfg-options model.cls_head.pyramid=(1,2", "is no override"),
        ((5, 5), "clips --out out --cfg-options data.step.every=2", "is no override"),
        ((5, 5), "clips --out out --weights clips/up/take0.npy", "--weights does not apply"),
        ((5, 5), "clips --out out --weights a.pth --cfg-options data.appearance=None", "which is None"),
        ((5, 5), "clips --out out --mirror", "--mirror does not apply"),
        ((5, 5), "clips --out out --mirror --cfg-options data.motion=None", "is for trajectories"),
        ((5, 5), "nowhere --out out", "nowhere"),
    ],
)
def test_mistakes_get_a_message(ocp, write_ramps, tmp_path, monkeypatch, sizes, words, message):
    monkeypatch.chdir(tmp_path)
    write_ramps(tmp_path / "clips", sizes)
    assert message in ocp("train", *words.split(), fails=True).err
    assert not list(tmp_path.rglob("*.pth"))


def test_videos_have_no_axis_of_time_to_choose(ocp, video_run):
    done = ocp("test", video_run.out, video_run.clips, "--time-axis", 1, fails=True)
    assert "--time-axis (data.time_axis) does not apply" in done.err


def test_a_fused_model_reports_both_poolings_with_and_without_fusion(video_run):
    metrics = metrics_in(video_run.out)
    assert metrics["fused"]
    assert "head alone" in video_run.printed.out
    [line] = [line for line in video_run.printed.out.splitlines() if "average pooling" in line]
    assert re.findall(r"[\d.]+%", line) == [
        f"{metrics['average_pooling'][key]:.1%}" for key in ("head_top1", "top1")
    ]


def test_with_a_full_store_each_clip_is_hashed_once_and_never_opened(
    ocp, video_run, drawn_videos, small_options, tmp_path
):
    words = [drawn_videos / "train", "--test", video_run.clips, "--store", video_run.out / "features"]
    with (
        mock.patch.object(store, "stamp_of", return_value=None),  # as for files too new to be remembered
        mock.patch.object(store, "digest_file", wraps=store.digest_file) as hashing,
        mock.patch.object(av, "open") as opening,
    ):
        ocp("train", *words, "--out", tmp_path, *small_options)
    assert sorted(call.args[0] for call in hashing.call_args_list) == sorted(drawn_videos.rglob("*.mp4"))
    assert not opening.called


def test_an_interrupted_run_keeps_the_old_model_and_the_features(
    ocp, video_run, drawn_videos, small_options, tmp_path, monkeypatch
):
    out = shutil.copytree(video_run.out, tmp_path / "out")
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*.*")}
    extract = filling.extract

    def extract_nothing(jobs, *rest):
        assert not jobs
        return extract(jobs, *rest)

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(filling, "extract", extract_nothing)
    monkeypatch.setattr(results, "draw_confusion", interrupt)
    words = [drawn_videos / "train", "--test", video_run.clips, "--out", out, "--overwrite", *small_options]
    ocp("train", *words, fails=True)
    # Videos' digests are remembered once the files are a few seconds old.
    after = [path for path in out.rglob("*.*") if path in before or path.parent.name != "digests"]
    assert {path: path.stat().st_mtime_ns for path in after} == before


def test_still_videos_train_on_appearance_alone_and_late_damage_is_left_out(ocp, small_options, tmp_path):
    clips, out = tmp_path / "clips", tmp_path / "out"
    for name, colour in dict(blue=(200, 20, 20), red=(20, 20, 200)).items():
        for number in range(3):
            image = np.full((48, 64, 3), colour, np.uint8) + np.uint8(5 * number)
            write_video(clips / name / f"{number}.mp4", [image] * (1 + 4 * number), fps=25)
    damaged = clips / "red" / "frames"
    damaged.mkdir()
    cv2.imwrite(str(damaged / "1.png"), image)
    (damaged / "2.png").write_bytes(b"broken")
    assert "appearance alone" in ocp("train", clips, "--out", out, "--skip-bad", *small_options).err
    assert (metrics_in(out)["top1"], metrics_in(out)["skipped_clips"]) == (1, [str(damaged)])
    assert "red" in ocp("predict", out / "model.pth", clips / "red/0.mp4").out.split()


def test_the_fast_recipe_stores_no_motion_for_frames(video_run):
    streams = {path.name.partition("-")[0] for path in video_run.out.glob("features/v1/*")}
    assert {"appearance", "global"} <= streams
    assert "motion" not in streams


def test_left_and_right_differ_unless_mirror_is_asked_for(ocp, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(3):
        tile, frames = np.kron(rng.integers(0, 256, (8, 8, 1), np.uint8), np.ones((5, 5, 3), np.uint8)), []
        for left in range(10, 70, 2):
            frames.append(np.full((96, 120, 3), 128, np.uint8))
            frames[-1][28:68, left : left + 40] = tile
        for name, way in dict(left=-1, right=1).items():
            write_video(tmp_path / f"clips/{name}/{number}.mp4", [f[:, ::way].copy() for f in frames], fps=25)
    options = ["data.appearance=None", "data.motion.gaussians=4", "data.motion.tracks.stabilize=False"]
    cosines = []
    for flags in ([], ["--mirror"]):
        words = ["--out", tmp_path / "out", "--overwrite", "--recipe", "paper", *flags]
        ocp("train", tmp_path / "clips", *words, "--cfg-options", *options)
        model = FeatureRecognizer.from_checkpoint(tmp_path / "out/model.pth")
        pair = [model.description.encoder(clip)["global"] for clip in tmp_path.glob("clips/*/0.mp4")]
        cosines.append(cosine_similarity(pair)[0, 1])
    assert cosines[0] < 0.1 and cosines[1] > 0.3  # not 1: the tracker starts its points on a lopsided grid


def test_a_second_job_with_the_same_out_is_refused_at_once(ocp, write_ramps, tmp_path, monkeypatch):
    words, second = ["train", write_ramps(tmp_path / "clips"), "--out", tmp_path / "out", "--overwrite"], []
    survey = training.survey_splits
    monkeypatch.setattr(
        training, "survey_splits", lambda block: second.append(ocp(*words, fails=True)) or survey(block)
    )
    ocp(*words)
    assert ["Another job is writing" in each.err for each in second] == [True]


def test_a_full_disk_is_a_message_and_what_a_kill_left_is_swept(ocp, write_ramps, tmp_path, monkeypatch):
    words = ["train", write_ramps(tmp_path / "clips"), "--out", tmp_path / "out"]
    (tmp_path / "out/.partial-killed/logs").mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", lambda *_: Path("/dev/full").write_text("full"))
        assert "No space left on device. Make room" in ocp(*words, fails=True).err
    ocp(*words)
    assert not list(tmp_path.glob("out/.*"))


def test_streams_can_be_named_within_feature_files(ocp, write_ramps, tmp_path):
    words = ["--out", tmp_path / "out", "--cfg-options", "model.cls_head.streams=[4,4]"]
    ocp("train", write_ramps(tmp_path / "clips", width=8), *words)
    assert metrics_in(tmp_path / "out")["top1"] == 1
    assert FeatureRecognizer.from_checkpoint(tmp_path / "out/model.pth").cls_head.streams == [4, 4]


@pytest.mark.parametrize(("given", "step"), [([], 2), (["data.step=5"], 5)])
def test_slow_videos_get_a_shorter_step_unless_the_user_gives_one(ocp, small_options, tmp_path, given, step):
    for number, image in enumerate(np.random.default_rng(0).integers(0, 256, (6, 32, 32, 3), np.uint8)):
        write_video(tmp_path / "in" / "ab"[number % 2] / f"{'uvwxyz'[number]}.mp4", [image] * 10, 10)
    ocp("train", tmp_path / "in", "--out", tmp_path / "out", *small_options, "data.motion=None", *given)
    settings = FeatureRecognizer.from_checkpoint(tmp_path / "out").description.encoder.settings
    assert (settings.step, settings.video.working_fps) == (step, 10)
