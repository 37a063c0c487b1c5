"""What a pass through a model holds in memory. Imports no torch, as the planner asks too."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

BYTES_PER_NUMBER = {"float32": 4, "bfloat16": 2}
BYTES_PER_LOGIT = 16  # in float32, with its log-softmax and their gradients
BYTES_PER_TRAINED_WEIGHT = 24  # itself, its gradient, AdamW's two moments, and copies for casting and saving
COMPILED_SHARE = 0.85  # of what a block keeps; a 7B model's step of 16 rows then peaks at 62 GiB


@dataclass(frozen=True)
class Footprint:
    """All in bytes."""

    block: int  # what one block keeps of a token for the gradient: measured with LoRA and dropout, rounded up
    block_input: int  # all that a recomputed block keeps of it
    logits: int  # of one token that is read

    @classmethod
    def of(cls, config: Mapping[str, Any], number_bytes: int) -> "Footprint":
        width = config["hidden_size"]
        kept = 5 * config["intermediate_size"] + 20 * width
        return cls(kept * number_bytes, width * number_bytes, config["vocab_size"] * BYTES_PER_LOGIT)

    def compiled(self) -> "Footprint":
        return replace(self, block=int(COMPILED_SHARE * self.block))

    def tokens_within(self, room: int, blocks: int, read_share: float) -> int:
        """With that many blocks' activations held, and logits for that share of the tokens."""
        return max(1, room // (blocks * self.block + int(read_share * self.logits)))

    def blocks_to_recompute(self, room: int, blocks: int, tokens: int, read: int) -> int:
        """The fewest that bring a pack within `room`, or all of them."""
        excess = tokens * blocks * self.block + read * self.logits - room
        return min(blocks, max(0, math.ceil(excess / (tokens * (self.block - self.block_input)))))

    def least_to_train(self, blocks: int, tokens: int) -> int:
        """For one row with every block recomputed."""
        return tokens * (blocks * self.block_input + self.block)
