import numpy as np
import pytest

from ocp_mmaction.datasets.feature_files import read_features
from ocp_mmaction.errors import InputError

ROWS = np.arange(200)
JITTER = np.random.default_rng(0).uniform(-0.004, 0.004, 200)


def table(path, header, times):
    values = np.random.default_rng(1).normal(size=(len(times), 2))
    np.savetxt(path, np.column_stack([times, values]), "%.6f", ",", header=f"{header},ax,ay", comments="")
    return path


@pytest.mark.parametrize(
    ("header", "times"),
    [("time", ROWS / 50 + JITTER), ("timestamp", 1.7e12 + 20 * ROWS), ("frame", 2 * ROWS), ("t", ROWS)],
)
def test_a_clock_that_agrees_or_only_counts_is_accepted(tmp_path, header, times):
    assert read_features(table(tmp_path / "a.csv", header, times), fps=50).shape == (200, 2)


@pytest.mark.parametrize(
    ("header", "times", "message"),
    [
        ("time", ROWS / 25, "shows 25 rows a second, not 50"),
        ("Time (ms)", 10 * ROWS, "shows 100 rows a second"),
        ("time", ROWS / 50 + 10 * (ROWS >= 100), r"line 102: .* from 1\.98 to 12,"),
        ("frame", ROWS + 500 * (ROWS >= 100), "line 102: .* not evenly spaced"),
    ],
)
def test_a_gap_or_another_rate_is_refused_where_rows_get_times(tmp_path, header, times, message):
    path = table(tmp_path / "a.csv", header, times)
    assert len(read_features(path)) == 200
    with pytest.raises(InputError, match=message):
        read_features(path, fps=50)
