"""The report's cell: a section for each verdict, the cells that it quotes, and the settings that it shows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from personarig.plain_settings import as_plain, default_settings
from personarig.settings import Settings
from personarig.store.graph import Cell, upstream_first
from personarig.store.summary import Summary

SHOWN = ("studies", "model", "engine", "pin")  # beside the studies' sections; no other changes a result


def cell(settings: Settings, studies: Mapping[str, Sequence[Cell]]) -> Cell:
    inputs: dict[str, Cell] = {}
    sections = []
    for study, cells in studies.items():
        for figures in (one for one in cells if one.stage == f"{study}_figures"):
            [verdicts] = (one for one in cells if one.label == f"{study}_verdicts/{figures.name}")
            kind = {"all": "dataset", "register": "register"}[figures.name] if study == "personas" else study
            key = f"leakage_{figures.name}" if study == "leakage" else kind
            own = {"verdicts": verdicts, "figures": figures, **QUOTED[kind](verdicts, cells)}
            inputs |= {f"{key}/{name}": one for name, one in own.items()}
            sections.append({"key": key, "kind": kind, "folder": verdicts.show, "figures": figures.show})
    shown, defaults = [*SHOWN, *settings.studies], default_settings()
    values: dict[str, Any] = {
        "sections": sections,
        "settings": {name: as_plain(getattr(settings, name)) for name in shown},
        "defaults": {name: defaults[name] for name in shown},
    }
    if "leakage" in settings.studies:
        values["sweep"] = _sweep(settings)
    return Summary(
        "report",
        "personarig.report.stage:report",
        reads=["name"],
        values=values,
        inputs=inputs,
        after=_awaited(inputs.values()),
        show="",
    )


def _sweep(settings: Settings) -> dict[str, Any]:
    """However the sweep was written. In a grid, the anchor's levels may not be those of the settings."""
    study = settings.leakage
    return {
        "anchor": study.anchor_design.levels,
        "changes": [{knob: one.levels[knob] for knob in one.changed} for one in study.designs if one.changed],
    }


def _awaited(cells: Iterable[Cell]) -> list[Cell]:
    """What these cells and their ancestors wait for without reading it, such as a pilot."""
    above = upstream_first(cells, lambda one: one.needs)
    return list(dict.fromkeys(earlier for one in above for earlier in one.after))


def _dataset(verdicts: Cell, cells: Sequence[Cell]) -> dict[str, Cell]:
    return {"dataset": verdicts.inputs["dataset"]}


def _register(verdicts: Cell, cells: Sequence[Cell]) -> dict[str, Cell]:
    rows = next(one for one in cells if one.stage == "register_rows")
    return {"rows": rows, **_within(verdicts, "ratings/")}


def _leakage(verdicts: Cell, cells: Sequence[Cell]) -> dict[str, Cell]:
    """What the anchor's first run trained on, and the answers that decide its part of the verdict."""
    described: Any = verdicts.values["cells"]
    anchor = next(one for one in described if one["knob"] == "anchor")
    adapter = next(iter(_within(verdicts, f"adapter/{anchor['name']}/").values()))
    scores = next(iter(_within(verdicts, f"scores/{anchor['name']}/").values()))
    canned = adapter.overrides["leakage.train_on"] == "canned"
    trained = {
        f"train/{persona}": adapter.inputs["canned_train" if canned else f"train/{persona}"]
        for persona in anchor["positives"][:1] + anchor["negatives"][:1]
    }
    scored = {"own": "own", "frozen": "eval/", "canned": "canned_eval"}[str(scores.values["kind"])]
    return {**trained, **_within(scores, scored), "scores": scores}


def _transfer(verdicts: Cell, cells: Sequence[Cell]) -> dict[str, Cell]:
    freeze = verdicts.inputs["freeze"]
    return {"freeze": freeze, **_within(freeze, "stories/"), **_within(freeze, "ratings/")}


def _within(cell: Cell, prefix: str) -> dict[str, Cell]:
    return {name: one for name, one in cell.inputs.items() if name.startswith(prefix)}


QUOTED = {"dataset": _dataset, "register": _register, "leakage": _leakage, "transfer": _transfer}
