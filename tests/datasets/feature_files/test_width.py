import tracemalloc

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ocp_mmaction.datasets.feature_files import common_width, describe, read_features
from ocp_mmaction.errors import InputError


@pytest.fixture
def save(tmp_path):
    """Saves noise of these shapes, smoothed by so many places along each axis."""

    def write(shapes, smoothing=0):
        random = np.random.default_rng(0)
        paths = [tmp_path / f"{number}.npy" for number in range(len(shapes))]
        for path, shape in zip(paths, shapes, strict=True):
            np.save(path, gaussian_filter(random.standard_normal(shape, np.float32), smoothing))
        return paths

    return write


@pytest.mark.parametrize(
    ("shapes", "smoothing"),
    [
        ([(2048, 16)] * 3, 0),
        ([(768, 100)] * 3, 0),
        ([(4096, 32)] * 3, (0, 1)),
        ([(400, 16)] * 3, (0, 1)),
        ([(6, 128)] * 3, (0, 3)),
        ([(2048, 30), (2048, 41), (2048, 30)], 0),
    ],
)
def test_channels_first_is_refused_until_the_time_axis_is_given(save, shapes, smoothing):
    paths = save(shapes, smoothing)
    with pytest.raises(InputError, match=r"--time-axis 1.*data\.time_axis"):
        common_width(paths)
    assert common_width(paths, time_axis=1) == shapes[0][0]
    assert np.array_equal(read_features(paths[1], shapes[0][0], time_axis=1), np.load(paths[1]).T)
    assert "stored as (channels, time)" in describe(paths[0], time_axis=1)


@pytest.mark.parametrize(
    ("shape", "smoothing"),
    [
        ((315, 3), 0),
        ((22, 256), (0, 1)),
        ((5000, 64), 0),
        ((1024, 64), (1, 0)),
        ((512, 6), (1, 0)),
        ((16, 2048), 0),
    ],
)
def test_time_first_is_neither_turned_nor_refused(save, shape, smoothing):
    assert common_width(save([shape] * 3, smoothing)) == shape[1]


def test_the_time_axis_overrules_appearances(save):
    assert common_width(save([(2048, 16)] * 2), time_axis=0) == 16


@pytest.mark.parametrize("time_axis", [2, -1, True, "1"])
def test_an_impossible_time_axis_is_refused(save, time_axis):
    with pytest.raises(InputError, match="The time axis is"):
        read_features(save([(4, 3)])[0], time_axis=time_axis)


def test_a_long_half_precision_file_is_not_copied(tmp_path):
    values = np.zeros((40_000, 256), np.float16)
    np.save(path := tmp_path / "a.npy", values)
    tracemalloc.start()
    try:
        read_features(path, common_width([path]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < values.nbytes / 4
    values[39_000, 5] = np.nan
    np.save(path, values)
    with pytest.raises(InputError, match="step 39000, channel 5"):
        read_features(path)
