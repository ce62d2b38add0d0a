import pickle

import mmengine
import numpy as np
import psutil
import pytest
import torch

from ocp_mmaction.datasets.feature_files import common_width, is_feature_file, read_features
from ocp_mmaction.errors import InputError

VALUES = np.arange(15, dtype=np.float32).reshape(5, 3)


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        with path.open("wb") as file:
            if name.endswith(".pkl"):
                mmengine.dump(content, file, "pkl")  # as mmaction2's extractor does
            elif name.endswith(".npz"):
                np.savez_compressed(file, **content)
            else:
                np.save(file, content)
        return path

    return write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.npy", VALUES),
        ("a.NPY", VALUES.astype(np.float64)),
        ("a.npy", VALUES.astype(">f4")),
        ("a.npy", VALUES.astype(np.uint8)),
        ("a.npy", np.asfortranarray(VALUES)),
        ("a.npy", VALUES[None]),
        ("a.npy", VALUES[:, None]),
        ("a.npy", VALUES[:, :, None, None]),
        ("a.npz", {"arr_0": VALUES}),
        ("a.npz", {"x": VALUES, "fps": 25, "times": np.arange(5)}),
        ("a.npz", {"logits": VALUES + 1, "features": VALUES}),
        ("a.pkl", VALUES.astype(np.float64)),
        ("a.pkl", torch.tensor(VALUES)),
        ("a.pkl", torch.tensor(VALUES, dtype=torch.bfloat16, requires_grad=True)),
        ("a.pkl", torch.tensor(np.stack([VALUES + 1, VALUES]))[1]),
    ],
)
def test_every_format_gives_the_same_float32_array(save, name, content):
    features = read_features(save(name, content))
    assert features.dtype == np.float32 and features.flags.c_contiguous and features.flags.writeable
    assert np.array_equal(features, VALUES)


@pytest.mark.parametrize("protocol", [4, 5])
def test_arrays_pickled_with_newer_protocols_are_read(tmp_path, protocol):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(VALUES, protocol))
    assert np.array_equal(read_features(tmp_path / "a.pkl"), VALUES)


def test_half_precision_is_mapped_and_the_file_cannot_be_changed_through_it(save):
    values = np.tile(VALUES.astype(np.float16), (200, 200))
    features = read_features(path := save("a.npy", values))
    assert features.dtype == np.float16 and np.array_equal(features, values)
    assert str(path) in [each.path for each in psutil.Process().memory_maps()]
    features[:] = 0
    assert np.array_equal(np.load(path), values)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f4"])
def test_a_large_array_is_read_in_any_layout_and_under_any_name(save, order, dtype):
    values = np.asarray(np.random.default_rng(0).normal(size=(2000, 300)), dtype, order)
    assert np.array_equal(read_features(save("caf\udce9 上.npy", values)), values)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npy", np.where(VALUES == 7, np.nan, VALUES), "step 2, channel 1"),
        ("a.npy", np.full((2, 3), np.inf, np.float16), "not finite"),
        ("a.npy", np.full((2, 3), 1e300), "not finite"),
        ("a.npy", np.where(VALUES == 7, -1e19, VALUES), r"-1e\+19 \(step 2, channel 1\).* overflow"),
        ("a.npy", 1e-25 * VALUES, "Multiply all files"),
        ("a.npy", np.zeros((0, 3)), "empty"),
        ("a.pkl", torch.zeros(3), "--temporal-type keep"),
        ("a.npy", np.zeros((5, 4)), r"\(5, 4\), but \(time, 3\)"),
        ("a.npy", VALUES.T, "transposed"),
        ("a.pkl", torch.zeros(3, 3), "either axis"),
        ("a.npy", np.zeros((5, 10, 8)), "crops"),
        ("a.npy", VALUES.astype(complex), "not real numbers"),
        ("a.npy", np.array([{}, {}]), "not a readable"),
        ("a.npz", {"rgb": VALUES, "flow": VALUES}, "'rgb', 'flow'"),
    ],
)
def test_unusable_features_are_refused_by_name(save, name, content, cause):
    path = save(name, content)
    with pytest.raises(InputError, match=cause) as error:
        read_features(path, channels=3)
    assert str(path) in str(error.value)


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
@pytest.mark.parametrize(
    ("name", "content"), [("a.npy", VALUES), ("a.npz", {"x": VALUES}), ("a.pkl", VALUES)]
)
def test_a_truncated_file_is_refused(save, name, content, share):
    path = save(name, content)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="not a readable"):
        read_features(path)


@pytest.mark.parametrize("inside_a_tensor", [False, True])
def test_a_pickle_runs_no_code(save, tmp_path, inside_a_tensor):
    class Call:
        def __init__(self, function, *arguments):
            self.call = function, arguments

        def __reduce__(self):
            return self.call

    content = Call(open, str(tmp_path / "ran"), "w")
    if inside_a_tensor:
        content = Call(torch.storage._load_from_bytes, pickle.dumps(content, 2))
    with pytest.raises(InputError, match="not a readable"):
        read_features(save("a.pkl", content))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("shapes", "width", "turned"),
    [
        ([(25, 2048), (25, 2048)], 2048, False),
        ([(2048, 4), (2048, 4)], 2048, True),
        ([(400, 16), (400, 16)], 16, False),
        ([(9, 6), (7, 6)], 6, False),
        ([(6, 9), (6, 7)], 6, True),
    ],
)
def test_the_extractors_tensors_come_out_time_first(save, shapes, width, turned):
    tensors = [torch.rand(shape) for shape in shapes]
    paths = [save(f"{index}.pkl", tensor) for index, tensor in enumerate(tensors)]
    assert common_width(paths) == width
    assert np.array_equal(read_features(paths[0], width), tensors[0].T if turned else tensors[0])


@pytest.mark.parametrize(
    ("suffix", "shapes", "cause"),
    [
        (".npy", [(5, 8), (6, 7), (9, 8)], r"1\.npy has shape \(6, 7\).* 1 of 3 files do not have 8"),
        (".npy", [(8, 5), (8, 6), (8, 8)], "transposed"),
        (".npy", [(5, 8), (8, 6), (9, 8)], r"1\.npy.*transposed"),
        (".pkl", [(512, 768), (512, 768)], "either axis"),
    ],
)
def test_an_odd_or_ambiguous_width_is_named(save, suffix, shapes, cause):
    with pytest.raises(InputError, match=cause):
        common_width(save(f"{index}{suffix}", torch.zeros(shape)) for index, shape in enumerate(shapes))


def test_frames_saved_one_by_one_do_not_pass_for_the_first(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        for frame in VALUES:
            np.save(file, frame[None])
    with pytest.raises(InputError, match="several arrays"):
        read_features(tmp_path / "a.npy")


def test_the_rate_and_times_beside_video_features_output_are_not_features(save):
    names = ["a_clip.npy", "a_fps.npy", "a_timestamps_ms.npy", "shot_at_30_fps.npy", "a.txt"]
    paths = [save(name, VALUES) for name in names]
    assert [is_feature_file(path) for path in paths] == [True, False, False, True, False]


def test_keypoints_may_have_their_coordinates_first(tmp_path):
    joints = np.random.default_rng(0).normal(size=(30, 25, 3)).astype(np.float32)
    np.save(tmp_path / "a.npy", joints.transpose(2, 0, 1))
    np.testing.assert_array_equal(read_features(tmp_path / "a.npy"), joints.reshape(30, 75))
