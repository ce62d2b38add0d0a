import pytest
import torch

from ocp_mmaction.models.normalisation import ENERGY, Normalisation


def responses():
    """Two rows, of two streams that are two and three channels wide."""
    torch.manual_seed(0)
    return 5 + torch.randn(200, 10) * torch.tensor([10, 20, 0.01, 0.02, 0.03, 1, 2, 0.03, 0.05, 0.07])


def fixed(rows, streams, pooled):
    normalise = Normalisation(rows, streams)
    normalise.fix(pooled.mean(dim=0), pooled.var(dim=0, correction=0), len(pooled))
    return normalise


def test_each_row_of_each_stream_gets_the_same_variance():
    energy = fixed(2, (2, 3), responses())(responses()).square().mean(0)
    # The quiet row of the first stream is drawn a little towards the loud one.
    assert [part.sum() for part in energy.split([2, 3, 2, 3])] == pytest.approx([ENERGY / 4] * 4, rel=0.12)
    assert energy[:2].sum() == pytest.approx(ENERGY / 4, rel=2e-3)


@pytest.mark.parametrize("batch", [1, 8])
def test_running_statistics_approach_the_set_s_at_any_batch_size(batch):
    normalise, x = Normalisation(2, (2, 3)), responses()
    for part in x.split(batch):
        normalise(part)
    torch.testing.assert_close(normalise.mean, x.mean(0))
    expected = torch.stack([part.sum() for part in x.var(0).split([2, 3, 2, 3])]).view(2, 2)
    torch.testing.assert_close(normalise.variance, expected, rtol=0.02, atol=0)


def test_a_stream_that_never_varies_is_switched_off():
    dead = torch.arange(10) % 5 >= 2
    assert fixed(2, (2, 3), responses() * ~dead)(responses())[:, dead].eq(0).all()


def test_a_row_that_two_videos_happen_to_agree_on_is_not_blown_up():
    normalise = fixed(2, (1,), torch.tensor([[1, 1e-6], [-1, -1e-6]]))
    assert normalise.variance.flatten().tolist() == pytest.approx([0.75, 0.25])
