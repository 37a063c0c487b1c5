"""Settings that say where a study's text comes from."""

from typing import Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from personarig.schema import DataSource, Section, Text


class TableSource(Section):
    source: DataSource
    subset: Text | None = None  # subset and split choose among a Hub dataset's tables
    split: Text = "train"


class QuestionSource(TableSource):
    column: Text | None = None  # None recognises the usual names and the shapes of chat corpora
    language: Text | None = "English"  # applies where the source has a language column
    min_chars: PositiveInt = 10
    max_chars: PositiveInt = 600
    keep_near_duplicates: bool = False
    scan_rows: PositiveInt = 50_000
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _some_length_is_allowed(self) -> Self:
        if self.min_chars > self.max_chars:
            raise ValueError(f"min_chars ({self.min_chars}) is above max_chars ({self.max_chars})")
        return self
