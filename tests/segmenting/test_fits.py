import numpy as np
import pytest
import torch
from sklearn import linear_model

from ocp_mmaction.segmenting.bank import Bank
from ocp_mmaction.segmenting.components import RunningMean
from ocp_mmaction.segmenting.ridge import _PENALTIES, Ridge


@pytest.mark.parametrize("pace", [1, 3])
def test_the_responses_are_means_before_and_after_less_the_latest_running_mean(pace):
    bank, x = Bank(pace, 2, ordered=True), torch.randn(40, 2, generator=torch.Generator().manual_seed(0))
    t = bank.reach + 4
    windows = [x[t - pace // 2 :][:pace]]
    for each in (pace, 2 * pace):
        windows += [x[t - 2 * each + 1 : t - each + 1], x[t + each : t + 2 * each]]
    expected = torch.stack([each.mean(dim=0) for each in windows]) - x[: t + bank.reach + 1].mean(dim=0)
    torch.testing.assert_close(bank.responses(RunningMean(1000)(x))[4], expected)


def test_the_baselines_filters_cannot_tell_which_way_time_runs():
    bank, rows = Bank(1, 3, ordered=False), RunningMean(0)(torch.randn(40, 5))
    for describe in (bank.responses, bank.energies):
        torch.testing.assert_close(describe(rows.flip(0)).flip(0), describe(rows))


def test_each_held_out_fit_is_scikit_learns_ridge_on_the_other_folds():
    torch.manual_seed(0)
    targets, folds, gains = torch.arange(90) % 2, torch.arange(90) // 30, torch.tensor([1, 0.5, 2])
    x = torch.randn(90, 3) + targets[:, None]
    ridge = Ridge.fit(x, gains, targets, folds, torch.ones(90, dtype=torch.bool), 2)
    rest, wanted = (x * gains)[folds != 1].numpy(), targets[folds != 1].numpy()
    peers = [linear_model.Ridge(each * (rest**2).sum(0).mean()).fit(rest, wanted) for each in _PENALTIES]
    own = (ridge.without[1].weight[:, 1] / gains).numpy()
    assert any(np.allclose(own / own[0], peer.coef_ / peer.coef_[0], atol=1e-4) for peer in peers)
