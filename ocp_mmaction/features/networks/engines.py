"""Running an exported network on the CPU, in the library that is fastest for its arithmetic.

Both libraries report their use to their makers unless they are told not to before they are imported.
"""

import os
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from ocp_mmaction.parallel.cores import share_of_cores

Engine = Callable[[np.ndarray], np.ndarray]  # any number of threads may call one
LARGEST = 2**31 - 2**26  # bytes of weights that fit in one ONNX file


def export(module: nn.Module, example: np.ndarray, path: Path) -> None:
    """Write a module as an ONNX file, for inputs of the example's shape."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # that the trace holds for this shape only
        torch.onnx.export(
            module,
            (torch.from_numpy(example),),
            str(path),
            input_names=["images"],
            opset_version=17,
            dynamo=False,  # the other exporter takes several times as long
        )


def start_engine(path: Path, precision: str, threads: int) -> Engine:
    """Load an exported network, for calls that take so many threads each.

    The threads of OpenVINO, like those of PyTorch, do not survive a fork. ONNX Runtime starts its own anew.
    """
    if precision == "int8" or _openvino_core()[1] != os.getpid():
        return in_onnx_runtime(path, threads)
    return in_openvino(path, precision, threads)


def import_onnx_runtime() -> ModuleType:
    """ONNX Runtime, with its telemetry off."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def import_openvino() -> ModuleType:
    """OpenVINO, with its telemetry off: where that package will not import, it uses a stub."""
    hidden = "openvino_telemetry" not in sys.modules
    if hidden:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules["openvino_telemetry"]
    return openvino


def in_onnx_runtime(path: Path, threads: int) -> Engine:
    """Its integer kernels are fast with AVX2 alone, where OpenVINO's gain nothing. It has no bfloat16."""
    runtime = import_onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the tracker needs the cores
    session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"images": images})[0]


def in_openvino(path: Path, precision: str, threads: int) -> Engine:
    """In float32 or bfloat16, from the same file."""
    callers = max(1, share_of_cores() // threads)
    options = {
        "INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[precision],
        "NUM_STREAMS": callers,
        "INFERENCE_NUM_THREADS": callers * threads,
        "ENABLE_CPU_PINNING": False,
    }
    compiled = _openvino_core()[0].compile_model(str(path), "CPU", options)
    return lambda images: compiled.create_infer_request().infer(images)[0]


@cache
def _openvino_core() -> tuple[Any, int]:
    """The one core, and the process that made it.

    It is never freed. Its CPU plugin gives a thread a stack for signals, and if another thread frees the
    plugin, the first one dies at its next signal.
    """
    return import_openvino().Core(), os.getpid()
