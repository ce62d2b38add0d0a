import pytest
import torch

from ocp_mmaction.models.scaling import ENERGY, ResponseScaling

PARTS = torch.tensor([0, 0, 1, 1, 1])


def responses():
    torch.manual_seed(0)
    return 5 + torch.randn(200, 5) * torch.tensor([10, 20, 0.01, 0.02, 0.03])


def test_each_part_gets_its_share_of_the_variance():
    scaling = ResponseScaling(PARTS, torch.tensor([3.0, 1.0]), streams=2)
    scaling.fix(responses())
    energy = scaling(responses()).square().mean(0)
    assert [energy[:2].sum(), energy[2:].sum()] == pytest.approx([0.75 * ENERGY, 0.25 * ENERGY], rel=1e-3)


@pytest.mark.parametrize("batch", [1, 8])
def test_running_statistics_approach_the_set_s_at_any_batch_size(batch):
    scaling, x = ResponseScaling(PARTS, torch.ones(2), streams=2), responses()
    for part in x.split(batch):
        scaling(part)
    torch.testing.assert_close(scaling.mean, x.mean(0))
    torch.testing.assert_close(
        scaling.variance, torch.stack([x.var(0)[:2].sum(), x.var(0)[2:].sum()]), rtol=0.02, atol=0
    )


def test_a_stream_that_never_varies_is_switched_off():
    scaling = ResponseScaling(PARTS, torch.ones(2), streams=2)
    scaling.fix(responses() * (PARTS == 0))
    assert scaling(responses())[:, 2:].eq(0).all()


def test_a_part_that_two_videos_happen_to_agree_on_is_not_blown_up():
    scaling = ResponseScaling(torch.tensor([0, 1]), torch.ones(2), streams=1)
    scaling.fix(torch.tensor([[1, 1e-6], [-1, -1e-6]]))
    assert scaling.variance.tolist() == pytest.approx([0.75, 0.25])
