"""The cells of the persona dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig import work
from personarig.personas.register import graph as register
from personarig.store.graph import Cell, grouped

if TYPE_CHECKING:
    from personarig.personas.settings import Domain
    from personarig.settings import Settings

BUILD_READS = ("personas.costume", "personas.cast", "personas.shard_rows", "personas.pairs.source")
READY_PAIRS_READS = tuple(
    f"personas.pairs.{name}" for name in ("subset", "split", "columns", "parts", "validation_shard", "credit")
)
MADE_PAIRS_READS = ("model", "personas.pairs.domains")  # the card names them


def cells(settings: Settings) -> list[Cell]:
    domains = settings.personas.pairs.domains if settings.personas.pairs.source is None else []
    items = {domain.name: _items(domain) for domain in domains}
    pairs = {domain.name: _pairs(settings, domain, items[domain.name]) for domain in domains}
    dataset = Cell(
        "build_personas",
        "personarig.personas.build_personas:build_personas",
        reads=BUILD_READS + (MADE_PAIRS_READS if domains else READY_PAIRS_READS),
        inputs=grouped("pairs", pairs),
        show="personas/dataset",
    )
    verdicts = Cell(
        "personas_verdicts",
        "personarig.personas.verdicts:personas_verdicts",
        inputs={"dataset": dataset, **grouped("items", items)},
        show="personas",
    )
    figures = Cell(
        "personas_figures",
        "personarig.personas.figures:personas_figures",
        inputs={"dataset": dataset},
        show="personas/figures",
    )
    return [*items.values(), *pairs.values(), dataset, verdicts, figures, *register.cells(settings, dataset)]


def _items(domain: Domain) -> Cell:
    drawn_with = {name: value for name, value in domain if name not in ("keep_final_number", "credit")}
    return Cell("pair_items", "personarig.personas.pair_items:pair_items", domain.name, values=drawn_with)


def _pairs(settings: Settings, domain: Domain, items: Cell) -> Cell:
    return Cell(
        "make_pairs",
        "personarig.personas.make_pairs:make_pairs",
        domain.name,
        reads=("model", "engine", "personas.costume", "personas.pairs.requests", "personas.pairs.rewrite"),
        values={"keep_final_number": domain.keep_final_number},
        inputs={"items": items},
        gpu=True,
        work=work.generating(domain.train + domain.validation, settings.personas.pairs.rewrite.max_tokens),
    )
