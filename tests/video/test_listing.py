import av
import cv2
import numpy as np
import pytest

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import find_videos, left_out, read_frames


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


@pytest.mark.parametrize(
    ("name", "form", "codec"),
    [
        ("MOV001.MOD", "mpeg", "mpeg2video"),
        ("MOV001.TOD", "mpegts", "mpeg2video"),
        ("a.qt", "mov", "mpeg4"),
        ("a.m2v", "mpeg2video", "mpeg2video"),
        ("a.264", "h264", "libx264"),
        ("take 1.5", "matroska", "libx264"),
        ("no_suffix", "mp4", "libx264"),
    ],
)
def test_a_video_is_found_under_any_name(tmp_path, encode, scene, name, form, codec):
    path = encode(name, [scene(index / 30) for index in range(12)], codec, form=form)
    cv2.imwrite(str(tmp_path / "cover.jpg"), scene(0))
    assert find_videos(tmp_path) == [path]
    assert len(list(read_frames(path))) == 12


def test_what_lies_beside_videos_is_left_out_and_named(tmp_path, encode, scene):
    images = [scene(index / 30) for index in range(12)]
    video = encode("a.mp4", images)
    others = {
        "a.THM": cv2.imencode(".jpg", images[0])[1].tobytes(),
        "picture": cv2.imencode(".png", images[0])[1].tobytes(),
        "a.LRV": video.read_bytes(),
        "a.MOI": np.random.default_rng(0).bytes(5000),
        "README.txt": b"FFmpeg can play text as ANSI art.\n" * 999,
        "a.srt": b"1\n00:00:00,000 --> 00:00:01,000\nHello\n",
        "playlist": b"ffconcat version 1.0\nfile a.mp4\n",
        "a.m3u8": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.mp4\n#EXT-X-ENDLIST\n",
        "empty": b"",
    }
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    with av.open(tmp_path / "a.m4a", "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8192), np.float32), "fltp", "mono")
        sound.sample_rate = 8000
        container.mux(stream.encode(sound) + stream.encode())
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames/1.jpg").touch()
    (tmp_path / ".hidden").touch()

    found = find_videos(tmp_path)
    assert found == [video, tmp_path / "frames"]
    assert {path.name for path in left_out(tmp_path, found)} == {*others, "a.m4a"}
