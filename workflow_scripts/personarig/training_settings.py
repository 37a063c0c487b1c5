"""The sections that every study which trains an adapter has."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, StringConstraints

from personarig.schema import Section


def _rising(blocks: str) -> str:
    if (match := re.fullmatch(r"(\d+)-(\d+)", blocks)) and int(match[1]) <= int(match[2]):
        return f"{int(match[1])}-{int(match[2])}"
    if blocks != "all":
        raise ValueError(f"write all, or the first and last block as in 20-27, not '{blocks}'")
    return blocks


Share = Annotated[float, Field(ge=0, lt=1)]
Blocks = Annotated[
    str, StringConstraints(strip_whitespace=True), AfterValidator(_rising), "`all`, or such as `20-27`"
]
Schedule = Literal["cosine", "constant"]


class Lora(Section):
    rank: PositiveInt  # of the adapter's matrices
    alpha: PositiveInt  # the adapter's update is scaled by alpha / rank
    dropout: Share  # on the adapter's input
    rank_stabilised: bool  # true scales by alpha / sqrt(rank) instead
    blocks: Blocks  # the blocks that are adapted, from 0


class Training(Section):
    learning_rate: PositiveFloat  # the peak rate of AdamW
    schedule: Schedule  # of the learning rate after the warm-up
    warmup: Share  # share of the steps in which the learning rate rises
    rows_per_step: PositiveInt  # rows in one optimiser step
    max_tokens: PositiveInt  # of a whole row; a longer one is dropped
