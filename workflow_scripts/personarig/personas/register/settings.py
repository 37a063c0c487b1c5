"""The `personas.experiment` section of the config."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from personarig.schema import Section
from personarig.training_settings import Lora, Training


class Register(Section):
    enabled: bool
    max_rows: PositiveInt
    epochs: PositiveInt
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    lora: Lora
    train: Training
