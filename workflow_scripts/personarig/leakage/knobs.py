"""What a cell of the sweep may change, and the three ways of writing a sweep."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from personarig.schema import Name, Section
from personarig.training_settings import Blocks, Schedule, Share

MAX_CELLS = 1000
Marker = Annotated[str, Field(min_length=1)]
TrainedAnswers = Literal["frozen", "canned"]

# Knob -> the setting under `leakage` that holds the anchor's level. Its source is the first positive.
SETTINGS = {
    **{knob: f"anchor.{knob}" for knob in ("pos_rows", "pos_personas", "neg_rows", "neg_personas")},
    **{knob: knob for knob in ("no_system_rows", "marker", "train_on")},
    **{knob: f"lora.{knob}" for knob in ("rank", "alpha", "dropout", "rank_stabilised", "blocks")},
    **{knob: f"train.{knob}" for knob in ("learning_rate", "schedule", "warmup", "rows_per_step", "penalty")},
    "steps": "default.steps",
    "epochs": "published.epochs",
}
BUDGETS = {"default": "steps", "published": "epochs"}


class Changes(Section):
    pos_rows: PositiveInt | None = None
    pos_personas: PositiveInt | None = None
    neg_rows: PositiveInt | None = None
    neg_personas: NonNegativeInt | None = None
    no_system_rows: NonNegativeInt | None = None
    source: Name | None = None  # in place of the first of `positives`; must be listed there
    marker: Marker | None = None
    train_on: TrainedAnswers | None = None
    rank: PositiveInt | None = None
    alpha: PositiveInt | None = None
    dropout: Share | None = None
    rank_stabilised: bool | None = None
    blocks: Blocks | None = None
    learning_rate: PositiveFloat | None = None
    schedule: Schedule | None = None
    warmup: Share | None = None
    rows_per_step: PositiveInt | None = None
    penalty: NonNegativeFloat | None = None
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {knob: level for knob, level in self if level is not None and knob != "name"}


class ListedCell(Changes):
    name: Name  # the cell's name in folders, tables and figures


@dataclass(frozen=True)
class Design:
    """One cell, with a level for every knob."""

    name: str
    levels: Mapping[str, Any]
    changed: Sequence[str]  # the knobs in which it differs from the anchor


def _design(name: str, levels: Mapping[str, Any], anchor: Mapping[str, Any]) -> Design:
    return Design(name, {**anchor, **levels}, [knob for knob in levels if levels[knob] != anchor[knob]])


def _label(knob: str, level: object, levels: Sequence[object]) -> str:
    """Fit for a folder's name and a statistic's id, which a marker's text is not."""
    text = levels.index(level) + 1 if knob == "marker" else re.sub(r"[^\w-]", "_", str(level))
    return f"{knob}-{text}"


def listed(cells: Sequence[ListedCell], anchor: Mapping[str, Any]) -> list[Design]:
    return [_design(cell.name, cell.given, anchor) for cell in cells]


def one_at_a_time(knobs: Mapping[str, Sequence[Any]], anchor: Mapping[str, Any]) -> list[Design]:
    others = [
        _design(_label(knob, level, levels), {knob: level}, anchor)
        for knob, levels in knobs.items()
        for level in levels
        if level != anchor[knob]
    ]
    return [_design("anchor", {}, anchor), *others]


def grid(knobs: Mapping[str, Sequence[Any]], anchor: Mapping[str, Any]) -> list[Design]:
    """Every combination. Where the anchor's level is not listed, the first level takes its place."""
    if (count := math.prod(map(len, knobs.values()))) > MAX_CELLS:
        raise ValueError(f"`grid` has {count:,} cells, and the limit is {MAX_CELLS:,}")
    anchor = {**anchor, **{knob: levels[0] for knob, levels in knobs.items() if anchor[knob] not in levels}}
    points = (dict(zip(knobs, point, strict=True)) for point in itertools.product(*knobs.values()))
    return [
        _design("_".join(_label(knob, point[knob], knobs[knob]) for knob in knobs), point, anchor)
        for point in points
    ]
