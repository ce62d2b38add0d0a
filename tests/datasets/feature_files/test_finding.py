import av
import numpy as np
import pytest

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.datasets.feature_files import find_clips, is_feature_file, read_features
from ocp_mmaction.errors import InputError


def save_numbered(folder, arrays, name="{}.npy"):
    folder.mkdir(parents=True)
    for number, array in enumerate(arrays):
        np.save(folder / name.format(number), array)


@pytest.mark.parametrize(
    ("shape", "name"), [((10,), "{}.npy"), ((1, 10), "frame_{}.npy"), ((33, 4), "{}.npy")]
)
def test_a_folder_of_one_array_a_frame_is_a_clip_in_numeric_order(tmp_path, shape, name):
    frames = np.random.default_rng(0).random((12, *shape), np.float32)
    folders = [tmp_path / label / take for label in ("hop", "wave") for take in "01"]
    for folder in folders:
        save_numbered(folder, frames, name)
    assert [clip.path for clip in read_set(tmp_path).clips] == folders
    assert np.array_equal(read_features(folders[0]), frames.reshape(12, -1))
    (tmp_path / "list.txt").write_text("hop/0 0\nwave/1 1\n")
    assert [clip.path for clip in read_set(tmp_path / "list.txt").clips] == [folders[0], folders[3]]


@pytest.mark.parametrize("shapes", [[(12, 8)] * 3, [(30, 1)] * 3, [(25, 3)] * 3, [(1, 8), (5, 8), (1, 8)]])
def test_numbered_clips_with_a_time_axis_stay_apart(tmp_path, shapes):
    save_numbered(tmp_path / "hop/anna", map(np.ones, shapes))
    assert not is_feature_file(tmp_path / "hop/anna") and len(find_clips(tmp_path)) == 3


def test_a_class_of_pooled_vectors_is_not_one_clip(tmp_path):
    save_numbered(tmp_path / "hop", np.ones((3, 8)))
    clips = find_clips(tmp_path, depth=2)
    assert len(clips) == 3
    with pytest.raises(InputError, match="no time axis"):
        read_features(clips[0])


@pytest.mark.parametrize("damaged", [False, True])
def test_an_odd_frame_is_named(tmp_path, damaged):
    save_numbered(tmp_path / "take", [np.ones(8), np.ones(7), *np.ones((4, 8))])
    if damaged:
        (tmp_path / "take/1.npy").write_bytes(b"")
    with pytest.raises(InputError, match=r"1\.npy"):
        read_features(tmp_path / "take")


@pytest.mark.parametrize(
    ("clips", "others"),
    [
        (["hop/a.mp4"], ["hop/a.csv", "hop/a.h5", "joints/a.mat", "model.pth", "stats.csv"]),
        (["hop/a/1.jpg", "hop/a/2.jpg", "hop/a/3.jpg"], ["hop/a/joints.mat"]),
        (["hop/a.npy", "hop/b.pt"], ["hop/stats.csv", "hop/a.pt", "model.pth"]),
        (["hop/a.h5", "sit/b.csv"], ["hop/a.csv", "sit/labels.csv", "sit/b.png"]),
    ],
)
def test_what_accompanies_clips_is_no_clip(tmp_path, clips, others):
    for name in clips + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x,y\n5,2\n3,4\n")
    expected = {(tmp_path / name).parent if name.endswith("jpg") else tmp_path / name for name in clips}
    assert find_clips(tmp_path, depth=2) == sorted(expected)


def test_the_frames_of_two_takes_are_not_joined(tmp_path):
    for name in ["take1_0", "take1_1", "take2_0", "take2_1"]:
        np.save(tmp_path / f"{name}.npy", np.ones(8))
    assert not is_feature_file(tmp_path)


def test_a_list_without_suffixes_finds_videos_and_not_their_tables(tmp_path):
    for name in "ab":
        with av.open(tmp_path / f"{name}.MOD", "w", "mpeg") as container:
            stream = container.add_stream("mpeg2video", 25, width=64, height=48)
            for _ in range(5):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
            container.mux(stream.encode())
        (tmp_path / f"{name}.csv").write_text("x,y\n5,2\n3,4\n")
    (tmp_path / "list.txt").write_text("a 0\nb 1\n")
    assert [clip.path.name for clip in read_set(tmp_path / "list.txt").clips] == ["a.MOD", "b.MOD"]
