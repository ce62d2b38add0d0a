"""The store never serves a stale entry and never recomputes a valid one."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import prepare_training
from ocp_mmaction.engine.survey import survey_splits
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import FeatureSettings, extraction
from ocp_mmaction.features.disk_space import estimate_bytes
from ocp_mmaction.features.networks import WindowBatcher
from ocp_mmaction.trajectories import Tracker
from ocp_mmaction.video import read_frames, write_video
from tests.processes import stored


def prepare(root, data, **changes):
    """The bytes of each training video's streams, with `root`'s videos and store."""
    places = {name: str(root / name) for name in ("train", "test", "store")}
    motion = data["motion"] | dict(fit_videos=4) | changes.pop("motion", {})
    block = data | places | dict(video=dict(short_side=72), motion=motion) | changes
    block = DataBlock.from_dict(block)
    [prepared] = prepare_training(*survey_splits(block), block.skip_bad)
    return {
        (Path(record["filename"]).relative_to(root), stream): Path(entry).read_bytes()
        for record in prepared.train
        for stream, entry in record["entries"].items()
    }


@pytest.fixture(scope="module")
def first(small_data, drawn_videos, tmp_path_factory):
    root = shutil.copytree(drawn_videos, tmp_path_factory.mktemp("first") / "set")
    return root, prepare(root, small_data)


@pytest.fixture
def root(first, tmp_path):
    """A copy of the videos and of their filled store."""
    return shutil.copytree(first[0], tmp_path / "set")


@pytest.fixture
def changed(first, root, small_data):
    """Prepares `root`, and names the streams that are not what they were."""

    def run(**changes):
        found = prepare(root, small_data, **changes)
        return {key[1] for key in found if found[key] != first[1][key]}

    return run


@pytest.fixture
def calls(first, monkeypatch):
    """The first argument of each call that decodes, tracks or runs the image network."""
    noted = dict(read_frames=[], FrameTracker=[], submit=[])
    for owner, name in ((extraction, "read_frames"), (extraction, "FrameTracker"), (WindowBatcher, "submit")):
        real, seen = getattr(owner, name), noted[name]
        monkeypatch.setattr(
            owner, name, lambda *a, real=real, seen=seen, **k: seen.append(a[0]) or real(*a, **k)
        )
    return noted


def write_boxes(root, line=""):
    for video in root.glob("t*/*/*.mp4"):
        path = root / "boxes" / video.parent.name / f"{video.stem}.bb"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{frame} {line}\n" for frame in range(100)))
    return dict(boxes=str(root / "boxes"))


def test_each_video_is_decoded_once_for_both_streams(root, changed, calls):
    shutil.rmtree(root / "store")
    assert not changed()
    assert sorted(calls["read_frames"]) == sorted(root.rglob("*.mp4"))


def test_moved_videos_and_a_moved_store_need_no_work(changed, calls, capsys):
    assert not changed()
    assert not calls["read_frames"]
    assert "Preparing" not in capsys.readouterr().err


def test_another_training_list_gets_its_own_encoder_and_reuses_appearance(root, changed, calls):
    for number in range(3):
        (root / f"train/slide-spin/train{number}.mp4").rename(root / f"test/slide-spin/train{number}.mp4")
    assert changed() == {"motion", "global"}
    assert not calls["submit"]


def test_another_network_reuses_motion(changed, calls, small_cnn):
    assert changed(appearance=small_cnn | dict(size=96)) == {"appearance"}
    assert not calls["FrameTracker"]


@pytest.mark.parametrize(
    ("change", "streams"),
    [
        (dict(step=3), {"appearance", "motion"}),
        (dict(video=dict(short_side=80)), {"appearance", "motion", "global"}),
        (dict(motion=dict(channels=16)), {"motion"}),
        (dict(motion=dict(tracks=dict(stabilize=False))), {"motion", "global"}),
    ],
)
def test_a_setting_changes_the_streams_that_depend_on_it(changed, change, streams):
    assert changed(**change) == streams


def test_a_replaced_video_alone_is_prepared_again(root, changed, calls):
    video = root / "test/slide-spin/test0.mp4"
    write_video(video, [frame.image for frame in read_frames(video)][::-1], fps=25)
    assert not changed()
    assert calls["read_frames"] == [video]


def test_a_video_replaced_during_the_job_is_not_stored_under_its_old_name(first, root, changed, monkeypatch):
    video = root / "test/slide-spin/test0.mp4"
    original = video.read_bytes()
    shutil.rmtree(root / "store")

    def replacing(path, settings):
        if path == video:
            shutil.copy(root / "test/spin-slide/test0.mp4", video)
        return read_frames(path, settings)

    with monkeypatch.context() as patch:
        patch.setattr(extraction, "read_frames", replacing)
        with pytest.raises(InputError, match=r"test0\.mp4 changed while"):
            changed()
    video.write_bytes(original)
    changed()
    assert stored(first[0]).items() <= stored(root).items()


def test_damage_inside_a_video_that_the_encoder_would_be_fitted_on_is_skipped(root, small_data, capsys):
    for video in list(root.glob("train/slide-spin/train[12].mp4")):
        video.unlink()
    video = root / "train/slide-spin/train0.mp4"
    with av.open(video) as container:
        packet = list(container.demux(video=0))[20]
    with video.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    with pytest.raises(InputError, match=r"(?s)1 clip.*train0\.mp4 is damaged near"):
        prepare(root, small_data)
    skipping = prepare(root, small_data, skip_bad=True)
    assert "train0.mp4" in capsys.readouterr().err
    video.unlink()
    assert skipping == prepare(root, small_data)


def test_boxes_reach_the_tracker_in_working_pixels_and_change_only_motion(root, changed, monkeypatch):
    seen, track = [], Tracker.push
    monkeypatch.setattr(Tracker, "push", lambda *a: seen.append(a[2]) or track(*a))
    assert changed(motion=write_boxes(root, "10 20 110 100 1")) == {"motion", "global"}
    np.testing.assert_allclose(seen[5], [[6, 12, 66, 60]])  # 120 rows became 72
    seen.clear()
    (root / "boxes/spin-slide/test0.bb").write_text("".join(f"{frame}\n" for frame in range(100)))
    changed(motion=dict(boxes=str(root / "boxes")))
    assert len(seen) == len(list(read_frames(root / "test/spin-slide/test0.mp4")))


def test_missing_and_short_box_files_are_listed(root, changed):
    motion = write_boxes(root)
    (root / "boxes/slide-spin/test0.bb").unlink()
    (root / "boxes/spin-slide/test0.bb").write_text("0\n1\n")
    with pytest.raises(InputError, match=r"(?s)2 clips.*test0\.bb: No such.*test0\.bb ends before frame 2"):
        changed(motion=motion)


def test_one_box_file_for_two_videos_of_one_name_is_refused(root, changed):
    write_boxes(root)
    with pytest.raises(InputError, match=r"train0\.bb would serve both"):
        changed(motion=dict(boxes=str(root / "boxes/slide-spin")))


def test_a_job_too_large_for_the_disk_is_refused_before_any_work(root, changed, calls):
    # Only the last stage would overflow: a global vector has 436 half-precision values a Gaussian.
    gaussians = shutil.disk_usage(root).total // 872
    shutil.rmtree(root / "store")
    with pytest.raises(InputError, match=r"10 videos need about [\d.]+ GB.*data\.store"):
        changed(motion=dict(gaussians=gaussians))
    assert not calls["read_frames"]


def test_a_video_s_size_is_the_sum_of_its_streams():
    size = estimate_bytes(FeatureSettings(), 9, appearance_width=10, encoders=3, trajectories=True)
    assert size == 2 * (5 * 10 + 3 * (5 * 4096 + 256 * 436) + 9 * 120 * 436)
