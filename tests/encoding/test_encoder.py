import numpy as np
import pytest

from ocp_mmaction.encoding import TrajectoryEncoder
from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories import TrackSettings, read_trajectories

NAMES = ("trajectory", "hog", "hof", "mbhx", "mbhy")


def same_arrays(first, second):
    ours, theirs = first.to_arrays(), second.to_arrays()
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[key], theirs[key]) for key in ours)


def test_the_global_vector_joins_the_five_descriptors(encoder, make_video, reference_vector):
    video = make_video([20] * 700)
    expected = [reference_vector(encoder.encoders_[name], getattr(video, name)) for name in NAMES]
    vectors = encoder.transform([video, make_video([])])
    assert np.linalg.norm(vectors[0] - np.concatenate(expected)) < 0.02
    assert not vectors[1].any()


def test_widths_are_twice_the_components_times_the_halved_descriptors(encoder):
    assert (encoder.frame_width, encoder.global_width) == (2 * 6 * 150, 2 * 6 * 213)
    assert encoder.transform([]).shape == (0, 2 * 6 * 213)


def test_the_seed_decides_the_fit(make_video):
    def fit(seed):
        videos = (make_video([20] * count, count) for count in (300, 0, 200))
        return TrajectoryEncoder(4, max_samples=400, random_state=seed).fit(videos)

    assert same_arrays(fit(0), fit(0))
    assert not same_arrays(fit(0), fit(1))


def test_max_samples_bounds_what_is_fitted_on(make_video):
    encoder = TrajectoryEncoder(max_samples=96).fit([make_video([20] * 1000)])
    assert encoder.frame_width == 2 * 3 * 150


def test_files_serve_as_videos(make_video, tmp_path):
    videos = [make_video(range(15, 115), seed) for seed in range(2)]
    paths = [tmp_path / "a.bin", str(tmp_path / "b.txt")]
    videos[0].rows.tofile(paths[0])
    np.savetxt(paths[1], videos[1].rows, delimiter="\t")
    encoder = TrajectoryEncoder(2)
    np.testing.assert_array_equal(
        encoder.fit_transform(iter(paths)), TrajectoryEncoder(2).fit_transform(videos)
    )
    np.testing.assert_array_equal(encoder.transform(paths[1]), encoder.transform([videos[1]]))
    with pytest.raises(InputError, match=r"a\.bin.*frame 114"):
        encoder.transform_frames(paths[0], 100)


def test_stored_arrays_give_back_the_same_encoder(encoder, make_video, tmp_path):
    np.savez(tmp_path / "encoder.npz", **encoder.to_arrays())
    with np.load(tmp_path / "encoder.npz", allow_pickle=False) as arrays:
        fields = ("center", "projection", "weights", "means", "variances")
        assert set(arrays) == {f"{name}_{field}" for name in NAMES for field in fields} | {"describing"}
        loaded = TrajectoryEncoder.from_arrays(arrays)
    video = make_video(range(15, 40))
    np.testing.assert_array_equal(loaded.transform([video]), encoder.transform([video]))


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("hof_means", lambda array: array[:-1]),
        ("hog_projection", lambda array: array.T),
        ("mbhx_variances", lambda array: array * 0),
        ("mbhy_weights", lambda array: -array),
        ("trajectory_center", lambda array: array * np.nan),
    ],
)
def test_damaged_or_missing_arrays_are_named(encoder, key, damage):
    arrays = encoder.to_arrays()
    with pytest.raises(InputError, match=key):
        TrajectoryEncoder.from_arrays(arrays | {key: damage(arrays[key])})
    del arrays[key]
    with pytest.raises(InputError, match=key):
        TrajectoryEncoder.from_arrays(arrays)


def test_too_few_trajectories_are_refused(make_video):
    with pytest.raises(InputError, match="needs 55 trajectories, but found 54 in 2 videos"):
        TrajectoryEncoder().fit([make_video([]), make_video([20] * 54)])
    with pytest.raises(InputError, match="no videos"):
        TrajectoryEncoder().fit([])


@pytest.mark.parametrize("setting", [{"n_components": 0}, {"n_components": 2.5}, {"max_samples": 54}])
def test_bad_settings_are_refused(make_video, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        TrajectoryEncoder(**setting).fit([make_video([20] * 100)])


def test_a_video_that_does_not_fit_is_named(encoder, make_video):
    good, broken = make_video([20] * 100), make_video([20])
    broken.hog[0, 3] = np.inf
    other = make_video([20], settings=TrackSettings(length=9))
    for video, message in ((broken, "infinite"), (other, "same settings"), (good.rows, "Trajectories")):
        with pytest.raises(InputError, match=f"Video 1.*{message}"):
            TrajectoryEncoder().fit([good, video])
        with pytest.raises(InputError, match=f"Video 1.*{message}"):
            encoder.transform([good, video])


def test_real_frames_match_scikit_image(real_data, reference_vector):
    videos = [read_trajectories(path) for path in sorted((real_data / "idt/reference").glob("*.npz"))]
    encoder = TrajectoryEncoder().fit(videos[1:])
    video = videos[0]
    for frame, row in enumerate(encoder.transform_frames(video, video.frame.max() + 1)):
        through = (video.frame - 15 <= frame) & (frame <= video.frame)
        expected = [reference_vector(encoder.encoders_[n], getattr(video, n)[through]) for n in NAMES[2:]]
        assert np.linalg.norm(row - np.concatenate(expected)) < 0.02
