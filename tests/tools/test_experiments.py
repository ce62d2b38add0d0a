from itertools import product

import mmengine
import numpy as np
import pytest
from mmaction.registry import MODELS

from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import prepare_training
from ocp_mmaction.engine.survey import survey_splits
from ocp_mmaction.workflows.configs import CONFIGS, load_config
from ocp_mmaction.workflows.trials import run_trial
from tools.result_tables import runs
from tools.result_tables.report import draw_figure, read_runs, write_table
from tools.result_tables.runs import Result, run_cell
from tools.result_tables.tables import TABLES, Setting


def test_every_cell_is_a_valid_config():
    loaded = {
        row.config: load_config(CONFIGS / row.config) for t in TABLES.values() for row in t.rows.values()
    }
    for table in TABLES.values():
        for row, column in product(table.rows.values(), table.columns.values()):
            config = type(loaded[row.config])(loaded[row.config].to_dict())
            config.merge_from_dict(row.overrides | column.overrides)
            assert DataBlock.from_dict(config.data).layout
            assert MODELS.build(dict(config.model.cls_head, in_channels=4, num_classes=2)).num_classes == 2


def test_shuffling_frames_loses_the_order_and_a_finished_run_is_not_repeated(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for side, label, number in product(("train", "test"), (-1, 1), range(30)):
        (tmp_path / side / str(label)).mkdir(parents=True, exist_ok=True)
        ramp = label * np.linspace(-1, 1, 12)[:, None]
        np.save(tmp_path / side / f"{label}/{number}of{label}.npy", ramp + rng.normal(0, 0.1, (12, 4)))
    overrides = ["data.layout=None", *(f"data.{side}={tmp_path / side}" for side in ("train", "test"))]
    rows = [TABLES["training"].rows[name] for name in ("trained", "frames shuffled")]
    ordered, shuffled = (run_cell(row, Setting(), 1, 0, overrides, tmp_path) for row in rows)
    assert ordered.top1 == 1
    assert shuffled.top1 < 0.7
    monkeypatch.delattr(runs, "quiet_runner")
    assert run_cell(rows[0], Setting(), 1, 0, overrides, tmp_path) == ordered


def test_a_table_replaces_only_its_own_place_in_the_page(tmp_path):
    table, frame = (
        TABLES["main"],
        "Before\n<!-- main -->\n{}<!-- end -->\n<!-- filters -->\nx\n<!-- end -->\n",
    )
    keys = product(table.rows, table.columns, table.splits, table.seeds)
    results = {key: Result(0.1 * key[2] + 0.01 * key[3], 2000, 3) for key in keys}
    (tmp_path / "results.md").write_text(frame.format(""))
    for _ in range(2):
        text = write_table("main", results, tmp_path)
        assert (tmp_path / "results.md").read_text() == frame.format(text)
    assert "| average | 21.0 ± 1.0 | 2k, 3 s |" in text


def test_the_figure_is_drawn_from_the_csv_files(tmp_path):
    table = TABLES["filters"]
    keys = product(table.rows, table.columns, table.splits, table.seeds)
    write_table("filters", dict.fromkeys(keys, Result(0.5, 1, 1)), tmp_path)
    draw_figure(tmp_path)
    assert (tmp_path / "results/settings.png").read_bytes().startswith(b"\x89PNG")


def test_shuffled_labels_cross_validate_at_chance(real_data, tmp_path):
    """The reduction sees labels, so a fold that it was fitted on would score far above chance."""
    videos = sorted((real_data / "data/jhmdb-mini/videos").glob("*/*.avi"))[::2]
    labels = np.random.default_rng(0).permutation(len(videos)) % 4
    (tmp_path / "list.txt").write_text("".join(f"{v} {n}\n" for v, n in zip(videos, labels, strict=True)))
    config = load_config(CONFIGS / "_base_/paper.py")
    config.data.update(train=str(tmp_path / "list.txt"), store=str(tmp_path), appearance=None, folds=3)
    config.data.update(
        video=dict(short_side=120), motion=dict(gaussians=32, channels=512, keep_trajectories=True)
    )
    config.train_cfg.max_epochs, right = 1, []
    for fold in (1, 2, 3):
        config.data.fold = fold
        [prepared] = prepare_training(*survey_splits(DataBlock.of_config(config)), skip_bad=False)
        answers = run_trial(config, prepared, tmp_path / "logs").answers
        right += list(answers.scores.argmax(axis=1) == answers.targets.argmax(axis=1))
    assert len(right) == len(videos)
    assert np.mean(right) == pytest.approx(0.25, abs=0.14)  # three standard errors


def test_the_metafile_has_the_figures_of_the_recipes_table():
    tables = ("recipes", "paper")
    measured = [run for table in tables for run in read_runs(CONFIGS.parent / "docs", table)]
    rows = [each for table in tables for each in TABLES[table].rows.items()]
    labels = {f"configs/{row.config}": name for name, row in rows if not row.overrides}
    models = mmengine.load(CONFIGS / "metafile.yml")["Models"]
    assert {model["Config"] for model in models} == set(labels)
    for model in models:
        splits = [run for run in measured if run["row"] == labels[model["Config"]]]
        top1 = 100 * np.mean([float(run["top1"]) for run in splits])
        assert model["Results"][0]["Metrics"]["Top 1 Accuracy"] == pytest.approx(top1, abs=0.06)
        assert model["Metadata"]["Parameters"] == int(splits[0]["parameters"])
