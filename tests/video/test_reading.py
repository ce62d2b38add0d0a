from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import VideoSettings, find_videos, probe, read_frames, write_video


def images_of(path, **settings):
    return [frame.image for frame in read_frames(path, VideoSettings(**settings))]


def assert_same_scene(found, expected, levels=6):
    assert [image.shape for image in found] == [image.shape for image in expected]
    assert all(image.dtype == np.uint8 and image.flags.c_contiguous for image in found)
    assert max(cv2.absdiff(a, b).mean() for a, b in zip(found, expected, strict=True)) < levels


@pytest.fixture
def clip(scene):
    return [scene(index / 10) for index in range(10)]


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.MOV", "libx264", "yuv420p"),
        ("a.mkv", "libx264", "yuv444p"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("b-frames.avi", "libx264", "yuv420p"),
        ("full-range.avi", "mjpeg", "yuvj420p"),
        ("hevc.mp4", "libx265", "yuv420p"),
        ("av1.mp4", "libsvtav1", "yuv420p"),
        ("ten-bit.mp4", "libx265", "yuv420p10le"),
        ("prores.mov", "prores", "yuv422p10le"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("no-timestamps.h264", "libx264", "yuv420p"),
    ],
)
def test_a_scene_reads_the_same_however_it_was_saved(encode, clip, name, codec, pix_fmt):
    path = encode(name, clip, codec, pix_fmt, fps=25)
    frames = list(read_frames(path))
    assert_same_scene([frame.image for frame in frames], clip)
    assert [frame.index for frame in frames] == list(range(10))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 25, abs=0.002)
    assert probe(path) == pytest.approx(10, abs=3)


@pytest.mark.parametrize("pixel_aspect", [1, Fraction(4096, 4083)])
def test_benchmark_sized_clips_keep_pyavs_exact_pixels(encode, scene, pixel_aspect):
    def tag(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)

    path = encode("a.avi", [scene(index / 5, 320, 240) for index in range(5)], "mpeg4", prepare=tag)
    with av.open(path) as container:
        assert np.array_equal(images_of(path), [f.to_ndarray(format="bgr24") for f in container.decode()])


def test_grey_video_gives_three_equal_channels(encode, clip):
    grey = [cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) for image in clip]
    assert_same_scene(images_of(encode("a.mkv", clip, "ffv1", "gray")), grey, levels=2)


def test_a_phones_hdr_tags_do_not_stop_decoding(encode, clip):
    def tag(container, stream):
        context = stream.codec_context
        context.color_primaries, context.color_trc, context.colorspace = 9, 18, 9  # BT.2020 with HLG

    assert_same_scene(
        images_of(encode("a.mov", clip, "libx265", "yuv420p10le", prepare=tag)), clip, levels=12
    )


def test_interlaced_video_is_scaled_like_any_other(encode, scene):
    def interlace(container, stream):
        stream.options = {"flags": "+ilme+ildct"}

    path = encode("a.ts", [scene(0, 384, 256)] * 3, prepare=interlace)
    assert_same_scene(images_of(path, short_side=63), [scene(0, 94, 63)] * 3, levels=8)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_rotation_and_mirror_tags_are_applied(encode, clip, turns, mirrored):
    def tag(container, stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)  # anticlockwise, then mirrored

    stored = [np.ascontiguousarray(np.rot90(image[:, ::-1] if mirrored else image, -turns)) for image in clip]
    assert_same_scene(images_of(encode("a.mp4", stored, prepare=tag)), clip)


def test_portrait_video_is_scaled_by_its_width(encode, scene):
    path = encode("a.mp4", [scene(0, 128, 256)])
    assert_same_scene(images_of(path, short_side=64), [scene(0, 64, 128)])


def test_wide_pixels_become_square_and_scale_refers_to_the_upright_source(encode, scene):
    def tag(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    squeezed = cv2.resize(scene(0, 192, 128), (96, 128), interpolation=cv2.INTER_AREA)
    [frame] = read_frames(encode("a.mp4", [squeezed], prepare=tag))
    assert_same_scene([frame.image], [np.ascontiguousarray(np.rot90(scene(0)))])
    assert frame.scale == (0.5, 1)


def test_the_largest_of_several_streams_is_read(tmp_path, clip):
    with av.open(tmp_path / "a.mkv", "w") as container:
        streams = [container.add_stream("libx264", 30, width=w, height=h) for w, h in [(32, 32), (96, 64)]]
        for image in [*clip, None]:
            for stream in streams:
                frame = None if image is None else av.VideoFrame.from_ndarray(image, format="bgr24")
                container.mux(stream.encode(frame))
    assert_same_scene(images_of(tmp_path / "a.mkv"), clip)


def test_joined_recordings_keep_the_first_size_and_a_rising_clock(encode, scene, clip):
    path = encode("a.ts", clip)
    larger = encode("b.ts", [scene(index / 10, 192, 128) for index in range(10)])
    joined = path.with_name("joined.h264")
    with av.open(path) as first, av.open(larger) as second:
        joined.write_bytes(b"".join(bytes(packet) for part in (first, second) for packet in part.demux()))
    frames = list(read_frames(joined))
    assert_same_scene([frame.image for frame in frames], clip + clip)
    assert [frames[0].scale, frames[-1].scale] == [(1, 1), (0.5, 0.5)]
    assert np.diff([frame.time for frame in frames]).min() > 0.03


@pytest.mark.parametrize(("form", "codec"), [("h264", "libx264"), ("hevc", "libx265")])
def test_a_bare_stream_has_its_codec_s_rate(encode, clip, form, codec):
    frames = list(read_frames(encode("bare", clip, codec, fps=10, form=form)))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(len(clip)) / 10)


def test_frames_that_state_no_rate_are_not_retimed(encode, clip):
    path = encode("bare", clip, "mjpeg", "yuvj420p", fps=10, form="mjpeg")
    assert len(list(read_frames(path, VideoSettings(working_fps=10)))) == len(clip)


def test_sixty_frames_a_second_are_halved(encode, scene):
    path = encode("a.mkv", [scene(index / 20) for index in range(20)], fps=60)
    frames = list(read_frames(path))
    assert [frame.index for frame in frames] == list(range(0, 20, 2))
    assert_same_scene([frame.image for frame in frames], [scene(index / 10) for index in range(10)])
    assert (probe(path), len(images_of(path, max_fps=None))) == (10, 20)


def test_variable_rate_keeps_its_times_and_thins_only_the_fast_part(encode, clip):
    times = [0, 0.1, 0.2, 0.217, 0.233, 0.25, 0.267, 0.5, 0.6, 1.5]
    frames = list(read_frames(encode("a.mp4", clip, times=times)))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.233, 0.267, 0.5, 0.6, 1.5])


def test_4k_is_brought_down_without_aliasing(encode):
    stripes = np.zeros((2160, 3840, 3), np.uint8)
    stripes[:, ::2] = 255
    [frame] = read_frames(encode("a.mp4", [stripes]))
    assert frame.image.shape == (240, 427, 3)
    assert frame.scale == (427 / 3840, 1 / 9)
    assert np.abs(frame.image - 127.5).max() < 20


@pytest.mark.parametrize(("width", "height"), [(1, 1), (2, 2), (7, 5)])
def test_one_tiny_frame_is_not_enlarged(encode, width, height):
    image = np.full((height, width, 3), (10, 120, 230), np.uint8)
    assert_same_scene(images_of(encode("a.mkv", [image], "ffv1", "yuv444p")), [image])


def test_broken_and_longer_sound_is_ignored(encode, clip):
    def add_noise(container, stream):
        audio = container.add_stream("aac", 8000)
        for index in range(20):
            packet = av.Packet(b"\xff\x01" * 50)
            packet.stream, packet.time_base = audio, Fraction(1, 8000)
            packet.pts = packet.dts = index * 1024
            container.mux(packet)

    assert_same_scene(images_of(encode("a.mkv", clip, prepare=add_noise)), clip)


@pytest.mark.parametrize("claimed", [0, 3, 56])
def test_a_wrong_frame_count_in_the_header_is_ignored(encode, clip, claimed):
    path = encode("a.avi", clip, "mpeg4")
    data = bytearray(path.read_bytes())
    for offset in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        data[offset : offset + 4] = claimed.to_bytes(4, "little")
    path.write_bytes(data)
    assert_same_scene(images_of(path), clip)


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mkv", {"live": "1"}), ("a.mp4", {"movflags": "frag_keyframe+empty_moov"})]
)
def test_a_recording_without_a_declared_length_is_read_and_counted(encode, clip, name, muxer):
    path = encode(name, clip, muxer=muxer)
    assert_same_scene(images_of(path), clip)
    assert probe(path) == 10


@pytest.mark.parametrize("name", ["concat:a.mp4", "pipe:0", "100%d ü 视频.mp4"])
def test_a_name_is_never_taken_for_a_protocol_or_pattern(encode, clip, monkeypatch, tmp_path, name):
    encode("saved.mp4", clip).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert_same_scene(images_of(name), clip)


def test_a_folder_of_frames_is_read_in_natural_order_without_junk(tmp_path, scene, clip):
    for index in range(10):
        cv2.imwrite(tmp_path / f"{index + 1}.{'JPG' if index % 2 else 'png'}", scene(index / 10, 192, 128))
    cv2.imwrite(tmp_path / "flow_x_00001.jpg", clip[0])
    for junk in (".DS_Store", "._1.jpg", "Thumbs.db"):
        (tmp_path / junk).write_bytes(b"junk")
    assert_same_scene(images_of(tmp_path, short_side=64), clip)
    assert [frame.index for frame in read_frames(tmp_path, VideoSettings(max_fps=10))] == [0, 3, 6, 9]
    assert probe(tmp_path) == 10


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.avi"])
@pytest.mark.parametrize("size", [(96, 64), (95, 63)])
def test_written_videos_play_in_opencv(tmp_path, scene, name, size):
    images = [scene(index / 5, *size) for index in range(5)]
    write_video(tmp_path / name, iter(images), 12.5)
    capture = cv2.VideoCapture(tmp_path / name)
    assert capture.get(cv2.CAP_PROP_FPS) == 12.5
    assert_same_scene([capture.read()[1] for _ in images], images)


@pytest.mark.parametrize(
    "wrong", [{"short_side": 0}, {"short_side": 2.5}, {"max_fps": -1}, {"max_fps": "30"}]
)
def test_unusable_settings_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        VideoSettings(**wrong)


def test_benchmark_clips_give_every_frame_that_pyav_decodes(real_data):
    paths = find_videos(real_data / "data")[::8] + find_videos(real_data / "idt" / "reference")
    assert len(paths) > 20
    for path in paths:
        with av.open(path) as container:
            for frame, expected in zip(read_frames(path), container.decode(video=0), strict=True):
                assert np.array_equal(frame.image, expected.to_ndarray(format="bgr24"))
