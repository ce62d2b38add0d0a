import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.errors import InputError
from ocp_mmaction.trajectories import (
    TrackSettings,
    Trajectories,
    read_trajectories,
    write_trajectories,
)
from ocp_mmaction.trajectories.writing import stream_writer


@pytest.fixture
def sample():
    rows = np.random.default_rng(0).uniform(-1, 1, (300, 436))
    rows[:, 0] = np.arange(300) * 37
    return Trajectories(rows)


def test_named_fields_are_the_published_columns():
    found = Trajectories(np.arange(436)[None])
    ends = [
        (part[0, 0], part[0, -1]) for part in (found.trajectory, found.hog, found.hof, found.mbhx, found.mbhy)
    ]
    assert ends == [(10, 39), (40, 135), (136, 243), (244, 339), (340, 435)]
    assert (found.frame, found.mean_y, found.scale, found.t_pos) == (0, 2, 6, 9)


@given(
    st.lists(st.floats(-(2**26), 2**26, width=32) | st.floats(-1, 1, width=32), min_size=1),
    st.integers(0, 10**7),
)
def test_text_is_what_printf_writes(values, frame):
    row = np.resize(np.float32([*values, -0.0, 2**-7, 2**-8, 9.9999995, 0.99999994]), 436)
    row[0] = frame
    file = io.BytesIO()
    stream_writer(file, "txt")(Trajectories(row[None]))
    assert file.getvalue().decode() == ("%d\t" + "%f\t" * 39 + "%.7f\t" * 396 + "\n") % tuple(row)


@pytest.mark.parametrize("count", [0, 300])
@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("a.txt", lambda path: np.array(path.read_text().split(), float)),
        ("a.bin", lambda path: np.fromfile(path, "<f4")),
        ("a.NPZ", lambda path: np.hstack([np.load(path)[name] for name in ("info", "desc")])),
    ],
)
def test_every_format_is_read_back_by_numpy_and_by_us(tmp_path, sample, name, load, count):
    rows = sample.rows[:count]
    write_trajectories(tmp_path / name, (Trajectories(part) for part in np.split(rows, [0, 7])))
    np.testing.assert_allclose(load(tmp_path / name).ravel(), rows.ravel(), atol=1e-6)
    np.testing.assert_allclose(read_trajectories(tmp_path / name).rows, rows, atol=1e-6)


@pytest.mark.parametrize("name", ["a.txt", "a.bin", "a.npz"])
def test_a_failure_midway_leaves_the_old_file(tmp_path, sample, name):
    def failing():
        yield sample
        raise InputError("damaged")

    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="damaged"):
        write_trajectories(tmp_path / name, failing())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8", "\t"), ("utf-16-le", "\t"), ("utf-8", ",")])
def test_text_is_read_compressed_and_as_windows_saves_it(tmp_path, sample, encoding, separator):
    write_trajectories(tmp_path / "a.txt", sample)
    text = "\ufeff" + (tmp_path / "a.txt").read_text().replace("\t\n", "\r\n\r\n")
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.replace("\t", separator).encode(encoding), 1))
    np.testing.assert_allclose(read_trajectories(tmp_path / "a.gz").rows, sample.rows, atol=1e-6)


@pytest.mark.parametrize("name", ["a.txt", "a.bin", "a.npz"])
def test_truncated_files_and_other_settings_are_refused(tmp_path, sample, name):
    path = tmp_path / name
    write_trajectories(path, sample)
    # 300 rows of 436 are also 218 rows of 600.
    with pytest.raises(InputError, match=name):
        read_trajectories(path, TrackSettings(length=97))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=name):
        read_trajectories(path)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", info=np.array([{}]), desc=np.array([{}]))
    with pytest.raises(InputError, match="allow_pickle"):
        read_trajectories(tmp_path / "a.npz")
