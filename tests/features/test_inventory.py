import h5py
import numpy as np
import psutil

from ocp_mmaction.datasets.feature_files import read_features
from ocp_mmaction.features.inventory import ask_each


def test_the_errors_of_bad_clips_hold_no_file_open(tmp_path):
    with h5py.File(path := tmp_path / "two_arrays.h5", "w") as file:
        file["a"] = file["b"] = np.ones((5, 4))
    _, bad = ask_each(read_features, [path])
    assert path.name in str(bad[path])
    assert str(path) not in [each.path for each in psutil.Process().open_files()]
