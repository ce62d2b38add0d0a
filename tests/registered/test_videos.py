"""configs/backbones/ read lists as `ocp train` does."""

from pathlib import Path

import pytest
from mmaction.registry import DATASETS
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

import ocp_mmaction.registered  # noqa: F401
from ocp_mmaction.errors import InputError
from ocp_mmaction.registered import ListedVideoDataset

CONFIGS = Path(__file__).parents[2] / "configs" / "backbones"


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """Each side's labels, from the config that a runner is built on. The videos are empty files."""
    monkeypatch.setattr(Runner, "__init__", lambda runner, cfg, **_: setattr(runner, "cfg", cfg))
    for n in range(4):
        (tmp_path / f"c{n}.mp4").touch()
        (tmp_path / f"c {n}.mp4").touch()

    def read(config="tsm", head=None, **texts):
        cfg = Config.fromfile(CONFIGS / f"{config}.py")
        cfg.work_dir = str(tmp_path)
        cfg.model.cls_head.update(num_classes=3, **head or {})
        for side, text in texts.items():
            (tmp_path / f"{side}.txt").write_text(text)
            dataset = cfg[f"{side}_dataloader"].dataset
            dataset.update(ann_file=str(tmp_path / f"{side}.txt"), data_prefix=dict(video=str(tmp_path)))
        cfg = Runner.from_cfg(cfg).cfg
        with DefaultScope.overwrite_default_scope("mmaction"):
            built = [DATASETS.build(cfg[f"{side}_dataloader"].dataset) for side in texts]
        assert all(isinstance(dataset, ListedVideoDataset) for dataset in built)
        return [[dataset.get_data_info(n)["label"] for n in range(len(dataset))] for dataset in built]

    return read


@pytest.mark.parametrize("config", sorted({path.stem for path in CONFIGS.glob("*.py")} - {"stgcn"}))
def test_every_video_config_reads_names_with_spaces_and_labels_from_one(labels, config):
    from_one = "".join(f"c{n}.mp4 {n % 3 + 1}\n" for n in range(4))
    spaces = "".join(f"c {n}.mp4 {n % 3 + 1}\n" for n in range(4))
    assert labels(config, train=from_one, test=spaces) == [[0, 1, 2, 0]] * 2


@pytest.mark.parametrize("head", [{}, dict(type="TSMHead")])
@pytest.mark.parametrize(("train", "expected"), [("012", [1, 2]), ("123", [0, 1])])
def test_a_test_list_counts_as_the_training_list_does(labels, head, train, expected):
    text = "".join(f"c{n}.mp4 {label}\n" for n, label in enumerate(train))
    assert labels(head=head, train=text, test="c 0.mp4 1\nc 1.mp4 2\n") == [[0, 1, 2], expected]


def test_without_the_training_list_a_numbering_must_be_plain(labels):
    assert labels(test="c0.mp4 2\nc1.mp4 3\n") == [[1, 2]]
    with pytest.raises(InputError, match="from 0 or from 1"):
        labels(test="c0.mp4 1\nc1.mp4 2\n")


def test_each_loader_takes_its_side_of_one_list(labels):
    rows = [
        "c0.mp4,sit,train",
        "c1.mp4,hop,train",
        "c2.mp4,wave,train",
        "c3.mp4,wave,dev",
        "c 0.mp4,sit,test",
    ]
    text = "\n".join(["path,label,split", *rows])
    assert labels(train=text, val=text, test=text) == [[1, 0, 2], [2], [1]]


def test_several_labels_need_a_head_for_them(labels):
    text = "path,labels\nc0.mp4,hop;wave\nc1.mp4,sit\n"
    [found] = labels(head=dict(multi_class=True), train=text)
    assert [label.tolist() for label in found] == [[1, 0, 1], [0, 1, 0]]
    with pytest.raises(InputError, match="multi_class=True"):
        labels(train=text)
