from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.parallel.devices import choose_device, default_device


def test_the_default_is_this_ranks_gpu_or_else_the_cpu():
    expected = f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cpu"
    assert (str(choose_device()), str(choose_device("cpu"))) == (expected, "cpu")


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "xla", "hpu", ""])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(InputError, match=f"device '{name}'"):
        choose_device(name)


def test_a_default_holds_in_every_thread_until_its_block_ends():
    before = choose_device()
    with default_device("meta"), default_device(None), ThreadPoolExecutor(1) as pool:
        assert (pool.submit(choose_device).result().type, choose_device("cpu").type) == ("meta", "cpu")
    assert choose_device() == before
