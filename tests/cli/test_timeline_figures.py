import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest

from ocp_mmaction.models import FeatureRecognizer

FIGURES = ("frame_accuracy", "edit", "f1_10", "f1_25", "f1_50")
QUICK = ["--cfg-options", "model.cls_head.learning=None", "train_cfg.max_epochs=1"]


def write_recordings(folder, seeds, names=("down", "up"), pause=10):
    """Ramps of 12 steps, as `write_ramps` draws them, between pauses. Returns their table."""
    folder.mkdir(exist_ok=True)
    rows = [("file", "start_frame", "end_frame", "label")]
    for seed in seeds:
        random, period = np.random.default_rng(seed), 12 + pause
        x = random.normal(0, 0.05, (8 * period + pause, 6))
        for number, label in enumerate(random.permutation(8) % len(names) if pause else [0, 1] * 4):
            start = pause + number * period
            x[start : start + 12] += 1
            x[start : start + 12, 0] += (2 * label - 1) * np.linspace(-1, 1, 12)
            rows.append((f"{'abcdefgh'[seed]}.npy", start, start + 12, names[label]))
        np.save(folder / rows[-1][0], x)
    with (folder / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "table.csv"


@pytest.fixture(scope="module")
def run(ocp, tmp_path_factory):
    root = tmp_path_factory.mktemp("recordings")
    done = ocp("train", write_recordings(root / "in", range(4)), "--folds", 2, "--out", root / "out", *QUICK)
    metrics = json.loads((root / "out" / "metrics.json").read_text())
    return SimpleNamespace(out=root / "out", printed=done.out, metrics=metrics)


def test_folds_score_every_recording_beside_average_pooling(run):
    assert (run.metrics["test_recordings"], run.metrics["test_clips"]) == (4, 32)
    for name in FIGURES:
        (low, high), own = run.metrics["intervals"][name], run.metrics[name]
        assert low < own <= high and 0.9 < own <= 1
        assert run.metrics["gap"][name] == pytest.approx(own - run.metrics["average_pooling"][name])
    assert "Timelines of 4 test recordings" in run.printed


def test_predictions_say_which_segment_they_are_of(run):
    with (run.out / "predictions.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len({(row["path"], row["start"]) for row in rows}) == 32
    assert min(float(row["start"]) for row in rows) == 10


def test_a_saved_model_is_scored_against_the_table_it_is_given(ocp, run, tmp_path):
    table = write_recordings(tmp_path, [7])
    header, _, *rest = table.read_text().splitlines()
    table.write_text("\n".join([header, *rest]))  # so one of the eight that are found is false
    metrics = json.loads(ocp("test", run.out / "model.pth", table, "--json").out)
    assert (metrics["f1_50"], metrics["edit"]) == pytest.approx((2 * 7 / (7 + 8), 7 / 8))


def test_an_event_that_predict_would_leave_unlabelled_counts_as_missed(ocp, run, tmp_path):
    table = write_recordings(tmp_path, [7])
    x = np.load(tmp_path / "h.npy")
    x[10:22, 1:] += np.tile([[0.5], [-0.5]], (6, 1))  # the first event flickers as none did in training
    np.save(tmp_path / "h.npy", x)

    def events(*options):
        answer = json.loads(ocp("predict", run.out / "model.pth", tmp_path / "h.npy", "--json", *options).out)
        return sum(bool(each["label"]) for each in answer["timeline"])

    assert (events("--threshold", 0), events()) == (8, 7)
    metrics = json.loads(ocp("test", run.out / "model.pth", table, "--json").out)
    assert metrics["f1_50"] == pytest.approx(2 * 7 / (7 + 8))


def test_a_model_of_clips_is_scored_on_recordings(ocp, feature_run, tmp_path):
    table = write_recordings(tmp_path, [0], feature_run.names, pause=0)
    assert not FeatureRecognizer.from_checkpoint(feature_run.out / "model.pth").segmenter.from_segments
    assert json.loads(ocp("test", feature_run.out / "model.pth", table, "--json").out)["f1_50"] > 0.9


def test_one_class_is_told_from_the_background_and_refused_without_it(ocp, tmp_path):
    table = write_recordings(tmp_path / "in", range(3), ["groom"])
    assert "top-1" not in ocp("train", table, "--out", tmp_path / "out", *QUICK).out
    assert json.loads((tmp_path / "out" / "metrics.json").read_text())["f1_50"] > 0.9
    refused = ocp("train", table, "--unlabelled", "ignore", "--out", tmp_path / "other", *QUICK, fails=True)
    assert "no background to tell it from" in refused.err
