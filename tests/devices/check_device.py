"""The device refuses what the other checks count on it to refuse."""

import pytest
import torch


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: x.numpy(),
        lambda x: torch.cat([x, torch.ones(3)]),
        lambda x: torch.ones(3)[x.long()],
    ],
)
def test_its_tensors_do_not_pass_for_the_cpus(gpu, mistake):
    with pytest.raises((RuntimeError, TypeError)):
        mistake(torch.ones(3, device=gpu))


def test_it_has_no_float64_unless_it_is_nvidias(gpu):
    if torch.device(gpu).type == "cuda":
        pytest.skip("this one has float64")
    with pytest.raises(TypeError, match="float64"):
        torch.ones(3, device=gpu).double()
