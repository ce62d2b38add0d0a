"""Timelines and unfamiliar clips, through the command and through `Predictor`, from feature files."""

import csv
import json
from dataclasses import asdict
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
import torch

from ocp_mmaction import Predictor
from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.errors import InputError

NAMES, FPS = ("=up <b>", "down, {\\an8} 上"), 10


def draw_recording(rng, labels):
    """Idle time between two-second ramps, and when those are."""
    parts, spans = [np.zeros(12)], []
    for label in labels:
        start = sum(map(len, parts))
        spans.append((start / FPS, (start + 20) / FPS, NAMES[label]))
        parts += [np.linspace(1, 3, 20)[:: 1 - 2 * label], np.zeros(rng.integers(10, 16))]
    signal = np.concatenate(parts)
    return (signal[:, None] * [1, 1, 0, 0] + rng.normal(0, 0.1, (len(signal), 4))).astype(np.float32), spans


@pytest.fixture(scope="module")
def run(ocp, tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("recordings"), np.random.default_rng(0)
    with (root / "list.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "start", "end", "label"])
        for name in ("ann", "bob", "cat", "dan", "eve"):
            features, spans = draw_recording(rng, rng.permutation([0, 1] * 3))
            np.save(root / f"{name}.npy", features)
            writer.writerows((f"{name}.npy", *span) for span in spans)
    ocp(
        "train",
        root / "list.csv",
        "--out",
        root / "out",
        "--fps",
        FPS,
        "--cfg-options",
        "model.cls_head.learning=False",
    )
    features, spans = draw_recording(rng, [0, 1, 1, 0, 1])
    np.save(root / "new.npy", features)
    return SimpleNamespace(model=root / "out/model.pth", new=root / "new.npy", features=features, spans=spans)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_corrected_subtitles_are_replaced_only_on_request(ocp, run, tmp_path):
    words = ["predict", run.model, run.new, "--subtitles", "--out", tmp_path]
    for _ in range(2):
        ocp(*words)
    [path] = tmp_path.glob("*.srt")
    path.write_text("mine")
    assert "--overwrite" in ocp(*words, fails=True).err
    assert path.read_text() == "mine"
    ocp(*words, "--overwrite")
    assert "-->" in path.read_text()


def test_a_model_of_segments_gives_a_timeline_in_every_form(ocp, run, tmp_path):
    options = ["--csv", tmp_path / "a.csv", "--subtitles", "--explain", "--out", tmp_path, "--json"]
    record = json.loads(ocp("predict", run.model, run.new, *options).out)
    events = [(each["start"], each["end"], each["label"]) for each in record["timeline"] if each["label"]]
    assert events == [(pytest.approx(a, abs=0.21), pytest.approx(b, abs=0.21), c) for a, b, c in run.spans]
    assert record["totals"] == {
        name: dict(count=count, time=pytest.approx(2 * count, abs=0.5))
        for name, count in zip(NAMES, (2, 3), strict=True)
    }

    header, *rows = rows_of(tmp_path / "a.csv")
    assert header == ["file", "start", "end", "label", "confidence"]
    assert len(rows) == len(record["timeline"])
    assert not any(cell.startswith("=") for row in rows for cell in row)
    listed = read_set(tmp_path / "a.csv", fps=FPS)
    assert [(*clip.span, listed.classes[clip.label]) for clip in listed.clips if clip.labels] == events
    assert [row[2] for row in rows_of(tmp_path / "a.totals.csv")] == ["count", "2", "3"]

    with av.open(record["subtitles"]) as container:
        [stream] = container.streams.subtitles
        cues = [(packet, packet.decode()) for packet in container.demux(stream) if packet.size]
        assert [(each.pts / 1000, (each.pts + each.duration) / 1000) for each, _ in cues] == [
            event[:2] for event in events
        ]
        assert all(b"{" not in shown.ass for _, [shown] in cues)  # where FFmpeg would put any markup
    assert cv2.imread(record["explanation"]).std() > 0
    assert "3 in all" in ocp("predict", run.model, run.new).out


def test_a_file_an_array_and_steps_pushed_one_by_one_give_one_timeline(run):
    predictor = Predictor(run.model)
    expected = [pytest.approx(asdict(each), abs=1e-5) for each in predictor(run.new).timeline.stretches]
    for given in (run.features, torch.from_numpy(run.features).double(), run.features.tolist()):
        assert [asdict(each) for each in predictor(given).timeline.stretches] == expected
    live = predictor.live()
    early = [stretch for step in run.features for stretch in live.push(step)]
    assert [asdict(each) for each in early + live.finish()] == expected
    assert early
    assert live.totals == predictor(run.new).timeline.totals
    with pytest.raises(InputError, match="has finished"):
        live.push(run.features[0])


def test_features_at_another_rate_give_the_same_times(run):
    predictor = Predictor(run.model)
    slow, fast = predictor(run.features), predictor(run.features.repeat(3, axis=0), fps=3 * FPS)
    assert [each.end for each in fast.timeline.stretches] == [each.end for each in slow.timeline.stretches]
    with pytest.raises(InputError, match="at that rate"):
        predictor.live(fps=3 * FPS)


def test_an_unfamiliar_clip_keeps_its_label_and_scores_and_is_marked(ocp, run, tmp_path):
    start, end, name = run.spans[0]
    known = run.features[round(start * FPS) : round(end * FPS)]
    np.save(tmp_path / "known.npy", known)
    np.save(tmp_path / "odd.npy", known[np.r_[0:20:2, 19:0:-2]])  # up, and down again
    words = ["predict", run.model, tmp_path / "known.npy", tmp_path / "odd.npy", "--no-timeline"]
    first, second = map(json.loads, ocp(*words, "--json", "--csv", tmp_path / "a.csv").out.splitlines())
    assert (first["label"], first["unfamiliar"], second["unfamiliar"]) == (name, False, True)
    assert second["label"] == max(second["scores"], key=second["scores"].get)
    assert [row[3] for row in rows_of(tmp_path / "a.csv")] == ["unfamiliar", "no", "yes"]
    assert ["(unfamiliar)" in line for line in ocp(*words).out.splitlines()[1:]] == [False, True]


def test_a_table_replaces_only_an_earlier_table_and_only_when_told_to(ocp, run, tmp_path):
    table, own = tmp_path / "a.csv", tmp_path / "features.csv"
    np.savetxt(own, run.features, delimiter=",")
    before = own.read_bytes()
    assert "no table" in ocp("predict", run.model, own, "--csv", own, "--overwrite", fails=True).err
    assert "ends in .csv" in ocp("predict", run.model, "--csv", run.new, own, fails=True).err
    assert own.read_bytes() == before
    ocp("predict", run.model, own, "--csv", table)
    assert "--overwrite" in ocp("predict", run.model, own, "--csv", table, fails=True).err
    ocp("predict", run.model, own, "--csv", table, "--overwrite", "--no-timeline")
    assert len(rows_of(table)) == 2
    assert not (tmp_path / "a.totals.csv").exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.ones((4, 30)), r"\(steps, 4\)"),
        (np.full((9, 4), np.nan), "not finite"),
        (np.ones((0, 4)), "steps"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(run, given, message):
    with pytest.raises(InputError, match=message):
        Predictor(run.model)(given)
