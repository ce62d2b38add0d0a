import pytest

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import find_videos


def test_videos_and_frame_folders_are_found_among_junk(tmp_path):
    wanted = ["a/deep/x.MP4", "a/y.avi", "b/frames/1.jpg", "z.webm"]
    junk = [
        "a/._y.avi",
        "a/.DS_Store",
        "a/Thumbs.db",
        "a/cover.jpg",
        "__MACOSX/a/y.avi",
        ".trash/x.mp4",
        "a.txt",
    ]
    for name in wanted + junk:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_videos(tmp_path) == [tmp_path / name.removesuffix("/1.jpg") for name in wanted]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere"):
        find_videos(tmp_path / "nowhere")
