"""The kernels as `torch.library` operators, so that autograd and `torch.compile` can use them.

`functional` has checked shapes and types, and made `weight` and `bias` single or double precision.
An operator takes only tensors and numbers, so `Windows` travels as its four fields.
"""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ocp_mmaction.pooling import definition
from ocp_mmaction.pooling.checks import check_lengths
from ocp_mmaction.pooling.windows import Windows

# By device type. Each is imported on first use, and fills the tensors that it is given.
BACKENDS = {"cpu": "ocp_mmaction.pooling.cpu"}
if importlib.util.find_spec("triton"):
    BACKENDS["cuda"] = "ocp_mmaction.pooling.cuda"


def _backend(x: Tensor) -> ModuleType:
    return importlib.import_module(BACKENDS[x.device.type])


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
    maxima = _empty_maxima(x, weight, bias, lengths, stride, pyramid)
    windows = Windows(stride, pyramid, margin, dilations)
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


def _register(name: str, implementation: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    qualified = f"ocp_mmaction::{name}"
    # Checking the lengths reads them on the host, which a CUDA graph cannot replay.
    tags = torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe
    torch.library.define(qualified, torch.library.infer_schema(implementation, mutates_args=()), tags=tags)
    torch.library.impl(qualified, list(BACKENDS), implementation)
    torch.library.register_fake(qualified, fake)
    return getattr(torch.ops.ocp_mmaction, name).default


pool = _register("pool", _pool, _empty_maxima)
filter_gradients = _register("filter_gradients", _filter_gradients, _empty_filter_gradients)
input_gradient = _register("input_gradient", _input_gradient, _empty_input_gradient)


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
