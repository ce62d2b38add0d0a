import io
import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import cv2
import numpy as np
import pytest

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import VideoSettings, read_frames
from ocp_mmaction.video.live import ImageIntake, read_stream

SMALL = VideoSettings(short_side=32, max_fps=15)


def assert_same(frames, expected):
    assert [frame[1:] for frame in frames] == [frame[1:] for frame in expected]
    np.testing.assert_array_equal([frame.image for frame in frames], [frame.image for frame in expected])


@pytest.mark.parametrize(
    ("form", "codec"),
    [("yuv4mpegpipe", "rawvideo"), ("nut", "rawvideo"), ("matroska", "libx264"), ("mpegts", "libx264")],
)
def test_a_pipe_gives_its_file_s_frames_before_it_is_closed(scene, encode, form, codec):
    path = encode("saved", [scene(n / 240) for n in range(240)], codec, form=form, piped=True)
    reading, writing = os.pipe()
    has_frame = Event()

    def send():
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(path.read_bytes())
            pipe.flush()
            return has_frame.wait(20)

    with ThreadPoolExecutor(1) as pool, os.fdopen(reading, "rb") as pipe:
        sent, frames = pool.submit(send), []
        for frame in read_stream(pipe, SMALL):
            frames.append(frame)
            has_frame.set()
    assert sent.result()
    assert_same(frames, list(read_frames(path, SMALL)))


@pytest.mark.parametrize("content", [b"", b"label,start,end\n" * 99, b"ffconcat version 1.0\nfile a.mp4\n"])
def test_a_stream_that_is_no_video_is_refused(content):
    with pytest.raises(InputError, match=r"The stream .* ffmpeg"):
        list(read_stream(io.BytesIO(content), SMALL))


@pytest.mark.parametrize(("fps", "bgr"), [(30, False), (30, True), (None, True)])
def test_images_become_the_frames_of_their_folder_though_their_buffer_is_reused(scene, tmp_path, fps, bgr):
    intake, buffer, frames = ImageIntake(SMALL, fps, bgr), scene(0), []
    for number in range(9):
        image = scene(number / 30)
        cv2.imwrite(str(tmp_path / f"{number}.png"), image)
        buffer[:] = image if bgr else image[..., ::-1]
        frames += intake.push(buffer, None if fps else 100 + number / 30)
    frames = [frame._replace(time=pytest.approx(frame.time)) for frame in frames]
    assert_same(frames, list(read_frames(tmp_path, SMALL)))


def test_a_file_a_pipe_and_images_are_brought_to_the_working_rate_alike(scene, encode):
    settings, path = (
        VideoSettings(working_fps=30),
        encode("slow.mkv", [scene(n / 9) for n in range(9)], fps=10),
    )
    own, frames = list(read_frames(path)), list(read_frames(path, settings))
    assert_same(frames, [own[n // 3]._replace(time=pytest.approx(n / 30)) for n in range(27)])
    assert_same(list(read_stream(io.BytesIO(path.read_bytes()), settings)), frames)
    pushed = ImageIntake(settings, 10, bgr=True).frames_of(frame.image for frame in own)
    assert_same([frame._replace(time=pytest.approx(frame.time)) for frame in pushed], frames)


@pytest.mark.parametrize(
    ("stated", "indices"), [(None, [0, 1, 2, 3]), (30, [0, 3]), (5, [0, 0, 1, 1, 2, 2, 3, 3])]
)
def test_a_folder_is_retimed_only_if_its_rate_is_known(scene, tmp_path, stated, indices):
    for number in range(4):
        cv2.imwrite(str(tmp_path / f"{number}.png"), scene(0))
    frames = read_frames(tmp_path, VideoSettings(folder_fps=stated, working_fps=10))
    assert [frame.index for frame in frames] == indices


def test_grey_images_get_three_equal_colours():
    [frame] = ImageIntake(SMALL, 30).push(np.full((8, 8), 7, np.uint8))
    assert frame.image.tolist() == [[[7, 7, 7]] * 8] * 8


@pytest.mark.parametrize(
    ("fps", "image", "times", "message"),
    [
        (30, np.zeros((8, 8, 3)), [None], "float64"),
        (30, np.zeros((3, 8, 8), np.uint8), [None], r"\(3, 8, 8\)"),
        (None, np.zeros((8, 8, 3), np.uint8), [None], "either"),
        (30, np.zeros((8, 8, 3), np.uint8), [0.0], "either"),
        (None, np.zeros((8, 8, 3), np.uint8), [2.0, 1.0], "rising"),
        (0, np.zeros((8, 8, 3), np.uint8), [None], "fps is 0"),
    ],
)
def test_images_that_would_be_misread_are_refused(fps, image, times, message):
    with pytest.raises(InputError, match=message):
        intake = ImageIntake(SMALL, fps)
        for time in times:
            intake.push(image, time)
