import pytest
import torch
from sklearn.decomposition import PCA

from ocp_mmaction.models import OrderAwareConvHead
from ocp_mmaction.models.contrasts import Contrasts
from ocp_mmaction.models.start import find_start
from tests.models.labelled import examples_of


def near_copies(rows):
    torch.manual_seed(0)
    values = torch.randn(100, 1, 30) + torch.randn(100, rows, 30) * torch.linspace(0.05, 0.3, rows)[:, None]
    return values - values.mean(dim=0)


def test_the_components_are_scikit_learn_s_and_each_part_has_its_share():
    values = near_copies(8)
    contrasts = Contrasts.fit(values)
    axes = torch.from_numpy(PCA().fit(values.mT.flatten(0, 1).double()).components_).float()
    torch.testing.assert_close(torch.cosine_similarity(contrasts.basis, axes).abs(), torch.ones(8))
    assert [gram.diag().mean() for gram in contrasts.grams(values)] == pytest.approx([1] * 6, rel=1e-3)
    shares = torch.arange(1.0, 7)
    energy = (contrasts.scaled(shares) @ values).square().sum(dim=(0, 2)) / len(values)
    assert [*energy[:5], energy[5:].sum()] == pytest.approx(shares.tolist(), rel=1e-3)
    assert contrasts.shares[0] == pytest.approx(0.5)


def test_differences_that_are_mere_rounding_stay_quiet():
    torch.manual_seed(0)
    values = torch.randn(50, 1, 30) + 1e-6 * torch.randn(50, 3, 30)
    first, *others = (gram.diag().mean() for gram in Contrasts.fit(values).grams(values))
    assert first == pytest.approx(1, rel=1e-3)
    assert max(others) < 1e-5


def test_the_start_finds_a_faint_order_under_loud_scenes_and_ignores_a_dead_stream():
    def videos(count):
        labels = torch.arange(count) % 2
        ramp = torch.linspace(-1, 1, 12)[:, None] * (2 * labels[:, None, None] - 1)
        live = torch.randn(count, 1, 16) + 0.02 * ramp + 0.02 * torch.randn(count, 12, 16)
        return torch.cat([live, torch.zeros(count, 12, 4)], dim=2), labels

    torch.manual_seed(0)
    head, (x, labels) = OrderAwareConvHead(2, 20, 4, streams=(16, 4), pad_ends=True).eval(), videos(8)
    head.observe(x[:, 6])
    find_start(head.pooling(x).detach(), head.streams, head.row_groups, examples_of(labels, 2)).install(head)
    x, labels = videos(200)
    x[:, :, 16:] = torch.randn(200, 12, 4)
    assert (head(x).argmax(1) == labels).float().mean() > 0.95
