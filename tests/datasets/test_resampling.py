import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ocp_mmaction.datasets.resampling import at_trained_rate, resampled


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 3))
def test_a_step_is_the_mean_of_what_the_rows_hold_during_it(rows, steps, extra):
    features = np.random.default_rng(rows).normal(size=(rows, 2))
    # In ticks of which a row and a step are both whole numbers.
    ticks = np.repeat(np.vstack([features, *[features[-1:]] * extra]), steps, axis=0)
    edges = np.linspace(0, (rows + extra) / 5, steps + 1)
    np.testing.assert_allclose(resampled(features, 5, edges), ticks.reshape(steps, -1, 2).mean(1), atol=1e-9)


def test_files_of_another_rate_are_brought_to_the_models():
    features = np.arange(6, dtype=np.float16)[:, None]
    rows, edges, unit = at_trained_rate(features, 6, 2)
    assert (rows.tolist(), rows.dtype, edges.tolist(), unit) == (
        [[1], [4]],
        np.float16,
        [0, 0.5, 1],
        "seconds",
    )
    assert at_trained_rate(features, None, 2)[1][-1] == at_trained_rate(features, 2, None)[1][-1] == 3
    assert at_trained_rate(features, None, None)[2] == "steps"
