"""Triton's own compiler and launcher, with a driver that stands in for the GPU and runs nothing."""

import functools
import importlib.util
import os
import sys
from types import SimpleNamespace

import pytest
import torch

from ocp_mmaction.pooling import OrderAwarePooling, ops

triton = pytest.importorskip("triton", minversion="3.5")


@pytest.fixture
def launched(monkeypatch):
    """Sends CPU tensors to the Triton kernels, compiled for an A100. Gives the names of those launched."""
    from triton.backends.compiler import GPUTarget

    names = []
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 80, 32),
        launcher_cls=lambda source, metadata: lambda *_: names.append(metadata.name),
        utils=SimpleNamespace(
            get_device_properties=lambda device: dict(max_shared_mem=48 * 1024),
            load_binary=lambda *_: (None, None, 0, 0, 1024),
        ),
    )
    # A copy of the module, so that a real GPU's kernels never meet this driver.
    spec = importlib.util.find_spec("ocp_mmaction.pooling.cuda")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(ops, "_imported", lambda name: module)
    monkeypatch.setattr(ops, "_runs", functools.cache(ops._runs.__wrapped__))
    return names


def test_the_kernels_compile_for_a_gpu_and_a_step_launches_each_once(launched):
    assert ops.has_kernels(torch.device("cpu"))
    launched.clear()
    layer = OrderAwarePooling(48, num_filters=2, interval=3, pad_ends=True, dilations=(1, 2))
    layer(torch.ones(2, 9, 48, dtype=torch.float16, requires_grad=True), [9, 4]).sum().backward()
    assert launched == ["_forward", "_input_gradient", "_filter_gradients"]


@pytest.mark.skipif(sys.platform != "linux", reason="Triton's build is Linux's")
def test_without_a_c_compiler_the_definition_stands_in(launched, monkeypatch, tmp_path):
    from triton.runtime.build import compile_module_from_src

    monkeypatch.setenv("CC", os.fspath(tmp_path / "no-compiler"))
    source = f"// {tmp_path}, which no cache has seen"
    triton.runtime.driver.active.launcher_cls = lambda *_: compile_module_from_src(source, "launcher")
    layer, x = OrderAwarePooling(1, interval=2, pyramid=(1,)), torch.tensor([[[0.0], [2], [6]]])
    with pytest.warns(UserWarning, match="kernels do not run on cpu.*C compiler") as warned:
        assert layer(x).tolist() == [[4, 2, 0]]
        assert layer(x.flip(1)).tolist() == [[4, 0, 2]]
    assert len(warned) == 1
