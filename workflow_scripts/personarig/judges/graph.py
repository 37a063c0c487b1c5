"""How a cell that needs a judge is declared, whichever judge that is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING

from personarig import work
from personarig.store.graph import Cell, Purchase

if TYPE_CHECKING:
    from personarig.settings import Settings

SUPPLIER = "personarig.judges.purchase:buy"


def judge_settings(settings: Settings, section: str) -> dict[str, object]:
    """Those of `section` that its back end reads, by dotted name."""
    judge = attrgetter(section)(settings)
    values = {
        "anthropic": dict(judge),
        "local": {"backend": judge.backend, "model": judge.model or settings.model},
        "none": {"backend": judge.backend},
    }[judge.backend]
    return {f"{section}.{name}": value for name, value in values.items()}


def judged(cell: Cell, settings: Settings, section: str, dollars: Callable[[], float], items: float) -> Cell:
    """The cell under that judge. Its module must have a function `requests`."""
    cell = replace(cell, overrides=judge_settings(settings, section))
    backend = attrgetter(section)(settings).backend
    if backend == "anthropic":
        requests = f"{cell.function.partition(':')[0]}:requests"
        return replace(cell, purchase=Purchase(requests, SUPPLIER, settings.claude.model_dump(), dollars()))
    if backend == "local":
        return replace(cell, reads=[*cell.reads, "engine.dtype"], gpu=True, work=work.judging(items))
    return cell
