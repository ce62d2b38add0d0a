import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from ocp_mmaction.errors import InputError
from ocp_mmaction.registered import BaselinePoolingHead

VIDEO = torch.tensor([[1.0, 8], [2, 6], [3, 4], [6, 2]])


@pytest.mark.parametrize(
    ("pooling", "options", "expected"),
    [
        ("average", {}, [3, 5]),
        ("attention", {}, [3, 5]),
        ("max", {}, [6, 8]),
        ("pyramid", {"pyramid": (1, 2), "reduce": "mean"}, [3, 5, 1.5, 7, 4.5, 3]),
        ("pyramid", {"pyramid": (3,), "reduce": "max"}, [2, 8, 3, 6, 6, 4]),
    ],
)
def test_pooled_values_worked_by_hand(pooling, options, expected):
    assert BaselinePoolingHead(2, 2, pooling, options).pooling(VIDEO[None]).tolist() == [expected]


def test_rank_pooling_regresses_time_on_the_running_mean():
    found = BaselinePoolingHead(2, 2, "rank").pooling(VIDEO[None]).view(2, 2)
    for row, video in zip(found, (VIDEO, VIDEO.flip(0)), strict=True):
        weights = Ridge(1, fit_intercept=False).fit(normalize(video.cumsum(0)), [1, 2, 3, 4]).coef_
        np.testing.assert_allclose(row, weights / np.linalg.norm(weights), atol=1e-5)


@pytest.mark.parametrize("pooling", ["average", "max", "pyramid", "rank", "attention", "conv", "gru"])
def test_padding_never_reaches_a_score_and_every_parameter_learns(pooling):
    torch.manual_seed(0)
    head, videos = BaselinePoolingHead(3, 6, pooling, streams=(2, 4)), [torch.randn(n, 6) for n in (1, 9, 4)]
    batch = torch.nn.utils.rnn.pad_sequence(videos, batch_first=True, padding_value=torch.nan)
    head(batch, torch.tensor([1, 9, 4]))[0, 0].backward()
    assert all(each.grad.isfinite().all() for each in head.parameters())
    head.eval()
    torch.testing.assert_close(
        head(batch, torch.tensor([1, 9, 4])), torch.cat([head(v[None]) for v in videos])
    )


def test_an_unknown_pooling_lists_the_known_ones():
    with pytest.raises(InputError, match="average, max"):
        BaselinePoolingHead(2, 2, "median")
