"""How transformers' blocks run in one pass: compiled or not, kept or recomputed, and for which tokens."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental import _config as shape_config
from torch.utils.checkpoint import checkpoint


@dataclass(frozen=True)
class Pass:
    compiled: bool = False
    first_adapted: int | None = None  # with gradients on, the lowest block that they reach
    recomputed: range = range(0)  # these blocks keep only their input, and run again for the gradient
    last: int = 0  # no later block runs
    read: Tensor | None = None  # if given, the last block's output matters only at these distinct tokens


class BlockRunner:
    """Takes over the blocks' `forward`. Each call follows `current`."""

    def __init__(self, blocks: Sequence[Any]) -> None:
        self.current = Pass()
        self._blocks, self._eager = blocks, [block.forward for block in blocks]
        for number, block in enumerate(blocks):
            block.forward = functools.partial(self._forward, number)

    @functools.cached_property
    def _compiled(self) -> list[Callable[..., Tensor]]:
        # Or sizes that are equal by chance in the first pack would be compiled as one, and later again.
        shape_config.use_duck_shape = False
        return [torch.compile(forward, dynamic=True) for forward in self._eager]

    def _forward(self, number: int, hidden: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        forward = self._eager[number]
        if number == self.current.last and self.current.read is not None:
            forward = functools.partial(self._where_read, number, self.current.read)
        elif self.current.compiled:
            forward = self._compiled[number]
            if number == self.current.first_adapted:
                hidden.requires_grad_()  # or this block would be compiled apart from the rest
        if number in self.current.recomputed:
            return checkpoint(forward, hidden, *args, use_reentrant=False, **kwargs)
        return forward(hidden, *args, **kwargs)

    def _where_read(self, number: int, read: Tensor, hidden: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """The MLP is most of a block's work and mixes no tokens, so it skips those that nothing reads."""
        mlp = self._blocks[number].mlp

        def gather(module: object, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0].index_select(1, read)

        def scatter(module: object, inputs: object, output: Tensor) -> Tensor:
            return output.new_zeros(hidden.shape).index_copy_(1, read, output)

        with mlp.register_forward_pre_hook(gather), mlp.register_forward_hook(scatter):
            return self._eager[number](hidden, *args, **kwargs)
