import numpy as np
import pytest

from ocp_mmaction.encoding import TrajectoryEncoder
from ocp_mmaction.encoding.descriptors import DESCRIPTORS, RowOptions
from ocp_mmaction.trajectories import TrackSettings, Trajectories, track
from ocp_mmaction.video import find_videos, read_frames


def test_a_mirror_image_is_what_tracking_the_flipped_video_gives(real_data):
    images = [frame.image for frame in read_frames(find_videos(real_data / "data/ucf101-mini/videos")[-1])]
    settings = TrackSettings(length=9, stabilize=False)
    plain, flipped = (
        Trajectories.concatenate(track([image[:, ::way].copy() for image in images[:50]], settings), settings)
        for way in (1, -1)
    )
    for name in DESCRIPTORS:
        rows = RowOptions(position=True, mirror=True).rows(plain, name)
        expected = RowOptions(position=True).rows(flipped, name).mean(axis=0)
        as_it_is, mirrored = (np.linalg.norm(rows[which::2].mean(axis=0) - expected) for which in (0, 1))
        assert mirrored < 0.25 * as_it_is, name
        without_position = np.linalg.norm((rows[::2].mean(axis=0) - expected)[:-2])
        assert np.linalg.norm((rows[1::2].mean(axis=0) - expected)[:-2]) < 0.25 * without_position, name


def test_a_trajectory_at_the_top_left_going_right_mirrors_to_one_at_the_top_right_going_left():
    one = Trajectories(np.zeros((1, 436)))
    one.x_pos[:], one.y_pos[:], one.trajectory[0, :2] = 0.25, 0.125, (3, 4)
    one.hof[0, [0, 8]] = 1, 2  # in the top left cell: flow to the right, and still pixels
    row_options = RowOptions(position=True, mirror=True)
    assert row_options.rows(one, "trajectory")[:, [0, 1, -2, -1]].tolist() == [
        [3, 4, 0.25, 0.125],
        [-3, 4, 0.75, 0.125],
    ]
    mirrored = row_options.rows(one, "hof")[1, :-2]
    assert {index: mirrored[index] for index in np.flatnonzero(mirrored)} == {18 + 4: 1, 18 + 8: 2}


@pytest.mark.parametrize(("position", "mirror"), [(True, False), (False, True), (True, True)])
def test_streamed_and_stored_vectors_are_scikit_image_s_of_those_rows(
    make_video, reference_vector, position, mirror
):
    fitted = TrajectoryEncoder(4, position=position, mirror=mirror).fit(make_video([20] * 600, seed=1))
    encoder, video = TrajectoryEncoder.from_arrays(fitted.to_arrays()), make_video([16] * 300 + [30] * 400)
    stream = encoder.stream(step=10)
    for rows in np.array_split(video.rows, 3):
        stream.push(Trajectories(rows))
    frames, whole = stream.finish(31)

    def expected(trajectories, names):
        rows = RowOptions(position, mirror).rows
        return np.hstack([reference_vector(fitted.encoders_[n], rows(trajectories, n)) for n in names])

    np.testing.assert_allclose(whole, expected(video, DESCRIPTORS), atol=2e-3)
    np.testing.assert_allclose(whole, fitted.transform(video)[0], atol=1e-4)
    np.testing.assert_allclose(
        frames[1], expected(Trajectories(video.rows[:300]), DESCRIPTORS[2:]), atol=2e-3
    )


def test_the_position_passes_by_the_pca_and_is_standardised(make_video):
    video = make_video([20] * 600)
    fisher = TrajectoryEncoder(4, position=True).fit(video).encoders_["mbhx"]
    points = fisher.project(RowOptions(position=True).rows(video, "mbhx"))
    assert points.shape[1] == 96 // 2 + 2
    np.testing.assert_allclose(
        points[:, -1], (video.y_pos - video.y_pos.mean()) / video.y_pos.std(), atol=1e-2
    )


def test_a_stream_without_a_step_gives_the_global_vector_alone(encoder, make_video):
    video, stream = make_video([20] * 700), encoder.stream(step=None)
    stream.push(video)
    frames, whole = stream.finish(21)
    assert frames.size == 0
    np.testing.assert_allclose(whole, encoder.transform(video)[0], atol=1e-4)
