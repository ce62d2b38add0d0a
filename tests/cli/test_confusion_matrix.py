"""mmaction2's tool, against the matrix that `ocp train` reports."""

import json
import pickle
import runpy
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from matplotlib import pyplot as plt
from mmengine.fileio.handlers import file_handlers

TOOLS = Path(__file__).parents[2] / "tools"


@pytest.fixture
def tool(feature_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The scripts would set these for good.
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setitem(file_handlers, "pkl", file_handlers["pkl"])

    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, str(feature_run.out / "config.py"), *map(str, words)])
        runpy.run_path(str(TOOLS / name), run_name="__main__")

    yield run
    plt.close("all")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_checkpoint_and_its_dump_give_the_reported_matrix(tool, feature_run):
    checkpoint = feature_run.out / "model.pth"
    reported = json.loads((feature_run.out / "metrics.json").read_text())["confusion"]
    tool("test.py", checkpoint, "--dump", "scores.pkl")
    for source in ("scores.pkl", checkpoint):
        tool("confusion_matrix.py", source, "--out", "matrix.pkl", "--show-path", "matrix.png")
        assert pickle.loads(Path("matrix.pkl").read_bytes()).tolist() == reported
    assert tuple(label.get_text() for label in plt.gcf().axes[0].get_yticklabels()) == feature_run.names


def test_a_dump_runs_no_code(tool):
    Path("scores.pkl").write_bytes(pickle.dumps([Fraction(1, 3)]))
    with pytest.raises(SystemExit, match=r"names fractions\.Fraction"):
        tool("confusion_matrix.py", "scores.pkl")


def test_what_is_neither_checkpoint_nor_dump_gets_a_message(tool, feature_run):
    with pytest.raises(SystemExit, match=r"Give a checkpoint that ends in \.pth"):
        tool("confusion_matrix.py", feature_run.out)
