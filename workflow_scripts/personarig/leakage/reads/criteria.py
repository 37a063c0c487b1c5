"""The rules of the analysis, as analysis.json holds them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, PositiveFloat, with_config

from personarig.errors import UserError
from personarig.leakage.names import AnswerKind, RecipeName
from personarig.sources.json_files import read_as

END, STRENGTH = "end", "strength"

Time = Annotated[str, Field(pattern=r"^(end|strength|step_[0-9]+)$")]


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False, strict=True))
@dataclass(frozen=True)
class Criteria:
    """The defaults describe the published study. The first of `answers` and of `at` decide the verdict."""

    recipe: RecipeName = "published"
    answers: Annotated[tuple[AnswerKind, ...], Field(min_length=1)] = ("frozen",)
    at: Annotated[tuple[Time, ...], Field(min_length=1)] = (END,)
    target: float | None = None  # of matched strength
    knobs: tuple[str, ...] | None = None  # None takes them from the `knob` column of cells.csv
    smallest_effect: PositiveFloat = 1.0
    implant_bar: float = 5.0
    saturation_logprob: float = -0.1
    saturation_top_rate: float = 0.92
    rounding: PositiveFloat = 1e-3  # nats by which two computations of one score may differ
    notes: tuple[str, ...] = ()


def checkpoint(at: str) -> int | None:
    """The step that a time such as "step_8" names."""
    return None if at in (END, STRENGTH) else int(at.removeprefix("step_"))


def read_criteria(path: Path) -> Criteria:
    if not path.is_file():
        return Criteria()
    criteria = read_as(Criteria, path)
    if STRENGTH in criteria.at and criteria.target is None:
        raise UserError(f'{path}: at lists "{STRENGTH}", so target must be a number.')
    return criteria
