"""Settings that say where a study's text comes from."""

from typing import Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from personarig.schema import DataSource, Section, Text


class TableSource(Section):
    source: DataSource  # where the rows come from
    subset: Text | None = None  # a Hub dataset's subset, if it has several
    split: Text = "train"  # a Hub dataset's split


class QuestionSource(TableSource):
    column: Text | None = None  # null recognises the usual names and the shapes of chat corpora
    language: Text | None = "English"  # applies where the source has a language column; null takes any
    min_chars: PositiveInt = 10  # shorter questions are dropped
    max_chars: PositiveInt = 600  # longer questions are dropped
    keep_near_duplicates: bool = False  # false keeps one question of each template
    scan_rows: PositiveInt = 50_000  # the most rows that are read
    seed: NonNegativeInt = 0  # orders the draw, whatever the order of the source

    @model_validator(mode="after")
    def _some_length_is_allowed(self) -> Self:
        if self.min_chars > self.max_chars:
            raise ValueError(f"min_chars ({self.min_chars}) is above max_chars ({self.max_chars})")
        return self
