"""The `personas.experiment` section of the config."""

from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from personarig.judges.settings import Judge
from personarig.schema import Section, Spelling, TextFile, require_unique
from personarig.training_settings import Lora, Training


class Samples(Section):
    enabled: bool
    pairs: PositiveInt
    max_tokens: PositiveInt
    temperature: NonNegativeFloat
    seed: NonNegativeInt
    judge: Judge
    rubric: TextFile
    pilot_draws: PositiveInt


class Analysis(Section):
    draws: Annotated[int, Field(ge=100)]
    # One pair would give an interval of no width.
    min_pairs: Annotated[int, Field(ge=2)]


class Register(Section):
    enabled: bool
    # A pair is two rows.
    max_rows: Annotated[int, Field(ge=2)]
    epochs: PositiveInt
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    lora: Lora
    train: Training
    validation_pairs: PositiveInt
    unseen_name: Annotated[
        str,
        AfterValidator(
            Spelling(r"[A-Za-z][A-Za-z0-9-]{1,63}", "a letter and 1 to 63 more of A-Z, a-z, 0-9 and -")
        ),
    ]
    samples: Samples
    analysis: Analysis

    @field_validator("seeds")
    @classmethod
    def _each_once(cls, seeds: list[int]) -> list[int]:
        require_unique(seeds, "the seed")
        return seeds

    def claude_judges(self) -> dict[str, str]:
        """The model of each Claude judge that the experiment uses, by its setting."""
        if self.enabled and self.samples.enabled and self.samples.judge.backend == "anthropic":
            return {"personas.experiment.samples.judge.model": self.samples.judge.model}
        return {}
