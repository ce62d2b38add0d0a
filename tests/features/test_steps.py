"""Several networks as streams, and live video."""

import os

import numpy as np
import pytest

from ocp_mmaction import digests
from ocp_mmaction.engine.data_block import DataBlock
from ocp_mmaction.engine.records import prepare_training
from ocp_mmaction.engine.survey import survey_splits
from ocp_mmaction.errors import InputError
from ocp_mmaction.features import FeatureSettings, Store, VideoEncoder, store
from ocp_mmaction.features.steps import edges_of
from ocp_mmaction.video import read_frames, write_video


@pytest.fixture(scope="module")
def prepared(small_data, small_cnn, tmp_path_factory):
    more = dict(networks=dict(fine=small_cnn | dict(grid=2), dropped=None), video=dict(short_side=72), step=3)
    block = DataBlock.from_dict(small_data | more | dict(store=str(tmp_path_factory.mktemp("store"))))
    [prepared] = prepare_training(*survey_splits(block), skip_bad=False)
    return prepared


def test_each_network_is_a_stream_of_its_own_in_the_store_and_in_a_saved_encoder(prepared):
    assert prepared.description.streams == dict(appearance=96, fine=480, motion=32)
    record = prepared.train[0]
    fresh = VideoEncoder.from_arrays(prepared.description.encoder.to_arrays())(record["filename"])
    for name, entry in record["entries"].items():
        np.testing.assert_array_equal(fresh[name], np.load(entry))
    np.testing.assert_allclose(fresh["fine"][:, :96] * 2**0.5, fresh["appearance"], atol=1e-3)


def test_a_slow_video_s_steps_are_the_same_live_and_from_its_file(prepared, tmp_path):
    encoder, path = prepared.description.encoder, tmp_path / "slow.mp4"
    write_video(path, [frame.image for frame in read_frames(prepared.train[0]["filename"])][::2], 10)
    live = encoder.live()
    parts, expected = (
        [*map(live.push, read_frames(path, encoder.settings.video)), live.finish()],
        encoder(path),
    )
    assert len(expected["motion"]) == len(expected["appearance"]) and expected["motion"].any()
    for name in encoder.streams:
        rows = np.concatenate([part.streams[name] for part in parts if name in part.streams])
        np.testing.assert_allclose(rows, expected[name], rtol=2e-3, atol=1e-6)


def test_live_frames_give_a_file_s_steps_while_the_video_still_runs(prepared):
    encoder, path = prepared.description.encoder, prepared.train[0]["filename"]
    live, frames = encoder.live(), list(read_frames(path, encoder.settings.video))
    parts, expected = [*map(live.push, frames), live.finish()], encoder(path)
    for name in encoder.streams:
        rows = np.concatenate([part.streams[name] for part in parts if name in part.streams])
        np.testing.assert_allclose(rows, expected[name], rtol=2e-3, atol=1e-6)  # a last bit of float16
    edges = np.concatenate([*(part.edges[:-1] for part in parts), parts[-1].edges[-1:]])
    np.testing.assert_allclose(edges, np.append(np.arange(0, len(frames), 3), len(frames)) / 25)
    np.testing.assert_array_equal(edges, expected["edges"])

    live = encoder.making(["appearance"]).live()
    assert sum(len(live.push(frame).streams["fine"]) for frame in frames[:25]) == 8


@pytest.mark.parametrize("name", ["motion", "global", "a b"])
def test_a_stream_cannot_take_a_name_that_means_something_else(name):
    with pytest.raises(InputError, match="Name it"):
        FeatureSettings.from_dict(dict(networks={name: {}}))


def test_a_break_does_not_lengthen_the_last_frame():
    assert edges_of(np.array([0, 1, 2, 600, 601.0]), FeatureSettings(step=2)).tolist() == [0, 2, 601, 602]


def test_a_store_without_edges_decodes_them(drawn_videos, tmp_path):
    path, kept = drawn_videos / "test/slide-spin/test0.mp4", Store(tmp_path, FeatureSettings(step=4))
    count = len(list(read_frames(path)))
    np.testing.assert_allclose(kept.edges(kept.look_at(path)), np.append(np.arange(0, count, 4), count) / 25)


def test_a_video_is_hashed_again_only_after_a_write_even_one_that_keeps_its_size_and_time(
    tmp_path, monkeypatch
):
    path, kept, hashed = tmp_path / "a.mp4", Store(tmp_path / "store", FeatureSettings()), []
    monkeypatch.setattr(store, "digest_file", lambda file: hashed.append(file) or digests.digest_file(file))
    path.write_bytes(b"first")
    assert kept.digest_of(path) == kept.digest_of(path)
    assert len(hashed) == 2  # a file this new could change again within its clock's tick
    monkeypatch.setattr(digests, "_SETTLED", 0)
    assert kept.digest_of(path) == kept.digest_of(path) == digests.digest_file(path)
    assert len(hashed) == 3

    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"other")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert kept.digest_of(path) == digests.digest_file(path)
