import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from ocp_mmaction.pooling import OrderAwarePooling, definition, locate_maxima
from ocp_mmaction.pooling.windows import Windows


def rerun_kernel_tests(selection, **environment):
    """Triton and numba read these settings when they are imported, so it takes a new process."""
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", selection]
    command.append(Path(__file__).with_name("test_kernels.py"))
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_triton_kernels_pass_in_the_interpreter():
    if not hasattr(pytest.importorskip("triton.runtime.interpreter").InterpreterBuilder, "get_int1_ty"):
        pytest.skip("this Triton's interpreter has no booleans")
    rerun_kernel_tests("not cuda and not every_half", TRITON_INTERPRET="1")


def test_half_precision_is_read_on_a_processor_with_no_instruction_for_it():
    rerun_kernel_tests("not cuda and every_half", NUMBA_CPU_NAME="generic")


@pytest.fixture
def step():
    """A training step that is large enough to be shared among threads."""
    torch.manual_seed(0)
    layer, x = OrderAwarePooling(2500), torch.randn(4, 40, 2500, requires_grad=True)
    grad = torch.randn(4, layer.out_features)

    def run(threads):
        torch.set_num_threads(threads)
        values = layer(x, [40, 3, 17, 39])
        gradients = torch.autograd.grad(values, [x, *layer.parameters()], grad)
        return [each.detach().numpy().tobytes() for each in (values, *gradients)]

    before = torch.get_num_threads()
    yield run
    torch.set_num_threads(before)


def test_the_number_of_threads_does_not_change_a_bit(step):
    assert step(1) == step(2) == step(5)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_has_threads_of_its_own(step):
    step(2)
    layer, x = OrderAwarePooling(2500), torch.randn(4, 40, 2500)
    expected = layer(x).detach().numpy()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int((layer(x).detach().numpy() != expected).any()))
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_wide_batch_equals_the_definition(device):
    torch.manual_seed(0)
    x, weight, bias = (
        torch.randint(-9, 10, size).float() for size in [(11, 50, 1100), (3300, 1, 8), (3300,)]
    )
    lengths, grad = torch.randint(1, 51, (11,)), torch.randint(-3, 4, (11, 9900)).float()
    inputs = [each.requires_grad_() for each in (x, weight, bias)]
    found = [each.cpu() for each in locate_maxima(*(each.to(device) for each in inputs), lengths)]
    expected = definition.pool(*inputs, lengths, Windows(1, (1, 2), 0, (1, 1, 1)))
    found, expected = ([*each, *torch.autograd.grad(each[0], inputs, grad)] for each in (found, expected))
    torch.testing.assert_close(found, expected, atol=0, rtol=0)


@pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_properties(0).total_memory < 20e9,
    reason="needs a GPU with 20 GB",
)
def test_a_batch_too_large_for_32_bit_offsets():
    layer = OrderAwarePooling(8192).cuda()
    x = torch.rand(270, 1000, 8192, device="cuda", dtype=torch.float16, requires_grad=True)
    last = x[-1:].detach().requires_grad_()
    found = []
    for each in (x, last):
        values = layer(each)[-1]
        grad_x, grad_weight = torch.autograd.grad(values.sum(), [each, layer.filters.weight])
        found.append((values, grad_x[-1], grad_weight))
    torch.testing.assert_close(*found)
