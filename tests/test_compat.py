import pickle

import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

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


def test_config_text_that_resuming_would_evaluate_is_dropped(tmp_path):
    torch.save({"meta": {"config": "1 / 0", "epoch": 2}}, tmp_path / "a.pth")
    assert CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))["meta"] == {"epoch": 2}


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", pickle.dumps([1], protocol=2)])
def test_a_damaged_checkpoint_is_named(tmp_path, content):
    (tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.pth is damaged"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))


def test_the_missing_localizer_says_what_to_do():
    from mmaction.models.localizers import DRN

    with pytest.raises(ImportError, match="from source"):
        DRN()
