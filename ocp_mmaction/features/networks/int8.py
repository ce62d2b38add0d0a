"""Linear layers in 8-bit arithmetic, which needs no calibration: every token brings its own scale.

PyTorch follows the definition in floating point, on any device. Exported, it is an integer product.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_TOP_INPUT = 127
# Seven bits. Processors without VNNI add pairs of products in 16 bits, which eight could overflow.
_TOP_WEIGHT = 63


def quantise(network: nn.Module) -> int:
    """Turn a network's linear layers and its patch embedding to 8 bits, and return how many were linear."""
    count = 0
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear:
                setattr(parent, name, Int8Linear(layer.weight, layer.bias))
                count += 1
            elif type(layer) is nn.Conv2d and _embeds_patches(layer):
                setattr(parent, name, _Int8Patches(layer))
    return count


def _embeds_patches(layer: nn.Conv2d) -> bool:
    is_plain = layer.groups == 1 and layer.padding in ((0, 0), "valid") and layer.dilation == (1, 1)
    return is_plain and layer.in_channels == 3 and layer.stride == layer.kernel_size


class Int8Linear(nn.Module):
    """A linear layer with each output's weights, and each token, rounded to whole multiples of a scale."""

    levels: Tensor
    scales: Tensor
    bias: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        weight = weight.detach()
        scales = weight.abs().amax(dim=1).clamp_min(1e-12) / _TOP_WEIGHT
        self.register_buffer("levels", (weight / scales[:, None]).round().to(torch.int8).T.contiguous())
        self.register_buffer("scales", scales)
        self.register_buffer("bias", None if bias is None else bias.detach())

    @property
    def weight(self) -> Tensor:
        """The rounded weights, for networks that use a layer's weights without calling it."""
        return (self.levels * self.scales).T

    def forward(self, x: Tensor) -> Tensor:
        """The layer's output for `(..., channels)`."""
        tokens = x.reshape(-1, self.levels.shape[0])
        steps = torch.maximum(tokens.amax(dim=1), -tokens.amin(dim=1)).clamp_min(1e-12) / _TOP_INPUT
        y = _RoundedProduct.apply(tokens, steps, self.levels, self.scales) * steps[:, None]
        return (y if self.bias is None else y + self.bias).reshape(*x.shape[:-1], -1)


class _Int8Patches(Int8Linear):
    """A convolution whose windows do not overlap, as a linear layer on each of them."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__(layer.weight.flatten(1), layer.bias)
        self.patch = layer.kernel_size

    def forward(self, x: Tensor) -> Tensor:
        (batch, colours, height, width), (high, wide) = map(int, x.shape), self.patch
        rows, columns = height // high, width // wide
        cut = x[:, :, : rows * high, : columns * wide].reshape(batch, colours, rows, high, columns, wide)
        return super().forward(cut.permute(0, 2, 4, 1, 3, 5).flatten(3)).permute(0, 3, 1, 2)


class _RoundedProduct(torch.autograd.Function):
    """`round(tokens / steps) @ levels * scales`."""

    @staticmethod
    def forward(context: Any, tokens: Tensor, steps: Tensor, levels: Tensor, scales: Tensor) -> Tensor:
        return F.linear((tokens / steps[:, None]).round(), levels.T.float()) * scales

    @staticmethod
    def symbolic(graph: Any, tokens: Any, steps: Any, levels: Any, scales: Any) -> Any:
        count, width = tokens.type().sizes()[0], scales.type().sizes()[0]

        def constant(value: Tensor) -> Any:
            return graph.op("Constant", value_t=value)

        zero = torch.tensor(_TOP_INPUT + 1, dtype=torch.uint8)  # the fast kernels take unsigned inputs
        rounded = graph.op("QuantizeLinear", tokens, steps, constant(zero.repeat(count)), axis_i=0)
        product = graph.op(
            "com.microsoft::MatMulIntegerToFloat",
            rounded,
            levels,
            constant(torch.tensor(1.0)),
            scales,
            constant(zero),
        )
        return product.setType(tokens.type().with_sizes([count, width]))
