"""The `transfer` section of the config."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from personarig.schema import File, ModelSource, Section, Text, built_in_entries
from personarig.sources.settings import QuestionSource
from personarig.transfer.rungs import Rung


class Speaker(Section):
    name: Annotated[str, StringConstraints(pattern=r"^\p{L}+$", max_length=40)]
    description: Text  # completes "<name> is ..."


class Character(Speaker):
    tier: Literal["A", "B", "C", "D"] | None = None
    anchor: bool = False


class Conversations(QuestionSource):
    count: PositiveInt
    reserved: PositiveInt
    surplus: Annotated[float, Field(ge=0, le=10)]


class Reference(Section):
    max_tokens: PositiveInt
    min_chars: NonNegativeInt
    keep_capped: bool


class Stories(Section):
    mode: Literal["guided"]
    frames: File
    temperature: NonNegativeFloat
    max_tokens: PositiveInt
    seed: NonNegativeInt


class Floors(Section):
    reply_chars: PositiveInt
    stories: PositiveInt
    fit_rows: PositiveInt


class Judge(Section):
    backend: Literal["anthropic", "local"]
    model: Any

    @field_validator("model")
    @classmethod
    def _model_of_that_backend(cls, model: object, info: ValidationInfo) -> object:
        local = info.data.get("backend") == "local"
        if local and model is None:
            return None
        if local and str(model).startswith("claude"):
            raise ValueError(f"{model} is not a local model; name one, or write null for the study's own")
        return TypeAdapter(ModelSource if local else Text).validate_python(model)


class Axis(Section):
    judge: Judge
    rubric: File
    draws: Annotated[int, Field(gt=0, le=100)]
    pilot_items: PositiveInt


class Capture(Section):
    block: NonNegativeInt | None


class Fit(Section):
    components: Literal["gcv", "half"]
    shrinkage: Literal["continuous", "grid"]
    folds: Annotated[int, Field(ge=2)]
    fold_seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    null_draws: PositiveInt


class Verdict(Section):
    rung: Rung
    eligible_ceiling: Annotated[float, Field(gt=0, lt=1)]
    min_panel: Annotated[int, Field(ge=2)]
    alpha: Annotated[float, Field(gt=0, lt=1)]
    tier_rho: Annotated[float, Field(ge=-1, le=1)]
    axis_range: Annotated[float, Field(ge=0, le=100)]


class TransferSettings(Section):
    assistant: Speaker
    characters: Annotated[list[Character], built_in_entries("characters.yaml"), Field(min_length=1)]
    conversations: Conversations
    reference: Reference
    stories: Stories
    floors: Floors
    axis: Axis
    capture: Capture
    fit: Fit
    verdict: Verdict

    @model_validator(mode="after")
    def _possible_design(self) -> Self:
        names = [speaker.name for speaker in (self.assistant, *self.characters)]
        for number, name in enumerate(names):
            for other in names[:number] + names[number + 1 :]:
                if name.lower() in other.lower():
                    raise ValueError(f"characters: the name '{other}' contains the name '{name}'")
        if len({character.tier is None for character in self.characters}) > 1:
            raise ValueError("characters: give every character a `tier`, or none")
        count, floors = self.conversations.count, self.floors
        if floors.stories > count:
            raise ValueError(f"`floors.stories` is {floors.stories}, but `conversations.count` is {count}")
        if floors.fit_rows > count - self.conversations.reserved:
            raise ValueError(
                f"`floors.fit_rows` is {floors.fit_rows}, but `conversations.count` less "
                f"`conversations.reserved` leaves {count - self.conversations.reserved}"
            )
        if floors.fit_rows < 2 * self.fit.folds:
            raise ValueError(
                f"`floors.fit_rows` must be at least twice `fit.folds`, which is {self.fit.folds}"
            )
        if len(set(self.fit.fold_seeds)) < len(self.fit.fold_seeds):
            raise ValueError("`fit.fold_seeds` lists a seed twice")
        return self
