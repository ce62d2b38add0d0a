"""A step lasts alike in all of a model's videos, whatever their frame rates."""

import cv2
import numpy as np
import pytest

from ocp_mmaction.checkpoints.description import Description
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import prepare_testing, prepare_training
from ocp_mmaction.engine.survey import survey_splits, survey_test_set
from ocp_mmaction.errors import InputError
from ocp_mmaction.video import write_video


@pytest.fixture
def block(tmp_path, small_cnn):
    """The `data` block of videos of two seconds, each named by its side and rate."""

    def make(train, test, **data):
        for side, rates in dict(train=train, test=test).items():
            for number, fps in enumerate(rates):
                path = tmp_path / side / "ab"[number % 2] / f"{side}{number}at{fps}.mp4"
                image = np.random.default_rng([len(side), number]).integers(0, 256, (32, 32, 3), np.uint8)
                if not path.exists():
                    write_video(path, [image] * 2 * fps, fps)
        places = {name: str(tmp_path / name) for name in ("train", "test", "store")}
        return DataBlock.from_dict(places | dict(appearance=small_cnn, motion=None, step=4) | data)

    return make


def prepared(block):
    return prepare_training(*survey_splits(block), skip_bad=False)[0]


def steps(records):
    return {
        int(each["filename"][:-4].rpartition("at")[2]): len(np.load(each["entries"]["appearance"]))
        for each in records
    }


def test_the_training_videos_median_rate_serves_training_testing_and_prediction(block, tmp_path, capsys):
    data = block([10, 24, 24, 30], [6, 60, 60, 60, 60])
    found = prepared(data)
    assert steps(found.train + found.test) == {6: 12, 10: 12, 24: 12, 30: 15, 60: 15}
    assert "to make 24 a second in 2 videos: train0at10.mp4, test0at6.mp4" in capsys.readouterr().err

    trained = Description.from_state(found.description.to_state())
    assert steps(prepare_testing(*survey_test_set(data, trained), False, trained).test) == {6: 12, 60: 15}
    edges = trained.encoder(tmp_path / "test/a/test0at6.mp4")["edges"]
    np.testing.assert_allclose(edges, np.arange(13) / 6, atol=1e-3)


def test_frames_without_a_rate_are_named(block, tmp_path, capsys):
    data = block([10, 10], [10])
    (tmp_path / "test/a/stills").mkdir()
    for number in range(8):
        cv2.imwrite(str(tmp_path / f"test/a/stills/{number}.png"), np.full((32, 32, 3), 9 * number, np.uint8))
    [stills] = [each for each in prepared(data).test if each["filename"].endswith("stills")]
    assert len(np.load(stills["entries"]["appearance"])) == 2
    assert "No frame rate is stated by stills." in capsys.readouterr().err


def test_a_faster_video_loses_frames(block):
    assert steps(prepared(block([10, 10], [30])).test) == {30: 5}


def test_only_a_video_that_the_rate_changes_gets_other_entries(block):
    own, at_24, at_16 = (prepared(block([8, 24], [24], working_fps=fps)).train for fps in (None, 24, 16))
    assert (steps(own), steps(at_24), steps(at_16)) == ({8: 4, 24: 12}, {8: 12, 24: 12}, {8: 8, 24: 8})
    assert own[1]["entries"] == at_24[1]["entries"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (dict(working_fps="fast"), "positive number"),
        (dict(working_fps=60), "above max_fps"),
        (dict(video=dict(working_fps=10)), r"from data\.working_fps"),
    ],
)
def test_a_rate_that_cannot_hold_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        DataBlock.from_dict(data)
