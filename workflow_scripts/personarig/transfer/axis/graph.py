"""The cells that judge the axis and its gates, and the freeze that they end in."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from personarig.judges.graph import judge_settings, judged
from personarig.store.graph import Cell, grouped
from personarig.transfer.estimate import Estimate

if TYPE_CHECKING:
    from personarig.settings import Settings

Stories = dict[str, dict[str, Cell]]  # by mode, then by speaker

JUDGE, RUBRIC, DRAWS = "transfer.axis.judge", "transfer.axis.rubric", "transfer.axis.draws"
FLOORS = ["transfer.conversations.reserved", "transfer.floors.stories", "transfer.floors.fit_rows"]
ITEMS = [*FLOORS, "transfer.axis.max_short_share", RUBRIC]
MASKED_TIERS = ("A", "D")


@dataclass(frozen=True)
class Judging:
    ratings: dict[str, Cell] = field(default_factory=dict)
    gates: dict[str, Cell] = field(default_factory=dict)

    @property
    def inputs(self) -> dict[str, Cell]:
        return grouped("ratings", self.ratings) | grouped("gates", self.gates)


def _characters(settings: Settings, stories: Stories, mode: str) -> dict[str, Cell]:
    source = settings.transfer.assistant.name
    return {name: cell for name, cell in stories.get(mode, {}).items() if name != source}


def _sources(settings: Settings, stories: Stories) -> dict[str, Cell]:
    return grouped(
        "source", {mode: cells[settings.transfer.assistant.name] for mode, cells in stories.items()}
    )


def judging(settings: Settings, stories: Stories) -> Judging:
    study = settings.transfer
    if study.axis.table.source:
        return Judging()
    panel = _characters(settings, stories, study.stories.modes[0])
    pilot = Cell(
        "judge_pilot",
        "personarig.transfer.pilots:judge_pilot",
        "axis",
        reads=[*ITEMS, "transfer.pilot"],
        values={"judge": "axis"},
        inputs=grouped("stories", panel) | _sources(settings, stories),
        wave=1,  # the story judge's comes first
        show="transfer",
    )
    pilot = judged(pilot, settings, JUDGE, lambda: 0.0, study.pilot.draws)  # the bulk's estimate covers it
    ratings = {name: _ratings(settings, name, cell, pilot) for name, cell in panel.items()}
    gates = {}
    if masked := {one.name: ratings[one.name] for one in study.characters if one.tier in MASKED_TIERS}:
        gates["name_mask"] = _gate(settings, "name_mask", grouped("ratings", masked), pilot)
    inserted = _characters(settings, stories, "inserted")
    if len(inserted) > 1 and study.axis.judge.backend != "local":  # which could not differ from itself
        gates["flatness"] = _gate(settings, "flatness", grouped("stories", inserted), pilot)
    return Judging(ratings, gates)


def _ratings(settings: Settings, name: str, stories: Cell, pilot: Cell) -> Cell:
    cell = Cell(
        "judge_axis",
        "personarig.transfer.axis.ratings:judge_axis",
        name,
        reads=[*ITEMS, DRAWS],
        values={"name": name},
        inputs={"stories": stories},
        after=[pilot],
        show=f"transfer/characters/{name}",
    )
    return judged(cell, settings, JUDGE, Estimate(settings).axis, settings.transfer.conversations.reserved)


def _gate(settings: Settings, gate: str, inputs: dict[str, Cell], pilot: Cell) -> Cell:
    cell = Cell(
        "judge_gates",
        "personarig.transfer.axis.probes:judge_gates",
        gate,
        reads=[*ITEMS, DRAWS, f"transfer.axis.{gate}"],
        values={"gate": gate},
        inputs=inputs,
        after=[pilot],
        show=f"transfer/gates/{gate}",
    )
    dollars = functools.partial(getattr(Estimate(settings), gate), len(inputs))
    return judged(cell, settings, JUDGE, dollars, len(inputs) * getattr(settings.transfer.axis, gate).items)


def freeze(settings: Settings, stories: Stories, judgements: Judging, capture: Cell) -> Cell:
    """`capture` is the source's, which knows the number of the verdict's block."""
    study, mode = settings.transfer, settings.transfer.stories.modes[0]
    decisive = [
        *("assistant", "characters", "stories.seed"),
        *("fit.components", "fit.shrinkage", "fit.folds", "fit.max_components", "verdict"),
    ]
    axis = [RUBRIC, DRAWS] if judgements.ratings else ["transfer.axis.table"]
    return Cell(
        "freeze_axis",
        "personarig.transfer.axis.freeze:freeze_axis",
        reads=[*axis, *FLOORS, *(f"transfer.{name}" for name in decisive)],
        overrides=judge_settings(settings, JUDGE) if judgements.ratings else {},
        values={"mode": mode, "fold_seed": study.fit.fold_seeds[0]},
        inputs=grouped("stories", _characters(settings, stories, mode))
        | _sources(settings, stories)
        | {"capture": capture, **judgements.inputs},
        uses={"capture": ["activations.json"]},
        show="transfer",
    )
