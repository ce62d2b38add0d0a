"""From a table of segments, and from files beside videos, to what a model reads."""

import shutil

import cv2
import numpy as np
import pytest

from ocp_mmaction import Predictor
from ocp_mmaction.checkpoints.description import Description
from ocp_mmaction.datasets.recordings import recordings_of
from ocp_mmaction.engine import FeatureRunner
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import prepare_testing, prepare_training
from ocp_mmaction.engine.survey import survey_splits, survey_test_set
from ocp_mmaction.errors import InputError
from ocp_mmaction.features.motion import MotionCodebook
from ocp_mmaction.registered import FeatureSequenceDataset
from ocp_mmaction.trajectories import extract_trajectories
from ocp_mmaction.video import read_frames, write_video


@pytest.fixture
def block(tmp_path):
    """The `data` block of a list of these rows."""

    def make(rows, side="train", header="file,start,end,label", **data):
        (tmp_path / f"{side}.csv").write_text("\n".join([header, *rows]))
        return DataBlock.from_dict(
            {side: str(tmp_path / f"{side}.csv"), "store": str(tmp_path / "store"), **data}
        )

    return make


@pytest.fixture
def counters(tmp_path):
    """Three recordings of 40 rows, whose first channel counts them."""
    for seed, name in enumerate("abc"):
        np.save(
            tmp_path / f"{name}.npy", np.c_[np.arange(40), np.random.default_rng(seed).normal(size=(40, 3))]
        )


def prepared(block):
    return prepare_training(*survey_splits(block), skip_bad=False)[0]


def counts(records, stream="features"):
    dataset = FeatureSequenceDataset(records=records)
    return [dataset[row]["inputs"][stream][:, 0].tolist() for row in range(len(dataset))]


def test_a_segment_reads_its_own_steps_and_a_recording_all_of_them(block, counters, capsys):
    rows = ["a.npy,0.5,0.8,hop", "a.npy,3.8,4.05,sit", "b.npy,1.01,1.02,sit", "b.npy,2,2.2,", "c.npy,0,4,"]
    train = prepared(block(rows, fps=10, unlabelled="ignore")).train
    assert counts(train) == [[5, 6, 7], [38, 39], [10]]
    a, b, c = recordings_of(train)
    assert a.labels.tolist() == [-1] * 5 + [0] * 3 + [-1] * 30 + [1] * 2
    assert a.features()[:, 0].tolist() == list(range(40)) and (a.edges[-1], a.unit) == (4, "seconds")
    assert np.flatnonzero(b.labels == b.background).tolist() == [20, 21] and set(c.labels) == {2}
    assert len({each.source for each in (a, b, c)}) == 3


def test_a_model_remembers_its_rate_and_its_recordings(block, counters, tmp_path):
    trained = prepared(block(["a.npy,0,1,hop", "a.npy,2,3,sit"], fps=10, unlabelled="ignore")).description
    trained = Description.from_state(trained.to_state())

    def tested(rows, **data):
        return prepare_testing(*survey_test_set(block(rows, "test", **data), trained), False, trained).test

    assert counts(tested(["b.npy,1,1.2,sit"])) == [[10, 11]]
    assert counts(tested(["b.npy,1,1.2,sit"], fps=20)) == [[20.5, 22.5]]
    assert recordings_of(tested(["b.npy,1,1.2,sit"]))[0].labels[0] == -1
    shutil.copy(tmp_path / "a.npy", tmp_path / "copy.npy")
    for name in ("a", "copy"):  # even its unlabelled time
        with pytest.raises(InputError, match="are training recordings too"):
            tested([f"{name}.npy,3.2,3.8,sit", "b.npy,0,1,hop"])


def test_a_time_past_the_end_stops_before_anything_is_extracted(block, tmp_path, small_cnn):
    write_video(tmp_path / "a.mp4", np.zeros((10, 32, 32, 3), np.uint8), 10)
    with pytest.raises(InputError, match=r"line 3: .* a\.mp4, which lasts 1 seconds.* start_frame"):
        survey_splits(block(["a.mp4,0,0.5,hop", "a.mp4,5,9,sit"], appearance=small_cnn, motion=None))


def test_a_rate_that_nothing_would_use_is_refused(block, tmp_path, small_cnn):
    (tmp_path / "a.mp4").touch()
    with pytest.raises(InputError, match=r"Videos have their own times.*--label-fps"):
        survey_splits(block(["a.mp4,0,1,hop", "a.mp4,5,9,sit"], fps=25, appearance=small_cnn, motion=None))


def test_a_folder_of_frames_is_timed_by_its_rate_and_joined_by_its_pose(block, tmp_path, small_cnn):
    for name in ("a", "pose"):
        (tmp_path / name).mkdir()
    for number in range(12):
        cv2.imwrite(str(tmp_path / f"a/{number}.png"), np.full((32, 32, 3), 20 * number, np.uint8))
    np.save(tmp_path / "pose/a.npy", np.arange(30.0)[:, None] * [1, 2])
    files = dict(pose=dict(folder=str(tmp_path / "pose"), fps=10))
    found = prepared(
        block(
            ["a,0,1,hop", "a,2,3,sit"],
            fps=4,
            files=files,
            appearance=small_cnn,
            motion=None,
            step=2,
            flow=False,
        )
    )
    assert counts(found.train, "pose") == [[2, 7], [22, 27]]
    [recording] = recordings_of(found.train)
    assert recording.edges.tolist() == [0, 0.5, 1, 1.5, 2, 2.5, 3]
    assert list(found.description.streams) == ["appearance", "pose"]
    assert recording.features().shape == (6, found.description.width)


def test_a_fusion_never_gives_a_segment_its_recordings_vector(make_config, drawn_videos, tmp_path):
    videos = sorted(drawn_videos.glob("train/*/*0.mp4"))
    (tmp_path / "list.csv").write_text(
        "file,start,end,label\n" + "".join(f"{v},0,0.3,{v.parent.name}\n" for v in videos)
    )
    data = dict(train=str(tmp_path / "list.csv"), test=None)
    config = make_config(tmp_path / "run", data=data, model=dict(fusion=dict(type="GlobalFisherFusion")))
    with pytest.raises(InputError, match=r"says nothing of one segment.*model\.fusion=None"):
        FeatureRunner.from_cfg(config).train()


def test_the_runner_alone_trains_on_segments_and_its_checkpoint_gives_timelines(make_config, tmp_path):
    def record(name, first):
        """A square that rests, but moves to the right for a second from that frame on."""
        places = 4 + 2 * np.clip(np.arange(60) - first, 0, 20)
        frames = [
            cv2.circle(np.zeros((48, 64, 3), np.uint8), (int(x), 24), 8, (255,) * 3, -1) for x in places
        ]
        write_video(tmp_path / f"{name}.mp4", frames, 20)
        return f"{name}.mp4,{first / 20},{first / 20 + 1},slide,{name}\n"

    rows = [record(name, first) for name, first in dict(a=8, b=16, c=24, d=32, new=20).items()]
    (tmp_path / "list.csv").write_text("file,start,end,label,source\n" + "".join(rows[:-1]))
    data = dict(train=str(tmp_path / "list.csv"), test=None, motion=None)
    FeatureRunner.from_cfg(make_config(tmp_path / "run", data=data)).train()
    predictor = Predictor(tmp_path / "run/epoch_4.pth")
    assert list(predictor.model.description.streams) == ["appearance", "flow"]
    frames = [frame.image for frame in read_frames(tmp_path / "new.mp4")]
    for every in (1, 2):  # and at half the frame rate
        stretches = predictor(frames[::every], fps=20 / every, bgr=True).timeline.stretches
        [event] = [each for each in stretches if each.label]
        assert (event.start, event.end) == pytest.approx((1, 2), abs=0.25)


def test_the_motion_encoder_learns_each_class_from_its_own_segments(
    block, small_data, drawn_videos, monkeypatch
):
    fit, given = MotionCodebook.fit, []
    monkeypatch.setattr(
        MotionCodebook, "fit", lambda videos, *more: given.append(videos) or fit(videos, *more)
    )
    video = next(drawn_videos.glob("train/*/*0.mp4"))
    for middle in (0.78, 0.9):  # other times need another encoder
        rows = [f"{video},0,{middle},first", f"{video},{middle},-1,second"]
        found = prepared(block(rows, appearance=None, motion=small_data["motion"]))
    [(first, early), (second, late)] = [read() for read in given[1]]
    ends = [frame for chunk in extract_trajectories(video) for frame in chunk.frame.tolist()]
    assert (early, early + late) == (23, len(list(read_frames(video))))
    assert first.frame.tolist() + (second.frame + early).tolist() == ends
    assert list(found.train[0]["entries"]) == ["flow", "motion"]
