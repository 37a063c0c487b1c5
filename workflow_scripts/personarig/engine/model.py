"""A loaded model, and the one forward pass that everything else goes through."""

import functools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from personarig.engine.attention import IMPLEMENTATION, Layout
from personarig.engine.blocks import BlockRunner, Pass
from personarig.engine.cpu_kernels import use_cpu_kernels
from personarig.engine.device import choose_device, free_bytes, on_device
from personarig.engine.memory import BYTES_PER_TRAINED_WEIGHT, Footprint
from personarig.engine.model_config import load_config
from personarig.engine.origin import pretrained_arguments
from personarig.engine.packing import Indices, Pack, Row, has_flash_attention, pack_rows

RESULTS_VERSION = 1

CPU_TOKENS = 2048
GPU_TOKENS = 16384
CPU_SPARE_BYTES = 2 * 2**30  # fixed, as the size of a pack changes the rounding
# Tokens times parameters at which compiling has saved the time that it took, by whether gradients are on.
COMPILE_BREAK_EVEN = {True: 2e16, False: 3e16}
MOST_READ_TO_SKIP = 0.5  # a last block that skips unread tokens is not compiled, so it must skip enough


class Model:
    def __init__(self, network: Any) -> None:
        self.network = network.eval().requires_grad_(False)
        self.config = network.config
        self.blocks = network.get_decoder().layers
        self.device: torch.device = network.device
        self.dtype: torch.dtype = network.dtype
        self.spare_bytes = CPU_SPARE_BYTES
        if self.device.type == "cuda":
            self.spare_bytes = int(0.8 * free_bytes(self.device))
            torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length, so at each new token
        self._runner, self._compiled_modes = BlockRunner(self.blocks), set[bool]()
        network.set_attn_implementation(IMPLEMENTATION)
        self.note_adapter()

    def note_adapter(self) -> None:
        """To be called when one is put on or taken off, as a look at every weight would slow each step."""
        counts = [
            sum(one.numel() for one in block.parameters() if one.requires_grad) for block in self.blocks
        ]
        self._adapter_bytes = sum(counts) * BYTES_PER_TRAINED_WEIGHT
        self._first_adapted = next((number for number, count in enumerate(counts) if count), 0)
        if self.device.type == "cpu" and self.dtype == torch.float32:
            use_cpu_kernels(self.network)

    @property
    def footprint(self) -> Footprint:
        eager = Footprint.of(vars(self.config), self.dtype.itemsize)
        return eager.compiled() if True in self._compiled_modes else eager

    def token_budget(self, read_share: float = 0.0) -> int:
        """Tokens per pack, if that share of them get logits. With gradients on, activations are kept."""
        room, held = self.spare_bytes, 2
        if torch.is_grad_enabled():
            room, held = room - self._adapter_bytes, max(held, len(self.blocks) - self._first_adapted)
        affordable = self.footprint.tokens_within(room, held, read_share)
        return min(affordable, GPU_TOKENS if self.device.type == "cuda" else CPU_TOKENS)

    def packs(self, rows: Sequence[Row], logits: int = 0) -> Iterator[Pack]:
        """`logits` is the number of places that will be read in all, where that is many for each row."""
        budget = self.token_budget(logits / max(1, sum(map(len, rows))))
        return pack_rows(rows, budget, self.device, has_flash_attention(self.device, self.dtype))

    def _plan(self, layout: Layout, at: Indices, last: int) -> Pass:
        tokens, read, training = layout.ids.numel(), np.unique(at), torch.is_grad_enabled()
        plan = Pass(last=last, compiled=isinstance(layout, Pack) and training in self._compiled_modes)
        if len(read) <= MOST_READ_TO_SKIP * tokens:
            plan = replace(plan, read=on_device(read, self.device))
        if training:  # a row that is longer than the budget cannot be split
            room, first = self.spare_bytes - self._adapter_bytes, self._first_adapted
            count = self.footprint.blocks_to_recompute(room, len(self.blocks) - first, tokens, len(at))
            plan = replace(plan, first_adapted=first, recomputed=range(first, first + count))
        return plan

    def logits(self, layout: Layout, at: Indices, last_block: int | None = None) -> Tensor:
        """Next-token logits in float32, (len(at), vocabulary), after the layout's tokens `at`.

        A caller that ends the pass at `last_block` may read that block's output at those tokens only."""
        self._runner.current = self._plan(
            layout, at, len(self.blocks) - 1 if last_block is None else last_block
        )
        kept = on_device(at, self.device)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.network(
                layout.ids, position_ids=layout.positions, logits_to_keep=kept, use_cache=False, layout=layout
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
        """For passes with gradients, or for those without. The first such pass pays for it."""
        self._compiled_modes.add(training)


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
