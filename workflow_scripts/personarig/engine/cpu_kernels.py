"""Faster float32 kernels on a CPU for the two layers that PyTorch serves worst there.

PyTorch gives matrix products to MKL, which is half as fast as oneDNN on AMD's AVX-512. Its dropout
draws a random number for each input, where one word can serve four."""

import functools
import platform
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

# Below these, oneDNN's set-up for each new shape costs more than it saves.
NARROWEST, FEWEST_TOKENS = 384, 4
LEVELS = 2**16  # of one dropout draw


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T, by the operator that `torch.compile` uses. It has no gradient of its own."""
    return torch.ops.mkldnn._linear_pointwise(left.contiguous(), right, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    """The bias is never trained."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs if weight.requires_grad else None, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        inputs, weight = context.saved_tensors
        of_inputs = _product(gradient, weight.T) if context.needs_input_grad[0] else None
        if inputs is None:
            return of_inputs, None, None
        outer, inner = (side.flatten(0, -2).contiguous().T for side in (gradient, inputs))
        # The left side is copied, so it should be the narrow one.
        of_weight = _product(outer, inner) if len(outer) < len(inner) else _product(inner, outer).T
        return of_inputs, of_weight, None


def _linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    kernel = linear if inputs.shape[-2] < FEWEST_TOKENS else _Linear.apply
    return kernel(inputs, layer.weight, layer.bias)


def _dropout(layer: nn.Dropout, inputs: Tensor) -> Tensor:
    if not layer.training:
        return inputs
    dropped = min(round(layer.p * LEVELS), LEVELS - 1)
    words = torch.empty(-(-inputs.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    kept = words.view(torch.int16)[: inputs.numel()].view(inputs.shape) >= dropped - LEVELS // 2
    return inputs * kept.to(inputs.dtype).mul_(LEVELS / (LEVELS - dropped))


def use_cpu_kernels(network: nn.Module) -> None:
    has_onednn = torch.backends.mkldnn.is_available() and platform.machine() == "x86_64"
    for layer in network.modules():
        if isinstance(layer, nn.Dropout):
            layer.forward = functools.partial(_dropout, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.Linear) and has_onednn and max(layer.weight.shape) >= NARROWEST:
            layer.forward = functools.partial(_linear, layer)  # type: ignore[method-assign]
