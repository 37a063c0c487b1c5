"""The keys and values of the rows being generated. Live rows always fill the first seats."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from personarig.engine.attention import Options, masked_attention, visible
from personarig.engine.model import Model
from personarig.engine.packing import Pack, Row

MAX_SEATS = {"cpu": 128, "cuda": 512}


class Cache:
    def __init__(self, model: Model, rows: int, length: int) -> None:
        """Seats for up to `rows` rows of `length` tokens, or as many as memory allows."""
        self.model = model
        heads, head_size = model.config.num_key_value_heads, model.blocks[0].self_attn.head_dim
        seat_bytes = len(model.blocks) * 2 * heads * length * head_size * model.dtype.itemsize
        affordable = model.spare_bytes // (2 * seat_bytes)
        self.seats = max(1, min(rows, affordable, MAX_SEATS[model.device.type]))
        shape = (len(model.blocks), 2, self.seats, heads, length, head_size)
        self.store = torch.zeros(shape, dtype=model.dtype, device=model.device)

    def admit(self, prompts: Sequence[Row], first_seat: int) -> Tensor:
        """Seat the prompts in order, and return their next-token logits."""
        logits = torch.empty(len(prompts), self.model.config.vocab_size, device=self.model.device)
        for pack in self.model.packs(prompts):
            layout = _Prefill(self, pack, first_seat)
            logits[pack.tensor(pack.rows)] = self.model.logits(layout, pack.last_tokens())
        return logits

    def advance(self, tokens: list[int], positions: list[int]) -> Tensor:
        """Add a token to each of the first seats, and return the next-token logits."""
        layout = _Step(self, tokens, positions)
        return self.model.logits(layout, np.arange(len(tokens)))

    def move(self, source: int, target: int) -> None:
        self.store[:, :, target] = self.store[:, :, source]

    def write(self, module: Any, seats: Tensor, positions: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Returns the block's whole store, (2, seats, heads, length, head size)."""
        store = self.store[module.layer_idx]
        store[0][seats, :, positions], store[1][seats, :, positions] = key, value
        return store


class _Prefill:
    def __init__(self, cache: Cache, pack: Pack, first_seat: int) -> None:
        self.cache, self.pack = cache, pack
        self.ids, self.positions = pack.ids, pack.positions
        seats = torch.tensor(pack.rows).repeat_interleave(torch.tensor(pack.key_counts)) + first_seat
        self.places = (pack.tensor(seats), pack.positions[0][pack.key_index])

    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, options: Options) -> Tensor:
        self.cache.write(module, *self.places, key[self.pack.key_index], value[self.pack.key_index])
        return self.pack.attend(module, query, key, value, options)


class _Step:
    def __init__(self, cache: Cache, tokens: list[int], positions: list[int]) -> None:
        self.cache, self.length = cache, max(positions) + 1
        self.ids, self.positions = torch.tensor([[tokens], [positions]], device=cache.model.device)
        self.seats = torch.arange(len(tokens), device=cache.model.device)
        self._masks: dict[int | None, Tensor] = {}

    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, options: Options) -> Tensor:
        store = self.cache.write(module, self.seats, self.positions[0], key, value)
        key, value = store[:, : len(query), :, : self.length]
        if options.window not in self._masks:
            self._masks[options.window] = visible(self.positions[0], self.length, options.window)[
                :, None, None
            ]
        # The query heads that share a key head stand in for a sequence, so the cache is read once.
        grouped = query.unflatten(1, (key.shape[1], -1))
        return masked_attention(grouped, key, value, self._masks[options.window], options).flatten(1, 2)
