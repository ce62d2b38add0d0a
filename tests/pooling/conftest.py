import os

import pytest
import torch

from ocp_mmaction.pooling import ops

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    """Each device with a kernel. Under TRITON_INTERPRET=1 the Triton kernels take the CPU's place."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("TRITON_INTERPRET") == "1":
            patch.setitem(ops.BACKENDS, "cpu", ops.BACKENDS["cuda"])
        assert ops.has_kernels(torch.empty(0, device=request.param).device), "the definition would stand in"
        yield request.param
