"""A judge's settings, and the `claude` section of the config."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, TypeAdapter, ValidationInfo, field_validator

from personarig.schema import ModelSource, Section, Text


class Judge(Section):
    backend: Literal["anthropic", "local"]  # Claude, or a chat model that the run loads
    model: Annotated[Any, "text, or `null`"]  # under claude.prices, or a local one; null is the study's own
    temperature: Annotated[float, Field(ge=0, le=1)] | None  # for Claude; null for 4.7 and later
    max_tokens: PositiveInt  # of Claude's answer

    @field_validator("model")
    @classmethod
    def _model_of_that_backend(cls, model: object, info: ValidationInfo) -> object:
        backend = info.data.get("backend")
        if backend == "anthropic":
            return TypeAdapter(Text).validate_python(model)
        if backend != "local" or model is None:
            return None
        if str(model).startswith("claude"):
            raise ValueError(f"{model} is not a local model; name one, or write null for the study's own")
        return TypeAdapter(ModelSource).validate_python(model)


class OptionalJudge(Judge):
    backend: Literal["anthropic", "local", "none"]  # type: ignore[assignment]


class Price(Section):
    input: NonNegativeFloat  # US dollars for a million input tokens
    output: NonNegativeFloat  # US dollars for a million output tokens


class ClaudeSettings(Section):
    route: Literal["batch", "direct"]
    concurrency: Annotated[int, Field(ge=1, le=64)]
    poll_seconds: Annotated[float, Field(gt=0, le=3600)]
    spending_cap: NonNegativeFloat
    prices: dict[str, Price]
    give_up: list[Text]
