"""The transfer study's stages: what each cell reads, and which cells feed it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig import work
from personarig.store.graph import Cell, grouped
from personarig.transfer.axis import graph as axis_graph
from personarig.transfer.axis.history import LEDGER
from personarig.transfer.stories.graph import cell_name, folder, kept_stories

if TYPE_CHECKING:
    from personarig.settings import Settings

VERDICT_BLOCK = ["activations.json", "activations.safetensors"]
INTRUSION = "transfer.recounts.intrusion"


def cells(settings: Settings) -> list[Cell]:
    study, stories = settings.transfer, kept_stories(settings)
    mode, source, names = study.stories.modes[0], study.assistant.name, [one.name for one in study.characters]
    judging = axis_graph.judging(settings, stories)
    every_cell = {
        f"{its_mode}/{name}": cell for its_mode in stories for name, cell in stories[its_mode].items()
    }
    vectors = {label: _activations(settings, label, cell) for label, cell in every_cell.items()}
    freeze = axis_graph.freeze(settings, stories, judging, vectors[f"{mode}/{source}"])

    def pair(name: str, mode: str) -> dict[str, Cell]:
        return {"freeze": freeze, "source": vectors[f"{mode}/{source}"], "target": vectors[f"{mode}/{name}"]}

    fits = {name: _fit(name, mode, pair(name, mode)) for name in names}
    inserted = {
        name: _fit(name, "inserted", pair(name, "inserted") | {"stories": cell})
        for name, cell in stories.get("inserted", {}).items()
        if name != source
    }
    refits = {
        name: Cell(
            "refit_maps",
            "personarig.transfer.maps.refit:refit_maps",
            name,
            reads=["transfer.recounts"],
            values={"name": name},
            inputs=pair(name, mode)
            | grouped("stories", {"source": stories[mode][source], "target": stories[mode][name]})
            | grouped("fit", fits),
            uses={"fit": ["fit.json"]},
        )
        for name in names
    }
    rejections = Cell(
        "tally_stories",
        "personarig.transfer.stories.tally:tally_stories",
        inputs=grouped("stories", every_cell),
        show="transfer",
    )
    items = Cell(
        "tally_items",
        "personarig.transfer.axis.items:tally_items",
        reads=[INTRUSION],
        values={"mode": mode, "names": sorted(names)},
        inputs=grouped("stories", every_cell) | judging.inputs,
    )
    all_fits = grouped("fit", fits) | grouped("refit", refits) | grouped("inserted", inserted)
    ladders = Cell(
        "ladders",
        "personarig.transfer.maps.gather:ladders",
        values={"anchors": [one.name for one in study.characters if one.anchor]},
        inputs={"freeze": freeze, "items": items, **all_fits},
    )
    return [*every_cell.values(), *vectors.values(), *_ends(freeze, ladders, rejections, items)]


def _activations(settings: Settings, label: str, stories: Cell) -> Cell:
    mode, name = label.split("/")
    others, study = "transfer.capture.other_blocks", settings.transfer
    listed = [] if mode == "inserted" else study.capture.other_blocks
    vectors = 3 + 2 * (
        3 if listed is None else len(listed)
    )  # of a story: at the verdict's block, and the others
    return Cell(
        "capture_activations",
        "personarig.transfer.maps.capture:capture_activations",
        cell_name(name, mode),
        reads=["model", "engine.dtype", "transfer.capture.block", others],
        overrides={others: []} if mode == "inserted" else {},
        inputs={"stories": stories},
        gpu=True,
        work=work.reading(
            study.conversations.count, getattr(study.stories, mode).max_tokens, work.STORY_TOKENS, vectors
        ),
        show=folder(name, mode),
    )


def _fit(name: str, mode: str, inputs: dict[str, Cell]) -> Cell:
    ladder = [f"transfer.fit.{setting}" for setting in ("fold_seeds", "null_draws", "retrieval")]
    return Cell(
        "fit_maps",
        "personarig.transfer.maps.fit:fit_maps",
        cell_name(name, mode),
        reads=axis_graph.FLOORS if mode == "inserted" else ladder,
        values={"name": name, "inserted": mode == "inserted"},
        inputs=inputs,
        uses={"source": VERDICT_BLOCK, "target": VERDICT_BLOCK},
        show=folder(name, mode),
    )


def _ends(freeze: Cell, ladders: Cell, rejections: Cell, items: Cell) -> list[Cell]:
    history = Cell(
        "freeze_history",
        "personarig.transfer.axis.history:freeze_history",
        inputs={"freeze": freeze, "ladders": ladders},
        uses={"ladders": []},  # the fits must have entered the ledger
        ledger=LEDGER,
    )
    tables = {"ladders": ladders, "rejections": rejections, "items": items}
    verdicts = Cell(
        "transfer_verdicts",
        "personarig.transfer.verdicts:verdicts",
        reads=["transfer.recounts.source_fraction"],
        inputs={"freeze": freeze, "history": history, **grouped("tables", tables)},
        show="transfer",
    )
    figures = Cell(
        "transfer_figures",
        "personarig.transfer.draw:figures",
        inputs={"verdicts": verdicts},
        show="transfer/figures",
    )
    return [verdicts, figures]
