"""Mean activations over spans of tokens. No block past the last one that is read runs."""

import contextlib
import functools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

from personarig.engine.model import Model
from personarig.engine.packing import Pack, Row
from personarig.errors import UserError

RESULTS_VERSION = 1


class _EarlyExit(Exception):
    pass


def choose_block(model: Model, block: int | None, depth_share: float) -> int:
    """The block named, counted from 0, or else the one that ends `depth_share` of the way up."""
    depth = len(model.blocks)
    if block is not None and block >= depth:
        raise UserError(f"`block` is {block}, but the model's blocks are numbered 0 to {depth - 1}.")
    return max(round(depth_share * depth) - 1, 0) if block is None else block


@torch.no_grad()
def capture_means(
    model: Model, rows: Sequence[Row], spans: Sequence[Sequence[slice]], blocks: Sequence[int]
) -> NDArray[np.float32]:
    """The output of each block averaged over each span, (blocks, rows, spans per row, width), in one pass."""
    shape = (len(spans[0]) if spans else 0, model.config.hidden_size)
    means = torch.empty(len(blocks), len(rows), *shape, device=model.device)
    for pack in model.packs(rows):
        bags = [path[span] for row, path in zip(pack.rows, pack.paths, strict=True) for span in spans[row]]
        if not all(map(len, bags)):
            raise ValueError("a span holds no token")
        pooled = _pool(model, pack, bags, blocks)
        means[:, pack.tensor(pack.rows)] = pooled.view(len(blocks), -1, *shape)
    return means.cpu().numpy()


def _pool(model: Model, pack: Pack, bags: Sequence[NDArray], blocks: Sequence[int]) -> Tensor:
    """Each block's output is pooled as it appears, so that only one is ever held."""
    read_tokens = np.concatenate(bags)
    tokens, starts = pack.tensor(read_tokens), pack.tensor(np.cumsum([0, *map(len, bags[:-1])]))
    pooled: dict[int, Tensor] = {}

    def read(block: int, module: object, arguments: object, output: Tensor) -> None:
        pooled[block] = embedding_bag(tokens, output[0].float(), starts, mode="mean")
        if block == max(blocks):
            raise _EarlyExit

    with contextlib.ExitStack() as hooks, contextlib.suppress(_EarlyExit):
        for block in set(blocks):
            hooks.enter_context(model.blocks[block].register_forward_hook(functools.partial(read, block)))
        model.logits(pack, read_tokens, last_block=max(blocks))
    return torch.stack([pooled[block] for block in blocks])
