import pickle

import h5py
import numpy as np
import pytest
import safetensors.torch
import scipy.io
import torch

from ocp_mmaction.datasets.feature_files import common_width, describe, read_features
from ocp_mmaction.errors import InputError

VALUES = np.random.default_rng(0).standard_normal((12, 8)).astype(np.float32)
TENSOR = torch.from_numpy(VALUES)


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_matlab_7_3(path):
    """HDF5 after a 512-byte header, with the axes in reverse."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("preds", data=VALUES.T).attrs["MATLAB_class"] = np.bytes_("single")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_pandas_table(path):
    rows = np.zeros(12, [("index", "i8"), ("values_block_0", "f8", 8)])
    rows["index"], rows["values_block_0"] = range(12), VALUES
    save_hdf5(path, {"df_with_missing/table": rows})


SAVERS = {
    "tensor.pt": lambda path: torch.save(TENSOR, path),
    "parameter.pth": lambda path: torch.save(torch.nn.Parameter(TENSOR), path),
    "old.pt": lambda path: torch.save(TENSOR, path, _use_new_zipfile_serialization=False),
    "frames.pt": lambda path: torch.save(list(TENSOR), path),
    "numpy.pt": lambda path: torch.save({"x": VALUES, "fps": np.float64(25), "name": "a"}, path),
    "a.safetensors": lambda path: safetensors.torch.save_file({"x": TENSOR}, path),
    "a.mat": lambda path: scipy.io.savemat(path, {"preds": VALUES, "fps": 25, "times": np.arange(12)}),
    "struct.mat": lambda path: scipy.io.savemat(path, {"clip": {"x": VALUES, "name": "a"}}),
    "new.mat": save_matlab_7_3,
    "a.h5": lambda path: save_hdf5(path, {"clip/features": VALUES, "logits": VALUES + 1}),
    "a.HDF5": lambda path: save_hdf5(path, {"x": VALUES, "name": "a"}),
    "deeplabcut.h5": save_pandas_table,
}


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_is_read_whole_and_refused_when_cut(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    assert np.array_equal(read_features(path), VALUES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        read_features(path)


def test_what_is_read_and_left_out_is_said(tmp_path):
    SAVERS["a.h5"](tmp_path / "a.h5")
    assert (
        describe(tmp_path / "a.h5") == "a.h5: 12 steps of 8 channels; read 'clip/features'; left out 'logits'"
    )


def test_a_file_of_many_clips_is_refused_briefly(tmp_path):
    save_hdf5(tmp_path / "all.h5", {f"v{number:02}": VALUES for number in range(50)})
    with pytest.raises(InputError, match=r"'v07' and 42 more.*each clip in a file of its own"):
        read_features(tmp_path / "all.h5")


def test_hdf5_does_not_read_the_other_files_that_it_names(tmp_path):
    VALUES.tofile(tmp_path / "other")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (12, 8), "f4", external=[(str(tmp_path / "other"), 0, VALUES.nbytes)])
    with pytest.raises(InputError, match="other files"):
        read_features(tmp_path / "a.h5")


JOINTS = np.random.default_rng(1).random((2, 20, 17, 2), np.float32)  # people, time, joints, xy
SIDE_BY_SIDE = np.array([[*JOINTS[0, time].ravel(), *JOINTS[1, time].ravel()] for time in range(20)])


@pytest.mark.parametrize(
    ("stored", "width"), [(JOINTS[0], 34), (JOINTS[:1], 34), (JOINTS, 68), (JOINTS.swapaxes(0, 1), 68)]
)
def test_keypoints_lie_side_by_side(tmp_path, stored, width):
    np.save(tmp_path / "a.npy", stored)
    assert np.array_equal(read_features(tmp_path / "a.npy"), SIDE_BY_SIDE[:, :width])


@pytest.mark.parametrize("steps", [1, 20])
def test_a_pose_dict_gives_each_joint_its_score(tmp_path, steps):
    joints = JOINTS[:, :steps]
    item = dict(keypoint=joints, keypoint_score=joints[..., 0] / 2, img_shape=(4, 6), label=1)
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(item))
    features = read_features(tmp_path / "a.pkl")
    x, y = joints[1, -1, 16]
    assert features.shape == (steps, 102) and features[-1, -3:].tolist() == [x, y, x / 2]
    assert "left out 'img_shape', 'label'" in describe(tmp_path / "a.pkl")


def test_a_set_is_as_wide_as_its_clip_with_the_most_people(tmp_path):
    paths = [tmp_path / f"{number}.npy" for number in range(402)]
    for path in paths:
        np.save(path, JOINTS if path == paths[1] else JOINTS[:1])
    assert common_width(paths) == 68
    alone = read_features(paths[0], 68)
    assert np.array_equal(alone[:, :34], SIDE_BY_SIDE[:, :34]) and not alone[:, 34:].any()
    with pytest.raises(InputError, match="at most 1 of its people"):
        read_features(paths[1], 34)


@pytest.mark.parametrize(
    "stored", [np.zeros((4, 32, 32, 3), "u1"), np.zeros((16, 32, 32, 3)), np.zeros((4, 64, 2, 2))]
)
def test_images_and_feature_maps_do_not_pass_for_keypoints(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    with pytest.raises(InputError, match="crops and space"):
        read_features(tmp_path / "a.npy")
