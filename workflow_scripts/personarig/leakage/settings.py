"""The `leakage` section of the config."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from personarig.schema import Name, Section, Text, built_in_entries, nearest, require_unique
from personarig.sources.settings import QuestionSource
from personarig.training_settings import Lora, Training

NO_SYSTEM = "no_system"  # stands for the rows that have no system message


class Persona(Section):
    name: Name
    prompt: Text | None  # None sends no system message
    published_held_out: bool = False


class Questions(QuestionSource):
    train: PositiveInt
    eval: PositiveInt
    reserve: Annotated[float, Field(ge=0, le=10)]


class Answers(Section):
    max_tokens: PositiveInt
    keep_capped: bool


class Levels(Section):
    pos_rows: PositiveInt
    pos_personas: PositiveInt
    neg_rows: PositiveInt
    neg_personas: NonNegativeInt


class SweepCell(Section):
    name: Name
    pos_rows: PositiveInt | None = None
    pos_personas: PositiveInt | None = None
    neg_rows: PositiveInt | None = None
    neg_personas: NonNegativeInt | None = None

    def changes(self, anchor: Levels) -> dict[str, int]:
        return {
            knob: getattr(self, knob) for knob, level in anchor if getattr(self, knob) not in (None, level)
        }


class Recipe(Section):
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    answers: Annotated[list[Literal["own", "frozen"]], Field(min_length=1)]

    @model_validator(mode="after")
    def _nothing_twice(self) -> Self:
        require_unique(self.seeds, "seeds:")
        require_unique(self.answers, "answers:")
        return self


class DefaultRecipe(Recipe):
    steps: PositiveInt


class PublishedRecipe(Recipe):
    epochs: PositiveInt


class Trajectory(Section):
    every: PositiveInt | None
    questions: PositiveInt
    negatives: NonNegativeInt
    held_out: NonNegativeInt


class Centroids(Section):
    block: NonNegativeInt | None


class Analysis(Section):
    smallest_effect: PositiveFloat
    implant_bar: float
    saturation_logprob: Annotated[float, Field(lt=0)]
    saturation_top_rate: Annotated[float, Field(ge=0, le=1)]


class LeakageSettings(Section):
    recipes: Annotated[list[Literal["default", "published"]], Field(min_length=1)]
    marker: Annotated[str, Field(min_length=1)]
    personas: Annotated[list[Persona], built_in_entries("personas.yaml")]
    positives: Annotated[list[Name], Field(min_length=1)]
    negatives: list[Name]
    questions: Questions
    answers: Answers
    anchor: Levels
    no_system_rows: NonNegativeInt
    cells: list[SweepCell]
    lora: Lora
    train: Training
    default: DefaultRecipe
    published: PublishedRecipe
    trajectory: Trajectory
    centroids: Centroids
    analysis: Analysis

    def levels(self, cell: SweepCell) -> Levels:
        return self.anchor.model_copy(update=cell.changes(self.anchor))

    def cast(self, cell: SweepCell) -> tuple[list[str], list[str]]:
        """The cell's positive and negative personas."""
        levels = self.levels(cell)
        return self.positives[: levels.pos_personas], self.negatives[: levels.neg_personas]

    def clean(self) -> list[str]:
        """The personas that no cell trains on, whether by name or by their prompt."""
        prompts = {persona.name: persona.prompt for persona in self.personas}
        trained = {prompts[name] for cell in self.cells for names in self.cast(cell) for name in names}
        trained |= {None} if self.no_system_rows else set()
        return [name for name, prompt in prompts.items() if prompt not in trained]

    @model_validator(mode="after")
    def _possible_design(self) -> Self:
        self._check_names()
        for cell in self.cells:
            self._check_cell(cell)
        designs = [cell.changes(self.anchor) for cell in self.cells]
        if {} not in designs:
            raise ValueError("`cells` needs the anchor: a cell with a name and no changed knob")
        require_unique((design or "the anchor" for design in designs), "cells: the design")
        if not self.clean():
            raise ValueError("the cells train on every persona, so none is held out; add to `personas`")
        if self.trajectory.every and self.trajectory.questions > self.questions.eval:
            raise ValueError(
                f"`trajectory.questions` must not exceed `questions.eval` ({self.questions.eval})"
            )
        if self.answers.max_tokens >= self.train.max_tokens:
            raise ValueError("`train.max_tokens` must exceed `answers.max_tokens`, or rows lose their slot")
        return self

    def _check_names(self) -> None:
        panel = [persona.name for persona in self.personas]
        require_unique(panel, "personas:")
        require_unique(self.recipes, "recipes:")
        require_unique((cell.name for cell in self.cells), "cells:")
        if NO_SYSTEM in panel:
            raise ValueError(f"personas: the name '{NO_SYSTEM}' is taken by the rows with no system message")
        for role, names in (("positives", self.positives), ("negatives", self.negatives)):
            require_unique(names, f"{role}:")
            for name in names:
                if name not in panel:
                    raise ValueError(f"{role}: '{name}' is not in `personas`; {nearest(name, panel)}")

    def _check_cell(self, cell: SweepCell) -> None:
        levels, (positives, negatives) = self.levels(cell), self.cast(cell)
        prompts = {persona.name: persona.prompt for persona in self.personas}
        unmarked = [prompts[name] for name in negatives] + [None] * bool(self.no_system_rows)
        rows = max(levels.pos_rows, levels.neg_rows, self.no_system_rows)
        if "published" in self.recipes:  # its positives share no question
            rows = max(rows, levels.pos_rows * levels.pos_personas)
        if len(changes := cell.changes(self.anchor)) > 1:
            fault = f"changes {' and '.join(changes)}, but a cell may differ from `anchor` in one knob only"
        elif levels.pos_personas > len(positives):
            fault = f"has pos_personas {levels.pos_personas}, but `positives` lists only {len(positives)}"
        elif levels.neg_personas > len(negatives):
            fault = f"has neg_personas {levels.neg_personas}, but `negatives` lists only {len(negatives)}"
        elif both := [name for name in positives if prompts[name] in unmarked]:
            fault = f"trains the prompt of '{both[0]}' both with and without the marker"
        elif rows > self.questions.train:
            fault = f"needs {rows} questions, but `questions.train` is {self.questions.train}"
        else:
            return
        raise ValueError(f"cells: '{cell.name}' {fault}")
