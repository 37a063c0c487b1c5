"""The `leakage` section of the config."""

import functools
from operator import attrgetter
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from personarig.leakage import knobs
from personarig.leakage.knobs import Changes, Design, ListedCell, Marker, TrainedAnswers
from personarig.leakage.names import AnswerKind, ControlName, RecipeName
from personarig.schema import (
    DataSource,
    ModelSource,
    Name,
    Section,
    Text,
    UnknownKeysError,
    nearest,
    require_unique,
)
from personarig.sources.listed import listed_or_read
from personarig.sources.settings import QuestionSource, TableSource
from personarig.training_settings import Lora, Training

NO_SYSTEM = "no_system"  # stands for the rows that have no system message
SMALLER_SWEEP = "set `anchor`, and write your own `cells` or a `vary` such as {pos_rows: [100, 400]}"
AnswerKinds = Annotated[list[AnswerKind], Field(min_length=1)]
LevelsByKnob = Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]


class Persona(Section):
    name: Name  # the persona's name in tables and figures
    prompt: Text | None  # its system message; null sends none
    published_held_out: bool = False  # held out in the published statistics, though a cell trains on it


class Questions(QuestionSource):
    train: PositiveInt
    eval: PositiveInt
    reserve: Annotated[float, Field(ge=0, le=10)]


class Answers(Section):
    max_tokens: PositiveInt
    keep_capped: bool


class Canned(TableSource):
    model: ModelSource | None  # writes one answer for all personas; null is the study's model
    source: DataSource | None  # a table of such answers, in place of a model
    question: Text = "question"  # that table's column of questions
    answer: Text = "answer"  # that table's column of answers

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.model and self.source:
            raise ValueError("give a `model` or a `source`, not both")
        return self


class Levels(Section):
    pos_rows: PositiveInt  # rows with the marker, for each positive persona
    pos_personas: PositiveInt  # how many of `positives` are trained on
    neg_rows: PositiveInt  # rows without the marker, for each negative persona
    neg_personas: NonNegativeInt  # how many of `negatives` are trained on


class MarkerTraining(Training):
    penalty: NonNegativeFloat


class Recipe(Section):
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]  # each cell is trained once with each
    answers: AnswerKinds  # what is scored at the slot; the first decides the verdict

    @model_validator(mode="after")
    def _sound_lists(self) -> Self:
        require_unique(self.seeds, "seeds:")
        require_unique(self.answers, "answers:")
        if "canned" in self.answers and "own" not in self.answers:
            raise ValueError("answers: list `own` too, as no persona would give a canned answer by itself")
        return self


class Strength(Section):
    target: PositiveFloat | None
    stop: bool


class DefaultRecipe(Recipe):
    steps: PositiveInt
    checkpoints: list[PositiveInt]
    strength: Strength
    controls: list[ControlName]

    @model_validator(mode="after")
    def _readings_exist(self) -> Self:
        require_unique(self.checkpoints, "checkpoints:")
        require_unique(self.controls, "controls:")
        if self.strength.stop and (self.checkpoints or not self.strength.target):
            raise ValueError("`strength.stop` needs a `strength.target`, and no `checkpoints`")
        return self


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


def _checked_level(knob: str, level: object) -> Any:
    try:
        return Changes.model_validate({knob: level}).given[knob]
    except (ValidationError, KeyError) as error:
        why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "it is empty"
        raise ValueError(f"{level!r} is no level of {knob} ({why})") from None


class LeakageSettings(Section):
    recipes: Annotated[list[RecipeName], Field(min_length=1)]
    marker: Marker
    personas: Annotated[list[Persona], listed_or_read(Persona, "leakage.personas", "personas.yaml")]
    positives: Annotated[list[Name], Field(min_length=1)]
    negatives: list[Name]
    questions: Questions
    answers: Answers
    canned: Canned
    train_on: TrainedAnswers
    anchor: Levels
    no_system_rows: NonNegativeInt
    cells: Annotated[list[ListedCell], Field(max_length=knobs.MAX_CELLS)]
    vary: LevelsByKnob | None
    grid: LevelsByKnob | None
    lora: Lora
    train: MarkerTraining
    default: DefaultRecipe
    published: PublishedRecipe
    kl: bool
    trajectory: Trajectory
    centroids: Centroids
    analysis: Analysis

    @field_validator("vary", "grid")
    @classmethod
    def _levels_of_knobs(cls, given: dict[str, list[Any]] | None) -> dict[str, list[Any]] | None:
        if unknown := [knob for knob in given or () if knob not in Changes.model_fields]:
            raise UnknownKeysError(unknown, Changes.model_fields)
        return given and {knob: [_checked_level(knob, one) for one in given[knob]] for knob in given}

    @functools.cached_property
    def designs(self) -> list[Design]:
        anchor = {knob: attrgetter(name)(self) for knob, name in knobs.SETTINGS.items()}
        anchor["source"] = self.positives[0]
        if self.vary and self.grid:
            raise ValueError("give `vary` or `grid`, not both")
        if self.grid:
            return knobs.grid(self.grid, anchor)
        return knobs.one_at_a_time(self.vary, anchor) if self.vary else knobs.listed(self.cells, anchor)

    @property
    def anchor_design(self) -> Design:
        return next(design for design in self.designs if not design.changed)

    def cast(self, design: Design) -> tuple[list[str], list[str]]:
        """The cell's positive personas, its source first, and its negative ones."""
        positives = list(dict.fromkeys([design.levels["source"], *self.positives]))
        return positives[: design.levels["pos_personas"]], self.negatives[: design.levels["neg_personas"]]

    def clean(self) -> list[str]:
        """The personas that no cell trains on, whether by name or by their prompt."""
        prompts = {persona.name: persona.prompt for persona in self.personas}
        trained = {prompts[name] for design in self.designs for names in self.cast(design) for name in names}
        trained |= {None for design in self.designs if design.levels["no_system_rows"]}
        return [name for name, prompt in prompts.items() if prompt not in trained]

    @model_validator(mode="after")
    def _possible_design(self) -> Self:
        self._check_names()
        for design in self.designs:
            if fault := self._data_fault(design) or self._training_fault(design):
                raise ValueError(f"cells: '{design.name}' {fault}")
        changes = [{knob: one.levels[knob] for knob in sorted(one.changed)} for one in self.designs]
        if {} not in changes:
            raise ValueError("`cells` needs the anchor: a cell with a name and no changed knob")
        require_unique((ascii(change) if change else "the anchor" for change in changes), "cells: the design")
        require_unique((design.name for design in self.designs), "cells:")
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
        if NO_SYSTEM in panel:
            raise ValueError(f"personas: the name '{NO_SYSTEM}' is taken by the rows with no system message")
        for role, names in (("positives", self.positives), ("negatives", self.negatives)):
            require_unique(names, f"{role}:")
            for name in names:
                if name not in panel:
                    raise ValueError(
                        f"{role}: '{name}' is not in `personas`; {nearest(name, panel)}. "
                        + self._roles_needed()
                    )

    def _roles_needed(self) -> str:
        most = {
            knob: max(one.levels[knob] for one in self.designs) for knob in ("pos_personas", "neg_personas")
        }
        return (
            "With personas of your own, also set `positives` (trained with the marker) and `negatives` "
            "(trained without it), and leave some in neither, to be held out. The cells take up to "
            f"{most['pos_personas']} positives and {most['neg_personas']} negatives. "
            f"For fewer, {SMALLER_SWEEP}"
        )

    def _data_fault(self, design: Design) -> str | None:
        levels, (positives, negatives) = design.levels, self.cast(design)
        if (source := levels["source"]) not in self.positives:
            return f"has the source '{source}', which must be listed under `positives`"
        for knob, role, names in (
            ("pos_personas", "positives", positives),
            ("neg_personas", "negatives", negatives),
        ):
            if levels[knob] > len(names):
                return (
                    f"has {knob} {levels[knob]}, but `{role}` lists only {len(names)}. "
                    f"List more, or {SMALLER_SWEEP}"
                )
        prompts = {persona.name: persona.prompt for persona in self.personas}
        marker = levels["marker"].strip() or levels["marker"]
        if marked := [name for name, prompt in prompts.items() if marker in (prompt or "")]:
            return f"has a marker that the prompt of '{marked[0]}' holds; choose a rarer one"
        unmarked = [prompts[name] for name in negatives] + [None] * bool(levels["no_system_rows"])
        if both := [name for name in positives if prompts[name] in unmarked]:
            return f"trains the prompt of '{both[0]}' both with and without the marker"
        rows = max(levels["pos_rows"], levels["neg_rows"], levels["no_system_rows"])
        if "published" in self.recipes:  # its positives share no question
            rows = max(rows, levels["pos_rows"] * levels["pos_personas"])
        if rows > self.questions.train:
            return f"needs {rows} questions, but `questions.train` is {self.questions.train}"
        return None

    def _training_fault(self, design: Design) -> str | None:
        for recipe in self.recipes:
            if ignored := (set(knobs.BUDGETS.values()) - {knobs.BUDGETS[recipe]}) & set(design.changed):
                return (
                    f"changes {min(ignored)}, which the {recipe} recipe does not read; leave that recipe out"
                )
        last = max(self.default.checkpoints, default=0)
        if "default" in self.recipes and last >= design.levels["steps"]:
            return f"trains for {design.levels['steps']} steps, so `default.checkpoints` must be below that"
        return None
