"""The engine's hook into transformers: every attention layer asks a layout which tokens see which."""

from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

IMPLEMENTATION = "personarig"


class Layout(Protocol):
    ids: Tensor  # (1, tokens)
    positions: Tensor  # (1, tokens)

    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, options: "Options") -> Tensor:
        """Takes and returns (tokens, heads, head size); key and value may have fewer heads."""


class Options:
    """What a model asks of one attention layer."""

    def __init__(self, scale: float, window: int | None, softcap: float | None) -> None:
        self.scale, self.window, self.softcap = scale, window, softcap


def visible(query_positions: Tensor, keys: int, window: int | None) -> Tensor:
    """Causal mask (*query_positions.shape, keys), where key i is at position i."""
    distance = query_positions[..., None] - torch.arange(keys, device=query_positions.device)
    return distance >= 0 if window is None else (distance >= 0) & (distance < window)


def masked_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, options: Options) -> Tensor:
    """All of (batch, heads, tokens, head size)."""
    if options.softcap is None:
        return scaled_dot_product_attention(query, key, value, mask, scale=options.scale, enable_gqa=True)
    key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], dim=1) for x in (key, value))
    scores = torch.tanh(query @ key.mT * (options.scale / options.softcap)) * options.softcap
    return scores.masked_fill(~mask, -torch.inf).softmax(-1, dtype=torch.float32).to(value.dtype) @ value


def _delegate(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    query, key, value = (x[0].transpose(0, 1).to(value.dtype) for x in (query, key, value))
    return layout.attend(module, query, key, value, Options(scaling, sliding_window, softcap))[None], None


AttentionInterface.register(IMPLEMENTATION, _delegate)
