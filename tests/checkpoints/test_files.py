import pickle
from fractions import Fraction

import numpy as np
import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from ocp_mmaction.checkpoints.files import read_checkpoint
from ocp_mmaction.errors import InputError


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


class Attribute:
    def __reduce__(self):
        return getattr, (HistoryBuffer, "__init__")


def test_a_checkpoint_with_log_history_loads(tmp_path):
    torch.save({"message_hub": HistoryBuffer([1.0, 3.0], [1, 1]), "best": np.float64(2)}, tmp_path / "a.pth")
    loaded = CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))
    assert loaded["message_hub"].mean() == loaded["best"] == 2


def test_loading_runs_no_code(tmp_path):
    for payload in (Touch(tmp_path / "touched"), Attribute()):
        torch.save({"state_dict": payload}, tmp_path / "a.pth")
        with pytest.raises(InputError, match=r"a\.pth .*more than weights"):
            CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))
    assert not (tmp_path / "touched").exists()


OURS = {"cls_head.normalise.mean": torch.full((64,), 3.25)}


def load(path):
    return CheckpointLoader.load_checkpoint(str(path))


def test_config_text_that_resuming_would_evaluate_is_dropped(tmp_path):
    torch.save({"state_dict": OURS, "meta": {"config": "1 / 0", "epoch": 2}}, tmp_path / "a.pth")
    assert load(tmp_path / "a.pth")["meta"] == read_checkpoint(tmp_path / "a.pth")["meta"] == {"epoch": 2}


def test_another_model_s_checkpoint_loads_whole_only_under_pytorch_s_switch(tmp_path, monkeypatch):
    content = {"state_dict": {"w": torch.ones(1)}, "meta": {"config": "text", "cfg": ConfigDict(a=1)}}
    torch.save(content, tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"a\.pth holds more than weights: .*ConfigDict"):
        load(tmp_path / "a.pth")
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert load(tmp_path / "a.pth") == content
    with pytest.raises(InputError, match="ConfigDict"):
        read_checkpoint(tmp_path / "a.pth")


def test_classes_that_the_user_has_allowed_load(tmp_path, monkeypatch):
    torch.save({"share": Fraction(1, 3)}, tmp_path / "a.pth")
    monkeypatch.setattr(torch.serialization, "get_safe_globals", lambda: [Fraction])
    assert load(tmp_path / "a.pth") == {"share": Fraction(1, 3)}


@pytest.mark.parametrize("read", [load, read_checkpoint])
@pytest.mark.parametrize("near", [np.float32(3.25).tobytes() * 8, b"epoch"])
def test_one_flipped_bit_is_damage(tmp_path, read, near):
    torch.save({"state_dict": OURS, "meta": {"epoch": 2}}, tmp_path / "a.pth")
    content = bytearray((tmp_path / "a.pth").read_bytes())
    content[content.index(near)] ^= 1
    (tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.pth is damaged"):
        read(tmp_path / "a.pth")


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", b"<html>", pickle.dumps([1], protocol=2)])
def test_a_damaged_checkpoint_is_named(tmp_path, content):
    (tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.pth is damaged"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))


@pytest.mark.parametrize("read", [load, read_checkpoint])
def test_a_folder_stands_for_its_model_and_otherwise_its_checkpoints_are_named(tmp_path, read):
    with pytest.raises(InputError, match=r"is a folder without a model\.pth\. Give"):
        read(tmp_path)
    torch.save({"state_dict": OURS, "meta": {"epoch": 2}}, tmp_path / "epoch_2.pth")
    with pytest.raises(InputError, match=r"Name one of its checkpoints: .*epoch_2\.pth"):
        read(tmp_path)
    torch.save({"state_dict": OURS, "meta": {"epoch": 3}}, tmp_path / "model.pth")
    assert read(tmp_path)["meta"] == {"epoch": 3}
