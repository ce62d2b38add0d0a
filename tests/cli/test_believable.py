"""From lists and folders as people have them to a figure that means what it says."""

import csv
import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from mmaction.apis import inference_recognizer, init_recognizer
from mmaction.registry import RUNNERS
from mmengine.config import Config
from sklearn.metrics import average_precision_score

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.errors import InputError

MOVES = ["hop", "wave", "sit", "spin"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(name, *shape):
    return np.random.default_rng(zlib.crc32(repr(name).encode())).normal(size=shape).astype(np.float32)


def easy(name, label):
    return noise(name, 12, 8) + 2 * (np.arange(8) % 4 == label)


def scene(source, take):
    """Clips of one source look alike, and nothing else can be learned from them."""
    return noise(source, 1, 64) + 0.5 * noise((source, take), 12, 64)


def save(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)
    return path


def write_list(*rows):
    Path("list.csv").write_text("\n".join(rows) + "\n")
    return "list.csv"


def metrics_in(out="run"):
    return json.loads(Path(out, "metrics.json").read_text())


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def by_column():
    rows = [f"P{i % 60},{save(f'{9000 + i}.npy', scene(i % 60, i))},{MOVES[i % 4]}" for i in range(240)]
    return write_list("Participant ID,Video file,label", *rows)


def by_crops():
    for i in range(60):
        for crop in range(10):
            save(
                f"clips/{MOVES[i % 4]}/v{i:03d}_x264__{crop}.npy",
                noise(i, 12, 64) + 0.1 * noise((i, crop), 12, 64),
            )
    return "clips"


def by_cuts():
    for i in range(60):
        for part in range(3):
            save(f"clips/{MOVES[i % 4]}/rec{i:03d}_part{part}.npy", scene(i, part))
    return "clips"


@pytest.mark.parametrize("draw", [by_column, by_crops, by_cuts])
def test_where_only_the_source_can_be_learned_the_accuracy_is_near_chance(ocp, draw):
    ocp("train", draw(), "--out", "run")
    train, test = ({clip.group for clip in read_set(f"run/{side}.csv").clips} for side in ("train", "test"))
    assert (len(train | test), train & test) == (60, set())
    low, high = metrics_in()["intervals"]["top1"]
    assert metrics_in()["test_sources"] == len(test)
    assert low < 0.25 < high
    assert high - low > 0.25  # as wide as a dozen sources leave it, whatever their number of clips


def test_a_split_column_gives_three_sides_and_the_run_says_how_it_read_the_list(ocp):
    sides = ["train"] * 12 + ["val"] * 2 + ["holdout"] * 6
    rows = [f"{save(f'c{i}.npy', easy(i, i % 2))},{MOVES[i % 2]},{side},x" for i, side in enumerate(sides)]
    done = ocp("train", write_list("filepath,label,split,remarks", *rows), "--out", "run")
    metrics = metrics_in()
    assert [metrics[f"{side}_clips"] for side in ("train", "val", "test")] == [12, 2, 6]
    understood = done.err.partition("Training with")[0]
    assert all(column in understood for column in ("filepath", "label", "split", "remarks"))
    assert [clip.path.name for clip in read_set("run/val.csv").clips] == ["c12.npy", "c13.npy"]
    assert "on 6 test clips" in ocp("test", "run/model.pth", "list.csv").out


def test_test_clips_choose_nothing(ocp):
    for side, count in dict(train=12, test=6, other=8).items():
        for i in range(count):
            save(f"{side}/{MOVES[i % 2]}/{side}{i}.npy", easy((side, i), i % 2) / 3 + noise((i, side), 12, 8))
    for test in ("test", "other"):
        ocp("train", "train", "--test", test, "--out", f"with_{test}")
    scores = [ocp("predict", f"with_{test}/model.pth", "test", "--json").out for test in ("test", "other")]
    assert scores[0] == scores[1]


def test_one_file_in_two_classes_is_refused_naming_both(ocp):
    for i in range(12):
        save(f"clips/{MOVES[i % 2]}/c{i}.npy", easy(i, i % 2))
    shutil.copy("clips/hop/c0.npy", "clips/wave/again.npy")
    refusal = ocp("train", "clips", "--out", "run", fails=True).err
    assert "c0.npy and" in refusal and "again.npy" in refusal
    assert not Path("run").exists()


def test_a_lopsided_set_does_as_well_as_its_balanced_part(ocp):
    for side, counts in dict(train=[600, 10, 10, 10], balanced=[10] * 4, test=[100] * 4).items():
        for label, count in enumerate(counts):
            for i in range(count):
                name = ("test" if side == "test" else "train", label, i)
                save(
                    f"{side}/{MOVES[label]}/{name[0]}{label}x{i}.npy",
                    noise(name, 12, 16) + 0.2 * noise(label, 1, 16),
                )
    for side in ("train", "balanced"):
        ocp("train", side, "--test", "test", "--out", f"from_{side}")
    assert metrics_in("from_train")["top1"] > metrics_in("from_balanced")["top1"] - 0.03 > 0.7


def test_several_labels_train_with_sigmoids_and_report_average_precision_everywhere(ocp):
    rows = []
    for i in range(80):
        present = [k for k in range(3) if (i % 7 + 1) >> k & 1]
        path = save(f"c{i}.npy", noise(i, 12, 8) + 1.5 * np.isin(np.arange(8), present))
        rows.append(f"{path},{';'.join(MOVES[k] for k in present)}")
    done = ocp("train", write_list("path,labels", *rows), "--out", "run")
    metrics, predicted = metrics_in(), table("run/predictions.csv")
    assert metrics["classes"] == ["hop", "sit", "wave"]
    assert "Mean average precision" in done.out
    targets = [[name in row["label"].split("|") for name in metrics["classes"]] for row in predicted]
    scores = [[float(row[f"p({name})"]) for name in metrics["classes"]] for row in predicted]
    assert metrics["mean_average_precision"] == pytest.approx(average_precision_score(targets, scores))
    assert metrics["mean_average_precision"] > 0.95

    record = json.loads(ocp("predict", "run/model.pth", "c2.npy", "--json").out)
    assert sorted(record["labels"]) == ["hop", "wave"]
    record = json.loads(ocp("predict", "run/model.pth", "c2.npy", "--json", "--window", 12).out)
    assert [stretch["label"] for stretch in record["timeline"]] == ["hop", "wave"]
    config = Config.fromfile("run/config.py")
    config.update(load_from="run/model.pth", work_dir="again", log_level="ERROR")
    tested = RUNNERS.build(config).test()
    assert tested == {"acc/mean_average_precision": pytest.approx(metrics["mean_average_precision"])}


def test_folds_test_every_clip_once_name_wrong_labels_and_save_a_fit_on_all(ocp):
    for i in range(48):
        label = i % 3 if i != 7 else 0
        save(f"clips/{MOVES[label]}/signer{i // 6}_take{i}.npy", easy(i, i % 3))
    done = ocp("train", "clips", "--out", "run", "--folds", 4)
    metrics = metrics_in()
    tested = sorted(row["path"] for row in table("run/predictions.csv"))
    assert tested == sorted(str(path.absolute()) for path in Path("clips").rglob("*.npy"))
    assert (metrics["top1"], metrics["test_sources"], metrics["train_clips"]) == (47 / 48, 8, 48)
    [suspect] = table("run/suspects.csv")
    assert (Path(suspect["path"]).name, suspect["label"], suspect["looks_like"]) == (
        "signer1_take7.npy",
        "hop",
        "wave",
    )
    assert "signer1_take7.npy" in done.out
    assert "come from the held-out runs" in done.out
    assert "training clips too" in ocp("test", "run/model.pth", "clips", fails=True).err


def test_a_last_fit_on_all_clips_keeps_the_held_out_figure_and_no_stale_file(ocp):
    for i in range(30):
        save(f"clips/{MOVES[i % 2]}/c{i}.npy", easy(i, i % 2) / 4 + noise(-i, 12, 8))
    ocp("train", "clips", "--out", "run")
    held_out = metrics_in()
    ocp("train", "clips", "--out", "run", "--fit-all", "--overwrite")
    assert (held_out["train_clips"], metrics_in()["train_clips"]) == (24, 30)
    assert all(metrics_in()[key] == held_out[key] for key in ("top1", "intervals", "test_clips"))
    assert not Path("run/test.csv").exists()


def test_ocp_test_gives_the_figures_of_training_and_finds_wrong_labels_there_too(ocp):
    for side, count in dict(train=30, test=12).items():
        for i in range(count):
            label = i % 2 if i != 4 else 1
            save(f"{side}/{MOVES[label]}/{side}{i}.npy", easy((side, i), i % 2))
    ocp("train", "train", "--test", "test", "--out", "run")
    assert [Path(each["path"]).name for each in metrics_in()["suspects"]] == ["train4.npy"]
    tested = json.loads(ocp("test", "run/model.pth", "test", "--json", "--out", "again").out)
    assert tested["top1"] == 11 / 12
    assert tested == metrics_in("again") == {key: metrics_in()[key] for key in tested}
    assert table("again/predictions.csv") == table("run/predictions.csv")
    assert "--overwrite" in ocp("test", "run/model.pth", "test", "--out", "run", fails=True).err


def test_ocp_test_scores_videos(ocp, video_run):
    tested = json.loads(ocp("test", video_run.out / "model.pth", video_run.clips, "--json").out)
    assert all(tested[key] == metrics_in(video_run.out)[key] for key in ("top1", "head_top1", "confusion"))


def test_channels_first_files_are_refused_until_the_time_axis_is_given_and_the_model_remembers_it(ocp):
    for i in range(20):
        values = noise(i, 2048, 16)
        values[:256] += (-1) ** i * np.linspace(-2, 2, 16, dtype="f4")
        save(f"clips/{['rise', 'fall'][i % 2]}/v{i}.npy", values)
    assert "--time-axis" in ocp("train", "clips", "--out", "run", fails=True).err
    assert "16 steps of 2,048 channels" in ocp("train", "clips", "--out", "run", "--time-axis", 1).err
    assert json.loads(ocp("predict", "run/model.pth", "clips/rise/v0.npy", "--json").out)["label"] == "rise"
    model = init_recognizer("run/config.py", "run/model.pth", device="cpu")
    assert inference_recognizer(model, "clips/rise/v0.npy").pred_label == 1


def test_a_saved_model_notices_columns_in_another_order_and_people_that_it_was_trained_on(ocp):
    def save_table(path, label, columns="abcdefgh"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, easy(path, label), delimiter=",", header=",".join(columns), comments="")

    for i in range(12):
        save_table(f"clips/{MOVES[i % 2]}/subject{i // 2}_{i}.csv", i % 2)
    ocp("train", "clips", "--out", "run", "--fit-all")
    for i in range(4):
        save_table(f"new/{MOVES[i % 2]}/subject{5 + i // 2}_again{i}.csv", i % 2)
        save_table(f"turned/{MOVES[i % 2]}/{i}.csv", i % 2, "bacdefgh")
    assert "share 1 source with training: subject5" in ocp("test", "run/model.pth", "new").err
    for command in ("test", "predict"):
        assert "channel 1 is 'b', not 'a'" in ocp(command, "run/model.pth", "turned", fails=True).err
    model = init_recognizer("run/config.py", "run/model.pth", device="cpu")
    assert inference_recognizer(model, "new/wave/subject5_again1.csv").pred_label == 1
    with pytest.raises(InputError, match="channel 1 is 'b', not 'a'"):
        inference_recognizer(model, "turned/wave/1.csv")


def test_a_baseline_head_is_reported_under_its_own_name(ocp):
    for i in range(12):
        save(f"clips/{MOVES[i % 2]}/{i}.npy", easy(i, i % 2))
    head = ["_delete_=True", "type=BaselinePoolingHead", "pooling=max"]
    done = ocp(
        "train", "clips", "--out", "run", "--cfg-options", *(f"model.cls_head.{each}" for each in head)
    )
    assert "max pooling" in done.out
    assert "order-aware" not in done.out + done.err
    assert metrics_in()["pooling"] == "max"
