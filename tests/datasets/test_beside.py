from pathlib import Path

import av
import numpy as np
import pytest

from ocp_mmaction.datasets.beside import FileSettings, find_beside
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import write_video


@pytest.fixture
def poses(tmp_path):
    def find(files, clips, **settings):
        for name in files:
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            np.save(tmp_path / name, np.arange(20.0)[:, None] * [1, -1])
        return find_beside(dict(pose=FileSettings(tmp_path, **settings)), list(map(Path, clips)))["pose"]

    return find


def test_a_file_is_found_by_its_relative_path_or_its_stem(poses, tmp_path):
    pairs = {
        "/v/hop/1.mp4": "hop/1.npy",
        "/v/sit/1.mp4": "sit/1.npy",
        "/v/sit/A b.MOV": "a b.npy",
        "/v/sit/c.mp4": "other/c.mp4.npy",
        "/v/sit/d.mp4": "d_pose.npy",
        "/v/sit/e.mp4": "eDLC_resnet50_miceshuffle1_5000.npy",
    }
    found = poses(pairs.values(), pairs)
    assert {str(clip): str(file.relative_to(tmp_path)) for clip, file in found.files.items()} == pairs


@pytest.mark.parametrize(
    ("files", "message"),
    [(["hop/1.npy"], "could be the 'pose' file of"), (["hop/1.npy", "run/1.npy"], "could be .* or ")],
)
def test_a_namesake_never_stands_in_for_a_missing_file(poses, files, message):
    found = poses(files, ["/v/hop/1.mp4", "/v/sit/1.mp4", "/v/sit/2.mp4"])
    assert found.file_of(Path("/v/hop/1.mp4")).parent.name == "hop"
    with pytest.raises(InputError, match=message):
        found.file_of(Path("/v/sit/1.mp4"))
    with pytest.raises(InputError, match=r"2\.mp4 is missing"):
        found.file_of(Path("/v/sit/2.mp4"))


@pytest.mark.parametrize("fps", [None, 10])
def test_a_row_for_each_frame_takes_that_frame_s_time(poses, tmp_path, fps):
    with av.open(clip := tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=16, height=16)
        for tenth in [*range(10), *range(10, 40, 3)]:  # ten frames in a second, then ten in three
            frame = av.VideoFrame(16, 16, "yuv420p")
            frame.pts = tenth
            container.mux(stream.encode(frame))
    found = poses(["a.npy"], [clip], fps=fps).read(clip, np.array([0, 0.5, 1, 2.5]))
    assert found[:, 0].tolist() == pytest.approx([2, 7, 12])


def test_rows_follow_their_rate_or_are_spread_over_the_clip(poses, tmp_path):
    clip, halves = tmp_path / "a.mp4", np.array([0, 1, 2.0])
    write_video(clip, np.zeros((8, 16, 16, 3), np.uint8), 4)
    assert poses(["a.npy"], [clip], fps=10).read(clip, halves)[:, 0].tolist() == [4.5, 14.5]
    assert poses(["a.npy"], [clip]).read(clip, 4 * halves)[:, 0].tolist() == [4.5, 14.5]
    with pytest.raises(
        InputError, match=r"or 2\.00 s at 10 a second, but a\.mp4 lasts 8\.00 s.* 2\.5 would fit"
    ):
        poses(["a.npy"], [clip], fps=10).read(clip, 4 * halves)
