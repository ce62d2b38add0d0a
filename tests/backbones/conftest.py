import numpy as np
import pytest
import torch
from mmengine.registry import DefaultScope

import ocp_mmaction  # noqa: F401 - `mmaction.models` does not import without its repairs


@pytest.fixture(autouse=True)
def seeded_mmaction_on_one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002 - mmaction2's samplers draw from it
    with DefaultScope.overwrite_default_scope("mmaction"):
        yield
    torch.set_num_threads(threads)
