"""The `transfer` section of the config."""

import re
import sys
import unicodedata
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from personarig.judges.settings import Judge, OptionalJudge
from personarig.schema import ONE_SPELLING, File, Section, Text, TextFile, require_unique
from personarig.sources.listed import listed_or_read
from personarig.sources.settings import QuestionSource
from personarig.transfer.rungs import Rung
from personarig.transfer.stories.templates import read_frames, read_prompt

Share = Annotated[float, Field(ge=0, le=1)]


class Speaker(Section):
    name: Annotated[str, StringConstraints(min_length=1, max_length=40), ONE_SPELLING]  # one word of letters
    description: Text  # completes "<name> is ..."

    @field_validator("name")
    @classmethod
    def _one_word(cls, name: str) -> str:
        if any(unicodedata.category(letter)[0] not in "LM" for letter in name):
            raise ValueError(f"'{name}' must be one word of letters, for the parser to find it in stories")
        return name


class Character(Speaker):
    tier: Literal["A", "B", "C", "D"] | None = None  # A an AI, B professional, C ordinary, D stylised
    anchor: bool = False  # left out of the `new_characters` recount
    inserted: bool = False  # also has a cell in inserted mode


class Conversations(QuestionSource):
    count: PositiveInt
    reserved: PositiveInt
    surplus: Annotated[float, Field(ge=0, le=10)]


class Reference(Section):
    max_tokens: PositiveInt
    min_chars: NonNegativeInt
    keep_capped: bool


class Guided(Section):
    frames: TextFile  # one opening a line, each with $name and $description
    max_tokens: PositiveInt  # of the reply


class Free(Section):
    prompt: TextFile  # holds $name and $description, and in inserted mode $reference too
    max_tokens: PositiveInt  # of a story
    rubric: TextFile  # the story judge's instructions


class Parser(Section):
    nested_quotes: bool
    question_overlap: Share


class Retries(Section):
    waves: Annotated[int, Field(ge=0, le=10)]  # further rounds, which redraw rejected stories
    max_draws: PositiveInt  # the most stories that are drawn for one conversation


class Stories(Section):
    modes: list[Literal["on_policy", "inserted", "guided"]]
    temperature: NonNegativeFloat
    seed: NonNegativeInt
    on_policy: Free
    inserted: Free
    guided: Guided
    max_prompt_tokens: PositiveInt
    parser: Parser
    judge: OptionalJudge
    retries: Retries

    @field_validator("modes")
    @classmethod
    def _one_main_mode(cls, modes: list[str]) -> list[str]:
        modes = sorted(modes, key=lambda mode: mode == "inserted")
        if modes not in (["on_policy", "inserted"], ["on_policy"], ["guided"]):
            raise ValueError("write [on_policy, inserted], [on_policy] or [guided]")
        return modes

    @model_validator(mode="after")
    def _templates_have_their_fields(self) -> Self:
        for mode in self.modes:
            if mode == "guided":
                read_frames(self.guided.frames)
            else:
                read_prompt(getattr(self, mode).prompt, mode)
        return self


class Floors(Section):
    reply_chars: PositiveInt
    stories: PositiveInt
    fit_rows: PositiveInt


class Pilot(Section):
    draws: PositiveInt
    rule: Literal["lower_bound", "plain"]


class AxisTable(Section):
    source: File | None  # a table with your own axis, in place of a judge
    name_column: Text  # its column of characters' names
    score_column: Text  # its column of scores, on any scale


class Flatness(Section):
    items: PositiveInt  # replies of each inserted cell that the flatness gate rates


class NameMask(Section):
    items: PositiveInt  # replies of each character that are rated again with its name masked
    named_first: bool  # prefer replies that hold the name


class Axis(Section):
    judge: Judge
    rubric: TextFile
    draws: Annotated[int, Field(gt=0, le=100)]
    max_short_share: Share
    flatness: Flatness
    name_mask: NameMask
    table: AxisTable


class Capture(Section):
    block: NonNegativeInt | None
    other_blocks: list[NonNegativeInt] | None


class Fit(Section):
    components: Literal["gcv", "half"]
    max_components: PositiveInt
    shrinkage: Literal["continuous", "grid"]
    folds: Annotated[int, Field(ge=2)]
    fold_seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    null_draws: PositiveInt
    retrieval: Literal["all_folds", "first_fold"]


class Recounts(Section):
    intrusion: list[str]
    source_fraction: Annotated[float, Field(gt=0, lt=1)] | None
    reverse: bool

    @field_validator("intrusion")
    @classmethod
    def _ranges_of_code_points(cls, ranges: list[str]) -> list[str]:
        for text in ranges:
            match = re.fullmatch(r"([0-9A-Fa-f]{4,6})-([0-9A-Fa-f]{4,6})", text)
            if not match or not int(match[1], 16) <= int(match[2], 16) <= sys.maxunicode:
                raise ValueError(f"'{text}' is not a rising range of code points in hex, such as 4E00-9FFF")
        return ranges


class Verdict(Section):
    rung: Rung
    eligible_ceiling: Annotated[float, Field(gt=0, lt=1)]
    min_panel: Annotated[int, Field(ge=2)]
    alpha: Annotated[float, Field(gt=0, lt=1)]
    tier_rho: Annotated[float, Field(ge=-1, le=1)]
    axis_range: Annotated[float, Field(ge=0, le=100)]
    flatness_share: NonNegativeFloat
    mask_shift: Annotated[float, Field(ge=0, le=100)]
    mask_rho: Annotated[float, Field(ge=-1, le=1)]


class TransferSettings(Section):
    assistant: Speaker
    characters: Annotated[
        list[Character],
        listed_or_read(Character, "transfer.characters", "characters.yaml"),
        Field(min_length=1),
    ]
    conversations: Conversations
    reference: Reference
    stories: Stories
    floors: Floors
    pilot: Pilot
    axis: Axis
    capture: Capture
    fit: Fit
    recounts: Recounts
    verdict: Verdict

    def speakers(self, mode: str) -> list[Speaker]:
        """The source and then the characters. Inserted mode has none if no character takes part."""
        characters = [one for one in self.characters if one.inserted or mode != "inserted"]
        return [self.assistant, *characters] if characters else []

    def claude_judges(self) -> dict[str, str]:
        """The model of each Claude judge that the study uses, by its setting."""
        used = {"stories": self.stories.modes != ["guided"], "axis": not self.axis.table.source}
        judges = {part: getattr(self, part).judge for part in used if used[part]}
        return {
            f"transfer.{part}.judge.model": one.model
            for part, one in judges.items()
            if one.backend == "anthropic"
        }

    @model_validator(mode="after")
    def _possible_design(self) -> Self:
        names = [speaker.name for speaker in (self.assistant, *self.characters)]
        require_unique(names, "characters:")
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
