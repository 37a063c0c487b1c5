"""Mean activations over spans of tokens. No block past the one that is read runs."""

import contextlib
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


def _block_output(model: Model, pack: Pack, block: int) -> Tensor:
    outputs = []

    def stop(module: object, arguments: object, output: Tensor) -> None:
        outputs.append(output[0])
        raise _EarlyExit

    with model.blocks[block].register_forward_hook(stop), contextlib.suppress(_EarlyExit):
        model.logits(pack, pack.last_tokens())
    return outputs[0]


@torch.no_grad()
def capture_means(
    model: Model, rows: Sequence[Row], spans: Sequence[Sequence[slice]], block: int
) -> NDArray[np.float32]:
    """The output of `block` averaged over each span, (rows, spans per row, width)."""
    shape = (len(spans[0]) if spans else 0, model.config.hidden_size)
    means = torch.empty(len(rows), *shape, device=model.device)
    for pack in model.packs(rows):
        bags = [path[span] for row, path in zip(pack.rows, pack.paths, strict=True) for span in spans[row]]
        if not all(map(len, bags)):
            raise ValueError("a span holds no token")
        starts = np.cumsum([0, *map(len, bags[:-1])])
        hidden = _block_output(model, pack, block).float()
        pooled = embedding_bag(pack.tensor(np.concatenate(bags)), hidden, pack.tensor(starts), mode="mean")
        means[pack.tensor(pack.rows)] = pooled.view(-1, *shape)
    return means.cpu().numpy()
