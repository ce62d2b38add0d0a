import cv2
import numpy as np
import pytest

from ocp_mmaction.datasets.annotations import read_set
from ocp_mmaction.datasets.sources import find_sources, sketch
from ocp_mmaction.video import write_video

EDITS = [
    lambda frames: frames[:, ::2, ::2],
    lambda frames: frames[4:-2],
    lambda frames: frames[::2],
    lambda frames: frames[:, 4:-4, 6:-6],
    lambda frames: frames[:, :, ::-1],
    lambda frames: 0.8 * frames + 30,
    lambda frames: frames + np.random.default_rng(0).normal(0, 8, frames.shape),
]


def scene(seed):
    blotches = np.random.default_rng(seed).uniform(40, 160, (12, 16, 3))
    return cv2.resize(blotches, (128, 96), interpolation=cv2.INTER_CUBIC)


def take(background, left, top):
    frames = np.stack([background] * 20)
    for time, frame in enumerate(frames):
        frame[top : top + 16, left + 2 * time : left + 2 * time + 16] = 240
    return frames


@pytest.fixture
def saved(tmp_path):
    def save(videos):
        for number, frames in enumerate(videos):
            write_video(tmp_path / f"{number}.mp4", list(frames.clip(0, 255).astype(np.uint8)), fps=25)
        return [(0, tmp_path / f"{number}.mp4") for number in range(len(videos))]

    return save


def test_edited_copies_are_tied_but_not_one_movement_in_other_scenes(tied, saved):
    videos = [take(scene(seed), 20, 40) for seed in range(9)]
    videos += [edit(frames) for edit, frames in zip(EDITS, videos, strict=False)]
    assert tied(saved(videos)) == [(n, 9 + n) for n in range(len(EDITS))]


@pytest.mark.parametrize("background", [scene(0), np.full((96, 128, 3), 60.0)], ids=["textured", "flat"])
def test_the_takes_of_a_fixed_camera_stay_apart_but_not_their_copies(tied, saved, background):
    places = [(10, 12), (10, 14), (14, 30), (18, 30), (30, 48), (24, 60), (12, 68)]
    videos = [take(background, *place) for place in places]
    assert tied(saved([*videos, videos[4][3:]])) == [(4, 7)]


def test_a_folder_of_frames_is_tied_to_its_video(tied, saved, tmp_path):
    videos = [take(scene(seed), 20, 40) for seed in range(4)]
    (tmp_path / "frames").mkdir()
    for time, frame in enumerate(videos[1]):
        cv2.imwrite(str(tmp_path / "frames" / f"{time}.jpg"), frame.astype(np.uint8))
    assert tied([*saved(videos), (0, tmp_path / "frames")]) == [(1, 4)]


def test_still_black_and_single_frames_are_no_copies(tied, saved):
    still = np.stack([scene(0)] * 8)
    assert tied(saved([still, still[:6], still[:1], 0 * still, 0 * still[:5], take(scene(0), 9, 9)])) == []


def test_jhmdb_keeps_the_sources_that_its_names_state(real_data):
    clips = read_set(real_data / "data/jhmdb-mini/videos").clips
    sketches = {clip.path: sketch(clip.path) for clip in clips}
    assert find_sources(clips, {path: str(path) for path in sketches}, sketches).clips == clips
