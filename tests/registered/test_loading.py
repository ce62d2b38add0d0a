import numpy as np
import psutil
import pytest

from ocp_mmaction.features.store import write_entry
from ocp_mmaction.registered.loading import LoadFeatureSequence


@pytest.mark.parametrize("steps", [10, 3000], ids=["read", "mapped"])
def test_the_clips_of_a_batch_hold_no_file_open(tmp_path, steps):
    values = np.random.default_rng(0).normal(size=(steps, 200)).astype(np.float16)
    write_entry(path := tmp_path / "entry.npy", values)
    stored = LoadFeatureSequence()(dict(entries=dict(flow=str(path)), steps=[2, 7]))
    own = LoadFeatureSequence()(dict(filename=str(path)))
    assert str(path) not in [each.path for each in psutil.Process().open_files()]
    assert np.array_equal(stored["streams"]["flow"], values[2:7])
    assert np.array_equal(own["streams"]["features"], values)
