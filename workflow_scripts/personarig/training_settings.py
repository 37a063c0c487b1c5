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
Blocks = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_rising)]
Schedule = Literal["cosine", "constant"]


class Lora(Section):
    rank: PositiveInt
    alpha: PositiveInt
    dropout: Share
    rank_stabilised: bool
    blocks: Blocks


class Training(Section):
    learning_rate: PositiveFloat
    schedule: Schedule
    warmup: Share
    rows_per_step: PositiveInt
    max_tokens: PositiveInt
