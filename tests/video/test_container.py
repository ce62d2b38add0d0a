from itertools import islice

import av
import cv2
import numpy as np
import pytest

from ocp_mmaction.errors import InputError
from ocp_mmaction.video import probe, read_frames, settings

FORMS = [
    ("a.avi", "mpeg4", None),
    ("a.mp4", "libx264", None),
    ("a.mp4", "libx264", {"movflags": "faststart"}),
    ("a.mkv", "libx264", None),
    ("a.webm", "libvpx", None),
    ("a.flv", "libx264", None),
    ("a.ivf", "libvpx", None),
    ("a.nut", "mpeg4", None),
]


@pytest.fixture
def noise():
    return list(np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8))


def packet_starts(path):
    with av.open(path) as container:
        return [packet.pos for packet in islice(container.demux(), 30) if packet.size]


def assert_refused(path, cause, quickly=True):
    for read in [lambda path: list(read_frames(path)), probe][: 1 + quickly]:
        with pytest.raises(InputError, match=cause) as error:
            read(path)
        assert str(path) in str(error.value)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "missing"), (b"", "empty"), (b"hi\n" * 999, "not a video")]
)
def test_what_is_no_video_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    assert_refused(tmp_path / "a.mp4", cause)


def test_sound_alone_is_refused(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame) + stream.encode())
    assert_refused(tmp_path / "a.mp4", "no video stream")


def test_a_playlist_does_not_open_the_file_it_names(encode, noise, tmp_path):
    encode("other.mp4", noise[:2])
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert_refused(tmp_path / "a.mp4", "not a video")


@pytest.mark.parametrize("ending", ["between frames", "within a frame", "zeros"])
@pytest.mark.parametrize(("name", "codec", "muxer"), FORMS)
def test_a_truncated_video_is_refused(encode, noise, name, codec, muxer, ending):
    path = encode(name, noise, codec, muxer=muxer)
    data = path.read_bytes()
    kept = data[: packet_starts(path)[25] + (30 if ending == "within a frame" else 0)]
    path.write_bytes(kept.ljust(len(data), b"\0") if ending == "zeros" else kept)
    assert_refused(path, "cut short|damaged", quickly=ending != "zeros")


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.ts", "libx265", {}),
        ("a.m2ts", "libx264", {}),
        ("a.gif", "gif", {"pix_fmt": "rgb8"}),
        ("a.ogv", "libvpx", {}),
        ("a.dv", "dvvideo", {}),
        ("a.mpg", "mpeg2video", {}),
        ("a.h264", "libx264", {}),
        ("live.webm", "libvpx", {"muxer": {"live": "1"}}),
        ("piped.avi", "mpeg4", {"form": "avi", "piped": True}),
        ("piped.ivf", "libvpx", {"form": "ivf", "piped": True}),
        ("piped.nut", "ffv1", {"form": "nut", "piped": True}),
        ("a.ivf", "libvpx-vp9", {}),
        ("a.nut", "libx264", {}),
        ("a.mjpeg", "mjpeg", {"pix_fmt": "yuvj420p"}),
        ("camera.mjpg", "mjpeg", {"pix_fmt": "yuvj420p", "form": "mpjpeg"}),
    ],
)
def test_a_stream_is_read_whole_and_refused_when_cut_within_a_frame(encode, noise, name, codec, options):
    images = [cv2.resize(image, (720, 576)) for image in noise[:4]] if codec == "dvvideo" else noise
    path = encode(name, images, codec, fps=25, **options)
    assert len(list(read_frames(path))) == len(images)
    data = path.read_bytes()
    starts = [start for start in packet_starts(path) if start is not None]
    # A transport packet's first byte is known by its value, which the noise must not hit by chance.
    end = starts[len(starts) // 2] + 300
    while b"G" in data[end - 204 : end - 187] and name.endswith("ts"):
        end += 1
    path.write_bytes(data[:end])
    assert_refused(path, "cut short|damaged", quickly=False)


def test_a_gif_with_bytes_after_its_trailer_is_read(encode, noise):
    path = encode("a.gif", noise, "gif", "rgb8", fps=25)
    path.write_bytes(path.read_bytes() + b"\r\n")
    assert len(list(read_frames(path))) == 40


@pytest.mark.parametrize(("name", "codec", "muxer"), [*FORMS[:5], ("a.avi", "ffv1", None)])
def test_a_hole_in_the_middle_is_refused(encode, noise, name, codec, muxer):
    path = encode(name, noise, codec, muxer=muxer)
    data, starts = bytearray(path.read_bytes()), packet_starts(path)
    start, stop = starts[15] - 16, starts[25] - 16
    data[start:stop] = bytes(stop - start)
    path.write_bytes(data)
    assert_refused(path, "cut short|damaged", quickly=False)


@pytest.mark.parametrize("change", ["no index", "padding", "text that is not UTF-8"])
def test_an_avi_that_still_holds_every_frame_is_read(encode, noise, change):
    path = encode("a.avi", noise, "mpeg4")
    data = path.read_bytes()
    changed = {
        "no index": data[: data.rindex(b"idx1")],
        "padding": data + bytes(2048),
        "text that is not UTF-8": data.replace(b"Lavf", b"\xe9\xff\xfe\xe9"),
    }
    path.write_bytes(changed[change])
    assert len(list(read_frames(path))) == 40


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_truncated_frame_image_is_named(tmp_path, noise, suffix):
    data = cv2.imencode(suffix, noise[0])[1].tobytes()
    (tmp_path / f"1{suffix}").write_bytes(data)
    (tmp_path / f"2{suffix}").write_bytes(data[: len(data) // 2])
    assert_refused(tmp_path, rf"2\{suffix} is damaged", quickly=False)


def test_a_whole_jpeg_with_more_after_its_end_is_read(tmp_path, noise):
    data = cv2.imencode(".jpg", noise[0])[1].tobytes()
    (tmp_path / "1.jpg").write_bytes(data)
    (tmp_path / "2.jpg").write_bytes(data + b"a camera's own notes")
    first, second = read_frames(tmp_path)
    assert np.array_equal(first.image, second.image)


def test_a_folder_without_frames_is_refused(tmp_path):
    assert_refused(tmp_path, "no frame images")


def test_a_video_past_the_length_limit_is_refused_from_its_header(encode, noise):
    path = encode("a.avi", noise, "mpeg4")
    data = bytearray(path.read_bytes())
    offset = data.index(b"strh") + 40
    data[offset : offset + 4] = (settings.MAX_FRAMES * 2).to_bytes(4, "little")
    path.write_bytes(data)
    assert_refused(path, "limit is 10,000,000")


def test_a_video_past_the_size_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W10000 H10000 F25:1 C420\nFRAME\n" + bytes(1000))
    assert_refused(tmp_path / "a.y4m", "10000x10000")


def remux(source, target, change):
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in change([packet for packet in old.demux() if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return target


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mpeg4"), ("a.ts", "libx264"), ("a.mkv", "libvpx")])
def test_a_clip_cut_before_a_key_frame_is_read(encode, scene, tmp_path, name, codec):
    def short_groups(container, stream):
        stream.codec_context.gop_size = 10

    source = encode(name, [scene(index / 30) for index in range(30)], codec, prepare=short_groups)
    frames = list(read_frames(remux(source, tmp_path / f"cut-{name}", lambda packets: packets[3:])))
    assert 20 <= len(frames) <= 27
    assert cv2.absdiff(frames[-1].image, scene(29 / 30)).mean() < 6


def test_a_trim_without_re_encoding_hides_its_lead_in(encode, noise, tmp_path):
    def start_later(packets):
        for packet in packets:
            packet.pts, packet.dts = packet.pts - 5 * packet.duration, packet.dts - 5 * packet.duration
        return packets

    path = remux(encode("a.mp4", noise), tmp_path / "trim.mp4", start_later)
    path.write_bytes(path.read_bytes() + bytes(512))  # padding makes the declared length count
    assert len(list(read_frames(path))) == 35


def test_a_last_packet_without_a_picture_is_no_damage(encode, noise, tmp_path):
    def spoil_last(packets):
        packets[-1].update(b"\x7f" * packets[-1].size)
        return packets

    path = remux(encode("a.avi", noise, "mpeg4"), tmp_path / "b.avi", spoil_last)
    assert len(list(read_frames(path))) == 39


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.ts", "libx264"), ("a.ts", "libx265"), ("a.m2ts", "mpeg2video"), ("a.mpg", "mpeg2video")],
)
def test_streams_joined_end_to_end_give_the_frames_of_both(encode, noise, name, codec):
    parts = [
        encode(f"{number}{name}", images, codec) for number, images in enumerate([noise[:15], noise[15:]])
    ]
    expected = [frame.image for part in parts for frame in read_frames(part)]
    parts[0].write_bytes(parts[0].read_bytes() + parts[1].read_bytes())
    frames = list(read_frames(parts[0]))
    assert probe(parts[0]) == 40 and np.array_equal([frame.image for frame in frames], expected)
    assert np.allclose([frame.time for frame in frames], np.arange(40) / 30, atol=0.04)


@pytest.mark.parametrize("up_to_a_key_frame", [False, True])
def test_a_transport_stream_that_lost_frames_does_not_pass_for_joined(encode, noise, up_to_a_key_frame):
    def short_groups(container, stream):
        stream.options = {"g": "10", "sc_threshold": "1000000000"}

    path = encode("a.ts", noise, "mpeg2video", prepare=short_groups)
    data, starts = path.read_bytes(), packet_starts(path)
    path.write_bytes(data[: starts[13]] + data[starts[20 if up_to_a_key_frame else 15] :])
    assert_refused(path, "damaged", quickly=False)


@pytest.mark.parametrize("zeros", [1, 100, 4000])
@pytest.mark.parametrize("name", ["a.ts", "a.m2ts"])
def test_zeros_may_follow_a_transport_stream_but_not_make_up_for_a_cut(encode, noise, name, zeros):
    path = encode(name, noise)
    data = path.read_bytes()
    path.write_bytes(data + bytes(zeros))
    assert len(list(read_frames(path))) == 40
    path.write_bytes(data[: len(data) - 5 * 188 - 100] + bytes(zeros + 3))
    assert_refused(path, "cut short")
