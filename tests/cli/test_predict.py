import csv
import io
import json
import pickle
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from mmaction.apis import inference_recognizer, init_recognizer

from ocp_mmaction import Predictor
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import VideoEncoder, extraction
from ocp_mmaction.features.networks import weights
from ocp_mmaction.files import claimed_file
from ocp_mmaction.models import FeatureRecognizer
from ocp_mmaction.trajectories import Tracker
from ocp_mmaction.video import VideoSettings, read_frames, write_video
from ocp_mmaction.workflows import live
from ocp_mmaction.workflows.scripts import run_script


def records(done):
    return [json.loads(line) for line in done.out.splitlines()]


@pytest.mark.parametrize("name", ["feature_run", "video_run"])
def test_every_way_to_score_a_clip_agrees(ocp, request, name, tmp_path, monkeypatch):
    run = request.getfixturevalue(name)
    config, checkpoint = str(run.out / "config.py"), shutil.copy(run.out / "model.pth", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_RANK", "0")  # which the script would set for good
    monkeypatch.setattr(sys, "argv", ["test.py", config, checkpoint, "--dump", "scores.pkl"])
    run_script("test")
    tested = pickle.loads(Path("scores.pkl").read_bytes())
    with (run.out / "predictions.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))[1:]
    predicted = records(ocp("predict", checkpoint, *(each["filename"] for each in tested), "--json"))
    model = init_recognizer(config, checkpoint, device="cpu")
    for sample, record, row in zip(tested, predicted, rows, strict=True):
        inferred = inference_recognizer(model, sample["filename"]).pred_score
        for scores in (list(record["scores"].values()), inferred, np.array(row[4:], float)):
            np.testing.assert_allclose(scores, sample["pred_score"], atol=1e-4)
        assert list(record)[:3] == ["path", "label", "scores"]
        assert record["label"] == list(record["scores"])[sample["pred_label"]]


def test_results_keep_the_inputs_order_and_bad_inputs_fail_at_the_end(ocp, video_run, tmp_path, monkeypatch):
    first, second = sorted(video_run.clips.glob("*/*.mp4"))
    (tmp_path / "cut.mp4").write_bytes(first.read_bytes()[:3000])
    (tmp_path / "empty").mkdir()
    np.save(tmp_path / "features.npy", np.ones((4, 4)))
    bad = [tmp_path / name for name in ("cut.mp4", "missing.mp4", "empty", "features.npy")]
    calls, encode = [], VideoEncoder.encode
    monkeypatch.setattr(
        VideoEncoder, "encode", lambda self, paths, boxes: calls.append(paths) or encode(self, paths, boxes)
    )
    done = ocp("predict", video_run.out / "model.pth", second, *bad, video_run.clips, "--json", fails=True)
    assert [record["path"] for record in records(done)] == [str(second), str(first), str(second)]
    assert all(str(path) in done.err for path in bad)
    assert "4 of 7 inputs failed" in done.err
    assert len(calls) == 1


def test_a_feature_model_names_files_that_do_not_fit(ocp, feature_run, drawn_videos, tmp_path):
    np.save(tmp_path / "turned.npy", np.ones((6, 12)))
    inputs = [tmp_path / "turned.npy", next(drawn_videos.rglob("*.mp4")), feature_run.clips]
    done = ocp("predict", feature_run.out / "model.pth", *inputs, fails=True)
    assert "looks transposed" in done.err
    assert "is no feature file" in done.err
    assert [line[:5] for line in done.out.splitlines()] == ["label", *["=down"] * 25, *["上 {{$"] * 25]


def test_feature_files_get_the_same_answers_together_as_alone(feature_run, tmp_path):
    rng, predictor = np.random.default_rng(0), Predictor(feature_run.out / "model.pth")
    paths = [tmp_path / f"{number:02}.npy" for number in range(45)]
    for path, steps in zip(paths, [*rng.integers(1, 40, 40), 20_000, 5, 6, 7, 8], strict=True):
        np.save(path, rng.normal(1, 0.05, (steps, 6)))
    np.save(paths[3], np.full((12, 6), 3e38))
    paths[4].write_bytes(b"damaged")
    asked = [*paths[::-1], paths[0]]
    answers = dict(enumerate(predictor.predict_all(asked)))
    assert "03.npy" in str(answers.pop(41)) and "04.npy" in str(answers.pop(40))
    assert len(answers) == 44
    for place, answer in answers.items():
        alone = predictor(asked[place])
        assert answer.path == alone.path and answer.scores == pytest.approx(alone.scores, abs=1e-5)
        assert answer.familiarity == pytest.approx(alone.familiarity, abs=1e-4)


def test_a_table_that_another_job_is_about_to_write_is_refused(ocp, feature_run, tmp_path):
    words = ["predict", feature_run.out / "model.pth", feature_run.clips, "--csv"]
    with claimed_file(tmp_path / "a.csv", "--csv"):
        assert "Another job is writing" in ocp(*words, tmp_path / "a.csv", "--overwrite", fails=True).err
        ocp(*words, tmp_path / "b.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]


def encode_quickly(path, images, fps=25, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"preset": "ultrafast", "crf": "12"})
        stream.height, stream.width = images[0].shape[:2]
        stream.set_display_rotation(rotation)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")))
        container.mux(stream.encode())


def test_one_clip_gets_one_answer_however_it_was_saved(ocp, video_run, drawn_videos, tmp_path):
    clip = drawn_videos / "train/spin-slide/train0.mp4"
    images = [frame.image for frame in read_frames(clip)]
    encode_quickly(tmp_path / "rotated.mov", [np.rot90(image, -1) for image in images], rotation=90)
    encode_quickly(tmp_path / "60.mp4", [images[n * 25 // 60] for n in range(len(images) * 60 // 25)], fps=60)
    encode_quickly(tmp_path / "1080.mp4", [cv2.resize(image, (1440, 1080)) for image in images])
    write_video(tmp_path / "vp9.webm", images, fps=25)
    original, *copies = records(ocp("predict", video_run.out / "model.pth", clip, tmp_path, "--json"))
    assert [each["label"] for each in (original, *copies)] == ["spin-slide"] * 5
    for each in copies:
        assert each["scores"] == pytest.approx(original["scores"], abs=0.05), each["path"]


@pytest.mark.parametrize("name", ["feature_run", "video_run"])
def test_clips_of_one_name_get_a_picture_each(ocp, request, name, tmp_path):
    run = request.getfixturevalue(name)
    clips = sorted(run.clips.glob("*/t*[et]0.*"))
    found = records(ocp("predict", run.out / "model.pth", *clips, "--explain", "--out", tmp_path, "--json"))
    first, second = (cv2.imread(record["explanation"]) for record in found)
    assert first.shape == second.shape
    assert (first != second).any()


def test_a_timeline_finds_each_action_and_leaves_the_turn_between_them_unlabelled(ocp, feature_run, tmp_path):
    down, up = (np.load(feature_run.clips / name / "take0.npy") for name in feature_run.names)
    np.save(tmp_path / "long.npy", np.concatenate([down, up]))
    words = ["predict", feature_run.out / "model.pth", tmp_path / "long.npy", "--window", 12]
    [record] = records(ocp(*words, "--json"))
    assert [stretch["label"] for stretch in record["timeline"]] == [
        feature_run.names[0],
        None,
        feature_run.names[1],
    ]
    assert " to 24.00 steps" in ocp(*words).out


def test_a_fused_models_timeline_is_in_seconds_from_one_extraction(ocp, video_run, tmp_path, monkeypatch):
    clip, opened = next(video_run.clips.rglob("*.mp4")), []
    monkeypatch.setattr(extraction, "read_frames", lambda *args: opened.append(args) or read_frames(*args))
    options = ["--window", 1, "--threshold", 0, "--explain", "--out", tmp_path, "--json"]
    [record] = records(ocp("predict", video_run.out / "model.pth", clip, *options))
    assert record["timeline"][-1]["end"] == pytest.approx(len(list(read_frames(clip))) / 25)
    assert all(stretch["label"] for stretch in record["timeline"])
    assert Path(record["explanation"]).is_file()
    assert len(opened) == 1


@pytest.mark.parametrize("option", ["--window=0", "--window=nan", "--threshold=0.5"])
def test_senseless_options_are_refused(ocp, feature_run, option):
    done = ocp("predict", feature_run.out / "model.pth", feature_run.clips, option, fails=True)
    assert option.split("=")[0] in done.err
    assert not done.out


def test_weights_that_stayed_on_the_training_machine_come_from_the_hub(
    ocp, video_run, small_cnn, tmp_path, monkeypatch
):
    model = FeatureRecognizer.from_checkpoint(video_run.out / "model.pth", str(tmp_path / "gone.pth"))
    torch.save(dict(state_dict=model.state_dict()), tmp_path / "model.pth")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    load = weights.load_network

    def hub(settings, blueprint):
        assert settings.weights is None
        return load(replace(settings, weights=small_cnn["weights"]))

    monkeypatch.setattr(weights, "load_network", hub)
    assert len(records(ocp("predict", tmp_path / "model.pth", video_run.clips / "spin-slide", "--json"))) == 1


def test_a_new_video_s_boxes_are_given_with_it_and_never_taken_from_training(
    ocp, drawn_videos, small_options, tmp_path, monkeypatch
):
    def write_boxes(path, line):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{frame} {line}\n" for frame in range(100)))
        return path

    for video in drawn_videos.rglob("*.mp4"):
        write_boxes(tmp_path / "boxes" / video.parent.name / f"{video.stem}.bb", "")
    words = [drawn_videos / "train", "--test", drawn_videos / "test", "--out", tmp_path / "out"]
    ocp("train", *words, *small_options, f"data.motion.boxes={tmp_path / 'boxes'}")
    checkpoint, video = tmp_path / "out/model.pth", drawn_videos / "test/slide-spin/test0.mp4"
    model = init_recognizer(str(tmp_path / "out/config.py"), str(checkpoint), device="cpu")
    assert "--boxes" in ocp("predict", checkpoint, video, fails=True).err
    with pytest.raises(InputError, match="boxes=FILE"):
        inference_recognizer(model, str(video))

    seen, track = [], Tracker.push
    monkeypatch.setattr(Tracker, "push", lambda *a: seen.append(a[2]) or track(*a))
    boxes = write_boxes(tmp_path / "new.bb", "10 20 110 100 1")
    [record] = records(ocp("predict", checkpoint, video, "--boxes", boxes, "--json"))
    inferred = inference_recognizer(model, dict(filename=str(video), boxes=str(boxes))).pred_score
    np.testing.assert_allclose(inferred, list(record["scores"].values()), atol=1e-4)
    assert [each.tolist() for each in seen] == [[[10, 20, 110, 100]]] * 2 * len(list(read_frames(video)))


def test_frames_in_an_array_score_as_their_video_does(video_run):
    predictor, clip = Predictor(video_run.out / "model.pth"), next(video_run.clips.rglob("*.mp4"))
    images = np.array([frame.image[..., ::-1] for frame in read_frames(clip)])
    from_array, from_file = predictor(images, fps=25), predictor(clip)
    assert from_array.scores == pytest.approx(from_file.scores, abs=1e-3)
    np.testing.assert_allclose(from_array.edges, from_file.edges)
    with pytest.raises(InputError, match="fps=30"):
        predictor(images)


def test_a_file_a_pipe_and_pushed_frames_give_one_timeline_from_a_model_of_clips(
    ocp, video_run, drawn_videos, tmp_path, monkeypatch
):
    clips = [drawn_videos / "train" / name / "train0.mp4" for name in ("slide-spin", "spin-slide")]
    video = tmp_path / "long.mkv"
    write_video(video, [frame.image for clip in clips for frame in read_frames(clip)], fps=25)
    words = ["predict", video_run.out / "model.pth", "--json"]
    [record] = records(ocp(*words, video, "--timeline"))
    assert [each["label"] for each in record["timeline"]] == ["slide-spin", "spin-slide"]

    with video.open("rb") as file:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(file))
        events = records(ocp(*words, "-", "--csv", tmp_path / "a.csv"))
    assert events == [pytest.approx(each | dict(unit="seconds"), abs=1e-4) for each in record["timeline"]]
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 3

    running = Predictor(video_run.out / "model.pth").live(bgr=True)
    pushed = [each for frame in read_frames(video) for each in running.push(frame.image, 500 + frame.time)]
    assert [asdict(each) for each in pushed + running.finish()] == [
        pytest.approx(each, abs=1e-4) for each in record["timeline"]
    ]


@pytest.mark.parametrize("ending", ["interrupted", "broken"])
def test_a_stream_that_ends_abruptly_still_gives_its_last_event(ocp, video_run, monkeypatch, ending):
    def frames(*_):
        for frame in read_frames(next(video_run.clips.rglob("*.mp4")), VideoSettings(short_side=120)):
            if frame.index == 19 and ending == "interrupted":
                signal.raise_signal(signal.SIGINT)
            if frame.index == 20:
                raise InputError("The stream is damaged.")
            yield frame

    monkeypatch.setattr(live, "read_stream", frames)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    done = ocp("predict", video_run.out / "model.pth", "-", "--json", fails=ending == "broken")
    assert records(done)[-1]["end"] == pytest.approx(20 / 25)


def test_a_prediction_imports_no_library_that_only_training_or_drawing_needs(video_run):
    clip, checkpoint = next(video_run.clips.rglob("*.mp4")), video_run.out / "model.pth"
    code = "from ocp_mmaction.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", code, "predict", checkpoint, clip]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported
    assert not imported & {
        *("mmaction", "mmcv", "mmengine", "timm", "transformers", "torchvision", "torch._dynamo", "sympy"),
        *("sklearn", "pandas", "matplotlib", "scipy.stats", "scipy.spatial"),
    }


def test_a_sensors_table_is_told_that_the_model_is_for_videos(ocp, video_run, tmp_path):
    (tmp_path / "imu.csv").write_text("time,ax,ay\n0,1,2\n0.1,3,1\n0.2,2,2\n")
    for more in ([], ["--timeline"]):
        done = ocp("predict", video_run.out, tmp_path / "imu.csv", *more, fails=True)
        assert "imu.csv is a feature file, but this model was trained on videos" in done.err


@pytest.mark.parametrize("command", ["predict", "test"])
@pytest.mark.parametrize("option", ["--weights", "--boxes"])
def test_a_model_of_feature_files_refuses_what_only_videos_need(ocp, feature_run, command, option):
    done = ocp(command, feature_run.out, feature_run.clips, option, "unused.txt", fails=True)
    assert re.search(r"Leave out \S*unused\.txt", done.err)
