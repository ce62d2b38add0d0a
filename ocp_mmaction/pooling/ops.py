"""The kernels as `torch.library` operators, so that autograd and `torch.compile` can use them.

`functional` has checked shapes and types, and made `weight` and `bias` single or double precision.
An operator takes only tensors and numbers, so `Windows` travels as its four fields.
Where nothing traces it, `run` takes a shorter way to the same kernels.
"""

import functools
import importlib
import importlib.util
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, TypeVar

import torch
from torch import Tensor

from ocp_mmaction.pooling import definition
from ocp_mmaction.pooling.checks import check_lengths
from ocp_mmaction.pooling.windows import Windows

# By device type. Each is imported on first use, and fills the tensors that it is given.
BACKENDS = {"cpu": "ocp_mmaction.pooling.cpu"}
if importlib.util.find_spec("triton"):
    BACKENDS["cuda"] = "ocp_mmaction.pooling.cuda"


_Function = TypeVar("_Function", bound=Callable[..., Any])
_imported = functools.cache(importlib.import_module)


def constant_when_compiled(function: _Function) -> _Function:
    """What `torch.compiler.assume_constant_result` does, without a second's import of the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@constant_when_compiled
def has_kernels(device: torch.device) -> bool:
    """Whether there are kernels for this device, and they run on this machine."""
    name = BACKENDS.get(device.type)
    return name is not None and _runs(name, device)


@functools.cache
def _runs(backend: str, device: torch.device) -> bool:
    try:
        _imported(backend).try_out(device)
    except Exception as error:  # no C compiler, no Python headers, an old Triton or GPU: each raises its own
        reason = (str(error).strip() or type(error).__name__).splitlines()[-1]
        warnings.warn(
            f"The pooling's kernels do not run on {device} ({reason}). Plain PyTorch stands in, which gives "
            "the same results with more time and memory. They need a C compiler and a recent Triton.",
            stacklevel=1,
        )
        return False
    return True


def _backend(x: Tensor) -> ModuleType:
    return _imported(BACKENDS[x.device.type])


def _empty_maxima(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    lengths: Tensor | None,
    stride: int,
    pyramid: Sequence[int],
    *_: Any,
) -> tuple[Tensor, Tensor]:
    shape = x.shape[0], sum(pyramid) * weight.shape[0]
    return weight.new_empty(shape), weight.new_empty(shape, dtype=torch.int32)


def _pool(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    lengths: Tensor | None,
    stride: int,
    pyramid: Sequence[int],
    margin: int,
    dilations: Sequence[int],
) -> tuple[Tensor, Tensor]:
    check_lengths(lengths, x.shape[1])  # here, where compiled code also has the values
    return _maxima(x, weight, bias, lengths, Windows(stride, pyramid, margin, dilations))


def _maxima(
    x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor | None, windows: Windows
) -> tuple[Tensor, Tensor]:
    maxima = _empty_maxima(x, weight, bias, lengths, *windows)
    _backend(x).forward(x.contiguous(), weight.contiguous(), bias.contiguous(), lengths, windows, *maxima)
    return maxima


def _empty_filter_gradients(x: Tensor, weight: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return weight.new_empty(weight.shape), weight.new_empty(weight.shape[0])


def _filter_gradients(
    x: Tensor,
    weight: Tensor,
    lengths: Tensor | None,
    stride: int,
    pyramid: Sequence[int],
    margin: int,
    dilations: Sequence[int],
    values: Tensor,
    frames: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    gradients = _empty_filter_gradients(x, weight)
    windows = Windows(stride, pyramid, margin, dilations)
    _backend(x).filter_gradients(
        x.contiguous(), lengths, windows, values, frames, grad.contiguous(), *gradients
    )
    return gradients


def _empty_input_gradient(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def _input_gradient(
    x: Tensor,
    weight: Tensor,
    lengths: Tensor | None,
    stride: int,
    pyramid: Sequence[int],
    margin: int,
    dilations: Sequence[int],
    values: Tensor,
    frames: Tensor,
    grad: Tensor,
) -> Tensor:
    grad_x = _empty_input_gradient(x)
    windows = Windows(stride, pyramid, margin, dilations)
    _backend(x).input_gradient(
        weight.contiguous(), lengths, windows, values, frames, grad.contiguous(), grad_x
    )
    return grad_x


def _register(name: str, schema: str, implementation: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    qualified = f"ocp_mmaction::{name}"
    # Checking the lengths reads them on the host, which a CUDA graph cannot replay.
    tags = [
        tag for key, tag in torch.Tag.__members__.items() if key in ("pt2_compliant_tag", "cudagraph_unsafe")
    ]
    torch.library.define(qualified, schema, tags=tags)
    torch.library.impl(qualified, list(BACKENDS), implementation)
    torch.library.register_fake(qualified, fake)
    return getattr(torch.ops.ocp_mmaction, name).default


_WINDOWS = "Tensor? lengths, SymInt stride, SymInt[] pyramid, SymInt margin, SymInt[] dilations"
_FORWARD = f"(Tensor x, Tensor weight, Tensor bias, {_WINDOWS})"
_BACKWARD = f"(Tensor x, Tensor weight, {_WINDOWS}, Tensor values, Tensor frames, Tensor grad)"
pool = _register("pool", f"{_FORWARD} -> (Tensor, Tensor)", _pool, _empty_maxima)
filter_gradients = _register(
    "filter_gradients", f"{_BACKWARD} -> (Tensor, Tensor)", _filter_gradients, _empty_filter_gradients
)
input_gradient = _register("input_gradient", f"{_BACKWARD} -> Tensor", _input_gradient, _empty_input_gradient)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.windows = Windows(*inputs[4:])
    ctx.save_for_backward(*inputs[:4], *output)
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    x, weight, bias, lengths, values, frames = ctx.saved_tensors
    if grad is None:
        return (None,) * 8
    if torch.is_grad_enabled():  # create_graph=True: only the definition can be differentiated twice
        plain = functools.partial(definition.pool, lengths=lengths, windows=ctx.windows)
        pull_back = torch.func.vjp(plain, x, weight, bias, has_aux=True)[1]
        return *pull_back(grad), *(None,) * 5
    arguments = x, weight, lengths, *ctx.windows, values, frames, grad
    grad_x = input_gradient(*arguments) if ctx.needs_input_grad[0] else None
    grad_filters = filter_gradients(*arguments) if any(ctx.needs_input_grad[1:3]) else (None, None)
    return grad_x, *grad_filters, *(None,) * 5


torch.library.register_autograd(pool, _backward, setup_context=_save)


class _DirectPool(torch.autograd.Function):
    """`pool` without the dispatcher, which on short videos takes longer than the kernel."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor | None, *windows: Any
    ) -> tuple[Tensor, Tensor]:
        check_lengths(lengths, x.shape[1])
        if lengths is not None and lengths.is_cpu and not x.is_cpu:
            lengths = lengths.to(x.device, non_blocking=True)  # once, for the backward pass too
        maxima = _maxima(x, weight, bias, lengths, Windows(*windows))
        _save(ctx, (x, weight, bias, lengths, *windows), maxima)
        return maxima

    backward = staticmethod(_backward)  # type: ignore[assignment]


def run(
    x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor | None, windows: Windows
) -> tuple[Tensor, Tensor]:
    """What `definition.pool` gives. Tracers and tensor subclasses get the operator, which they can see."""
    is_watched = (
        torch.compiler.is_compiling() or type(x) is not Tensor or torch._C._len_torch_dispatch_stack()
    )
    return (pool if is_watched else _DirectPool.apply)(x, weight, bias, lengths, *windows)
