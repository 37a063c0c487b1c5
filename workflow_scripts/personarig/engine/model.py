"""A loaded model, and the one forward pass that everything else goes through."""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from personarig.engine.attention import IMPLEMENTATION, Layout
from personarig.engine.device import choose_device
from personarig.engine.model_config import load_config
from personarig.engine.origin import activation_bytes, pretrained_arguments
from personarig.engine.packing import Pack, Row, has_flash_attention, pack_rows

RESULTS_VERSION = 1

CPU_TOKENS = 2048
GPU_TOKENS = 16384
BYTES_PER_LOGIT = 16  # in float32, with its log-softmax and their gradients
CPU_SPARE_BYTES = 2 * 2**30
# Tokens times parameters at which compiling has saved the time that it took, by whether gradients are on.
COMPILE_BREAK_EVEN = {True: 2e16, False: 3e16}


class Model:
    def __init__(self, network: Any) -> None:
        self.network = network.eval().requires_grad_(False)
        self.config = network.config
        self.blocks = network.get_decoder().layers
        self.device: torch.device = network.device
        self.dtype: torch.dtype = network.dtype
        self.spare_bytes = CPU_SPARE_BYTES
        if self.device.type == "cuda":
            self.spare_bytes = int(0.8 * torch.cuda.mem_get_info(self.device)[0])
        self._compiled_modes: set[bool] = set()
        self._use_compiled = False
        network.set_attn_implementation(IMPLEMENTATION)

    def token_budget(self, read_share: float = 0.0) -> int:
        """Tokens per pack, if that share of them get logits. With gradients on, all activations are kept."""
        blocks = len(self.blocks) if torch.is_grad_enabled() else 2
        logits = int(read_share * self.config.vocab_size * BYTES_PER_LOGIT)
        affordable = self.spare_bytes // (
            blocks * activation_bytes(vars(self.config), self.dtype.itemsize) + logits
        )
        return max(1, min(affordable, GPU_TOKENS if self.device.type == "cuda" else CPU_TOKENS))

    def packs(self, rows: Sequence[Row], logits: int = 0) -> Iterator[Pack]:
        """`logits` is the number of places that will be read in all, where that is many for each row."""
        budget = self.token_budget(logits / max(1, sum(map(len, rows))))
        return pack_rows(rows, budget, self.device, has_flash_attention(self.device, self.dtype))

    def logits(self, layout: Layout, at: Tensor) -> Tensor:
        """Next-token logits in float32, (len(at), vocabulary), after the layout's tokens `at`."""
        self._use_compiled = isinstance(layout, Pack) and torch.is_grad_enabled() in self._compiled_modes
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.network(
                layout.ids, position_ids=layout.positions, logits_to_keep=at, use_cache=False, layout=layout
            )
        return output.logits[0].float()

    def expect(self, tokens: int, *, training: bool = False) -> None:
        """Say how much work this process has ahead. On CUDA, enough of it gets the blocks compiled."""
        if (
            self.device.type == "cuda"
            and tokens * self.network.num_parameters() > COMPILE_BREAK_EVEN[training]
        ):
            self.compile(training=training)

    def compile(self, *, training: bool) -> None:
        if not self._compiled_modes:
            for block in self.blocks:
                block.forward = self._switchable(block.forward)
        self._compiled_modes.add(training)

    def _switchable(self, eager: Callable[..., Any]) -> Callable[..., Any]:
        compiled = torch.compile(eager, dynamic=True)

        def forward(hidden: Tensor, *args: Any, **kwargs: Any) -> Any:
            if not self._use_compiled:  # a short probe between steps is not worth a compilation
                return eager(hidden, *args, **kwargs)
            if torch.is_grad_enabled():  # or the first block would be compiled apart from the rest
                hidden.requires_grad_()
            return compiled(hidden, *args, **kwargs)

        return forward


def slow_format_warning(device: torch.device, dtype: torch.dtype) -> str | None:
    if device.type == "cuda":
        if dtype == torch.float32:
            return "float32 is several times slower than bfloat16 on a GPU"
        native = has_flash_attention(device, dtype)
    else:
        native = dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return None if native else "this processor has no bfloat16 arithmetic, so float32 would be much faster"


@functools.lru_cache(maxsize=1)
def load_model(source: Path | str, dtype: str) -> Model:
    """Loads once per process, on a GPU if one is visible. The number format is never detected."""
    device = choose_device()
    if warning := slow_format_warning(device, getattr(torch, dtype)):
        warnings.warn(f"`dtype` is {dtype}: {warning}.", stacklevel=2)
    logging.disable_progress_bar()
    load_config(source)  # refuses an architecture before its weights are fetched
    return Model(
        AutoModelForCausalLM.from_pretrained(
            **pretrained_arguments(source), dtype=dtype, device_map=device, use_safetensors=True
        )
    )
