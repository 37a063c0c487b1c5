"""float32 matrix products by oneDNN. PyTorch gives them to MKL, which is half as fast on AMD's AVX-512."""

import functools
import platform
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

# Below these, oneDNN's set-up for each new shape costs more than it saves.
FEWEST_WEIGHTS, FEWEST_TOKENS = 2**16, 4


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The operator that `torch.compile` uses for a linear layer. It has no gradient of its own."""
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _product(gradient, context.weight.T, None), None, None


def _forward(layer: torch.nn.Linear, inputs: Tensor) -> Tensor:
    if layer.weight.requires_grad or inputs.shape[-2] < FEWEST_TOKENS:
        return linear(inputs, layer.weight, layer.bias)
    return _FrozenLinear.apply(inputs, layer.weight, layer.bias)


def use_onednn(network: torch.nn.Module) -> None:
    if not torch.backends.mkldnn.is_available() or platform.machine() != "x86_64":
        return
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear) and layer.weight.numel() >= FEWEST_WEIGHTS:
            layer.forward = functools.partial(_forward, layer)  # type: ignore[method-assign]
