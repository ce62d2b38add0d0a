import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from ocp_mmaction.cli import app
from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories import TrackSettings, Trajectories, read_trajectories, track
from ocp_mmaction.video import read_frames, write_video


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    """Write clip.mp4, a square crossing a still background, and return its frames."""
    monkeypatch.chdir(tmp_path)
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (80, 112, 3), np.uint8), (0, 0), 1)
    images = [texture.copy() for _ in range(24)]
    for frame, image in enumerate(images):
        image[20:56, 2 * frame : 2 * frame + 36] = texture[:36, 70:106]
    write_video("clip.mp4", images, 12)
    return [frame.image for frame in read_frames("clip.mp4")]


def ocp(line):
    return CliRunner().invoke(app, ["trajectories", *line.split()], catch_exceptions=False)


def rows_of(images, settings=None, **options):
    settings = settings or TrackSettings()
    rows = Trajectories.concatenate(track(images, settings, **options), settings).rows
    assert len(rows) > 10
    return rows


def printed(line):
    return np.loadtxt(ocp(line).stdout.splitlines())


def test_standard_output_holds_the_rows_and_nothing_else(clip):
    np.testing.assert_allclose(printed("clip.mp4"), rows_of(clip), atol=1e-6)
    assert ocp("clip.mp4 --format bin").stdout_bytes == rows_of(clip).tobytes()


def test_each_of_densetrackstabs_flags_reaches_its_setting(clip):
    settings = TrackSettings(
        length=8, stride=4, patch=21, spatial_cells=3, temporal_cells=1, levels=2, reseed=5
    )
    expected = rows_of(clip[2:21], settings, first_frame=2)
    found = printed("clip.mp4 -S 2 -E 20 -L8 -W 4 -N 21 -s 3 -t 1 -A 2 -I 5")
    np.testing.assert_allclose(found, expected, atol=1e-6)
    plain = rows_of(clip[3:], TrackSettings(stabilize=False), first_frame=3)
    np.testing.assert_allclose(printed("clip.mp4 -S 3 --no-stabilize"), plain, atol=1e-6)
    shrunk = rows_of(clip, TrackSettings(short_side=48))
    np.testing.assert_allclose(printed("clip.mp4 --short-side 48"), shrunk, atol=1e-6)


def test_boxes_are_counted_from_the_start_of_the_file(clip, tmp_path):
    boxes = [np.array([[2 * frame, 0, 2 * frame + 70, 80]]) for frame in range(24)]
    (tmp_path / "clip.bb").write_text("".join(f"{n} {2 * n} 0 {2 * n + 70} 80 1\n" for n in range(24)))
    expected = rows_of(clip[4:], boxes=boxes, first_frame=4)
    assert not np.array_equal(expected, rows_of(clip[4:], first_frame=4))
    for source in ("clip.bb", "."):
        np.testing.assert_allclose(printed(f"clip.mp4 -S 4 -H {source}"), expected, atol=1e-6)


def test_a_folder_is_mirrored_and_one_bad_video_stops_no_other(clip, tmp_path):
    (tmp_path / "in" / "run").mkdir(parents=True)
    for name in ("a.mp4", "run/a.1.mp4"):
        shutil.copy("clip.mp4", tmp_path / "in" / name)
    (tmp_path / "in" / "bad.avi").write_text("no video")
    with pytest.raises(InputError, match="1 of 4 videos failed"):
        ocp("in clip.mp4 -o out --format npz -j 2")
    saved = sorted(path.relative_to(tmp_path).as_posix() for path in (tmp_path / "out").rglob("*.npz"))
    assert saved == ["out/a.npz", "out/clip.npz", "out/run/a.1.npz"]
    for path in saved:
        np.testing.assert_array_equal(read_trajectories(path).rows, rows_of(clip))


def write_boxes(first_line):
    Path("clip.bb").write_text("\n".join([first_line, *map(str, range(1, 24))]))


def change_video():
    """Other pictures under the same name and time of change."""
    status = Path("clip.mp4").stat()
    write_video("clip.mp4", [frame.image[::-1].copy() for frame in read_frames("clip.mp4")], 12)
    os.utime("clip.mp4", ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("flags", "change"),
    [
        ("-H clip.bb -L 9", None),
        ("-H clip.bb --no-stabilize", None),
        ("-H clip.bb -S 2", None),
        ("-H clip.bb -E 20", None),
        ("", None),
        ("-H clip.bb", lambda: write_boxes("0 0 0 90 80 1")),
        ("-H clip.bb", change_video),
        ("-H clip.bb", lambda: Path("out/clip.bin").unlink()),
        ("-H clip.bb --draw drawn", None),
    ],
)
def test_resuming_redoes_what_is_stale_and_only_that(flags, change):
    write_boxes("0")
    ocp("clip.mp4 -o out --format bin -H clip.bb")
    if change:
        change()
    resume = f"clip.mp4 -o out --format bin --skip-existing {flags}"
    assert "Skipped" not in ocp(resume).stderr
    assert Path("out/clip.bin").read_bytes() == ocp(f"clip.mp4 --format bin {flags}").stdout_bytes
    written = Path("out/clip.bin").stat().st_ino
    os.utime("clip.mp4", (0, 0))  # as copying it to another disk would
    assert "Skipped" in ocp(resume).stderr
    assert Path("out/clip.bin").stat().st_ino == written


def test_resuming_notices_a_changed_image_in_a_folder_of_frames(clip):
    Path("frames").mkdir()
    for number, image in enumerate(clip):
        cv2.imwrite(f"frames/{number}.bmp", image)
    resume = "frames -o out --skip-existing"
    assert ["Skipped" in ocp(resume).stderr for _ in range(2)] == [False, True]
    cv2.imwrite("frames/9.bmp", clip[0])
    assert "Skipped" not in ocp(resume).stderr


def test_its_own_files_are_replaced_until_the_user_changes_them():
    for flags in ("-L 9", ""):
        ocp(f"clip.mp4 -o a.txt --draw drawn.mp4 {flags}")
    rows = ocp("clip.mp4").stdout
    assert Path("a.txt").read_text() == rows
    Path("a.txt").write_text("my notes")
    with pytest.raises(InputError, match=r"a\.txt would be replaced.*--overwrite"):
        ocp("clip.mp4 -o a.txt")
    assert Path("a.txt").read_text() == "my notes"
    ocp("clip.mp4 -o a.txt --skip-existing --overwrite")
    assert Path("a.txt").read_text() == rows


def test_a_file_whose_record_cannot_be_written_does_not_block_the_next_run():
    Path(".ocp").touch()
    with pytest.raises(InputError, match="Cannot write"):
        ocp("clip.mp4 -o a.txt")
    Path(".ocp").unlink()
    ocp("clip.mp4 -o a.txt")


def test_one_box_file_is_not_taken_for_two_videos():
    write_boxes("0")
    for folder in ("in/run", "in/walk"):
        Path(folder).mkdir(parents=True)
        shutil.copy("clip.mp4", folder)
    with pytest.raises(InputError, match=r"clip\.bb would serve both"):
        ocp("in -o out -H .")


def test_drawing_marks_the_square_and_keeps_the_rows_and_the_frame_rate(clip):
    ocp("clip.mp4 -o a.bin --draw drawn.mp4")
    np.testing.assert_array_equal(read_trajectories("a.bin").rows, rows_of(clip))
    frames = list(read_frames("drawn.mp4"))
    assert (len(frames), frames[12].time) == (24, pytest.approx(1))
    change = np.abs(frames[10].image.astype(int) - clip[10])
    assert change[24:52, 22:50].mean() > 40 > 10 > change[:, 90:].mean()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.mp4", "gone.mp4 is missing"),
        ("clip.mp4 clip.avi", "Add -o FOLDER"),
        ("clip.mp4 clip.avi -o out", "would both be saved"),
        ("clip.mp4 clip.avi -o all.txt", "a folder is needed"),
        ("clip.mp4 clip.avi -o out -H short.txt", "not a folder"),
        ("clip.mp4 -o a.csv", "End its name with"),
        ("clip.mp4 -o a.txt --format bin", "does not end in .bin"),
        ("clip.mp4 -o short.txt/a.txt", "Cannot write"),
        ("clip.mp4 --format npz", "Add -o FILE.npz"),
        ("clip.mp4 --draw clip.mp4", "would replace an input"),
        ("clip.mp4 --draw .", "would replace an input"),
        ("clip.mp4 -H short.txt -o short.txt", "would replace an input"),
        ("--draw clip.avi clip.mp4 -o rows", "clip.avi would be replaced"),
        ("--draw clip.avi clip.mp4", "clip.avi would be replaced"),
        ("clip.mp4 -o short.txt", "short.txt would be replaced"),
        ("clip.mp4 -o short.txt --skip-existing", "short.txt would be replaced"),
        ("clip.mp4 short.avi -o .", "short.txt would be replaced"),
        ("clip.mp4 --draw clip.mp4 --overwrite", "would replace an input"),
        ("clip.mp4 -H short.txt", "lists 2 frames"),
        ("clip.mp4 -S 24", "ends before frame 24"),
        ("clip.mp4 -S 5 -E 4", "from frame 5 to 4"),
        ("clip.mp4 -L 2", "temporal_cells"),
    ],
)
def test_mistakes_get_a_message_and_change_no_file(tmp_path, line, message):
    for name in ("clip.avi", "short.avi"):
        shutil.copy("clip.mp4", name)
    (tmp_path / "short.txt").write_text("0\n1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        ocp(line)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
