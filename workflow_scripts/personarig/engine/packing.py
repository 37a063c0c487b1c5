"""Rows laid end to end with no padding, and a beginning that rows share laid down only once.

Sorted rows share as much with their predecessor as with any earlier row. Each row adds its other
tokens to the pack. Those are its queries; its keys are its whole path through the pack."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from personarig.engine.attention import Options, masked_attention, visible
from personarig.engine.device import on_device

Row = Sequence[int]
Indices = NDArray[np.int64]

CPU_QUERIES = 64  # at a time, as a CPU's kernel also works through the keys that its mask hides


def has_flash_attention(device: torch.device, dtype: torch.dtype) -> bool:
    return device.type == "cuda" and dtype != torch.float32 and torch.cuda.get_device_capability()[0] >= 8


class Pack:
    def __init__(self, entries: list[tuple[int, Indices, int]], device: torch.device, flash: bool) -> None:
        """An entry is a row's number, its ids, and how many of them it shares with the entry before."""
        self.device, self.flash = device, flash
        self.rows = [number for number, _, _ in entries]
        self.query_counts = [len(ids) - shared for _, ids, shared in entries]
        self.key_counts = [len(ids) for _, ids, _ in entries]
        query_starts = np.cumsum([0, *self.query_counts])
        self.paths: list[Indices] = []  # for each row, where its tokens lie in the pack
        path = np.arange(0)
        for (_, _, shared), start, stop in zip(entries, query_starts, query_starts[1:], strict=False):
            path = np.concatenate([path[:shared], np.arange(start, stop)])
            self.paths.append(path)
        self.ids = self.tensor(np.concatenate([ids[shared:] for _, ids, shared in entries]))[None]
        self.positions = self.tensor(np.concatenate([np.arange(n, len(ids)) for _, ids, n in entries]))[None]
        self.key_index = self.tensor(np.concatenate(self.paths))
        self.query_starts = self.tensor(query_starts.astype(np.int32))
        self.key_starts = self.tensor(np.cumsum([0, *self.key_counts]).astype(np.int32))
        self.longest = max(self.key_counts)
        self._masks: dict[int | None, list[tuple[int, Tensor]]] = {}

    def tensor(self, values: Any) -> Tensor:
        return on_device(values, self.device)

    def last_tokens(self) -> Indices:
        return np.cumsum(self.query_counts) - 1

    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, options: Options) -> Tensor:
        key, value = key.index_select(0, self.key_index), value.index_select(0, self.key_index)
        if self.flash and options.softcap is None:
            return self._attend_at_once(query, key, value, options)
        return self._attend_row_by_row(query, key, value, options)

    def _attend_at_once(self, query: Tensor, key: Tensor, value: Tensor, options: Options) -> Tensor:
        # torch 2.11 has no grouped heads here. Flash attention lines up a row's last query with its last key.
        key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], dim=1) for x in (key, value))
        window = (-1 if options.window is None else options.window - 1, 0)
        bounds = (self.query_starts, self.key_starts, self.longest, self.longest)
        output = varlen_attn(query, key, value, *bounds, scale=options.scale, window_size=window)
        assert isinstance(output, Tensor)
        return output

    def _pieces(self, window: int | None) -> Iterator[tuple[int, Tensor]]:
        """Runs of queries: each one's row in the pack, and its mask over the keys up to its end."""
        most = CPU_QUERIES if self.device.type == "cpu" else self.longest
        for row, positions in enumerate(self.positions[0].split(self.query_counts)):
            keys = self.key_counts[row] - len(positions)
            for piece in positions.split(most):
                yield row, visible(piece, keys := keys + len(piece), window)

    @torch.compiler.disable
    def _attend_row_by_row(self, query: Tensor, key: Tensor, value: Tensor, options: Options) -> Tensor:
        if options.window not in self._masks:
            self._masks[options.window] = list(self._pieces(options.window))
        pieces = self._masks[options.window]
        queries = query.transpose(0, 1)[None].split([len(mask) for _, mask in pieces], dim=2)
        keys, values = (x.transpose(0, 1)[None].split(self.key_counts, dim=2) for x in (key, value))
        outputs = []
        for piece, (row, mask) in zip(queries, pieces, strict=True):
            key, value = (side[row][:, :, : mask.shape[1]] for side in (keys, values))
            outputs.append(masked_attention(piece, key, value, mask, options).transpose(1, 2))
        return torch.cat(outputs, dim=1)[0]


def _shared_length(previous: Indices, ids: Indices) -> int:
    limit = min(len(previous), len(ids) - 1)  # every row keeps a query of its own
    differences = np.flatnonzero(previous[:limit] != ids[:limit])
    return int(differences[0]) if len(differences) else limit


def pack_rows(rows: Sequence[Row], budget: int, device: torch.device, flash: bool) -> Iterator[Pack]:
    """Packs of at most `budget` tokens. A longer row gets a pack to itself."""
    if not all(map(len, rows)):
        raise ValueError("a row has no tokens")
    entries: list[tuple[int, Indices, int]] = []
    for number in sorted(range(len(rows)), key=lambda number: list(rows[number])):
        ids = np.asarray(rows[number], dtype=np.int64)
        entries.append((number, ids, _shared_length(entries[-1][1], ids) if entries else 0))
    ends = np.cumsum([len(ids) - shared for _, ids, shared in entries])
    first = 0
    while first < len(entries):
        number, ids, _ = entries[first]
        sizes = ends[first:] - ends[first] + len(ids)  # of a pack from this row to each later one
        # Packs of even size, as a small remainder would leave a GPU mostly idle.
        even = sizes[-1] / np.ceil(sizes[-1] / budget)
        count = max(1, min(np.searchsorted(sizes, even) + 1, np.searchsorted(sizes, budget, side="right")))
        yield Pack([(number, ids, 0), *entries[first + 1 : first + count]], device, flash)
        first += int(count)
