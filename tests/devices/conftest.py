"""The `check_*.py` files run on the device that OCP_TEST_DEVICE names: a real GPU, or "sim"."""

import os

import pytest
import torch

from ocp_mmaction.errors import InputError
from ocp_mmaction.features.networks.interface import FrameFeatures
from ocp_mmaction.models.branches.joined import Classifier
from ocp_mmaction.parallel.devices import choose_device
from ocp_mmaction.pooling import ops
from tests.cli.conftest import ocp, small_options, write_ramps  # noqa: F401
from tests.devices import simulation

WANTED = os.environ.get("OCP_TEST_DEVICE", "cuda")
KIND = WANTED.partition(":")[0]
if KIND == simulation.NAME:
    simulation.install()
    ops.BACKENDS[KIND] = ops.BACKENDS["cpu"]


@pytest.fixture(
    scope="session", params=["kernels", "definition"] if KIND in ("cuda", simulation.NAME) else ["definition"]
)
def gpu(request):
    """The device's name, with the pooling's kernels or its definition. mmengine takes it for its own."""
    try:
        if choose_device(WANTED).type == "cpu":
            raise InputError("The CPU is not one.")
    except InputError as error:
        pytest.exit(f"These checks need a GPU, and none of them has run. {error}", returncode=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmengine.device.utils.DEVICE", KIND)
        if request.param == "definition":
            patch.delitem(ops.BACKENDS, KIND, raising=False)
        else:
            assert ops.has_kernels(choose_device(WANTED)), (
                "The kernels do not run here. The warning says why."
            )
        yield WANTED


@pytest.fixture
def devices_used():
    """The kinds of device on which a classifier or a frozen network has run since this was cleared."""
    kinds = set()

    def note(module, inputs):
        if isinstance(module, Classifier | FrameFeatures):
            kinds.add(inputs[0].device.type)

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        yield kinds
