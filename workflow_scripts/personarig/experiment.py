"""An experiment's settings turned into cells, recipes and a plan. Needs no running Snakemake."""

import json

from pydantic import BaseModel

from personarig.errors import UserError
from personarig.hub import UNRESOLVED, Repository, Revisions
from personarig.leakage import graph as leakage
from personarig.personas import graph as personas
from personarig.report import graph as report
from personarig.schema import nearest
from personarig.settings import Settings
from personarig.store.graph import Cell, upstream_first
from personarig.store.plan import Node
from personarig.store.project import Project
from personarig.store.recipes import Recipes
from personarig.store.storage import STORE_FOLDER, OnCodeChange
from personarig.transfer import graph as transfer

STUDIES = {"personas": personas.cells, "leakage": leakage.cells, "transfer": transfer.cells}


def target_cells(settings: Settings) -> dict[str, list[Cell]]:
    studies = {name: cells(settings) if name in settings.studies else [] for name, cells in STUDIES.items()}
    everything = [cell for cells in studies.values() for cell in cells]
    return {
        **studies,
        "dataset": [cell for cell in studies["personas"] if cell.stage == "build_personas"],
        "leakage_pilot": [cell for cell in studies["leakage"] if cell.stage == "pilot_verdict"],
        "all": [*everything, report.cell(settings, studies)],
    }


def _on_code_change(settings: Settings, cells: list[Cell]) -> dict[str, OnCodeChange]:
    stages = {cell.stage for cell in upstream_first(cells, lambda cell: cell.needs)}
    for key, names in {"pin": settings.pin, "redo": settings.redo}.items():
        for name in names:
            if name not in stages:
                raise UserError(f"{key}: this config has no stage '{name}'; {nearest(name, stages)}")
    if both := set(settings.pin) & set(settings.redo):
        raise UserError(f"The stage '{min(both)}' is under both `pin` and `redo`.")
    kept: dict[str, OnCodeChange] = dict.fromkeys(settings.pin, "keep")
    return kept | dict.fromkeys(settings.redo, "redo")


class SettingsAsJson:
    """Turns sections into mappings, and a Hub repository into its name and recorded commit."""

    def __init__(self, settings: Settings) -> None:
        self.revisions = Revisions(settings.results / STORE_FOLDER / "revisions.json")
        self.unresolved: dict[str, Repository] = {}

    def __call__(self, value: BaseModel | Repository) -> object:
        if isinstance(value, BaseModel):
            return dict(value)
        if (commit := self.revisions.commit(value)) == UNRESOLVED:
            self.unresolved[f"{value}, {UNRESOLVED}"] = value
            return f"{value}, {UNRESOLVED}"
        return f"{value.name}@{commit}"

    def unresolved_in(self, nodes: list[Node]) -> list[Repository]:
        recipes = json.dumps([[node.recipe["settings"], node.recipe["cell"]] for node in nodes])
        return [repository for text, repository in self.unresolved.items() if json.dumps(text) in recipes]

    def resolve(self, nodes: list[Node]) -> bool:
        """Records the commits that these cells lack. If there were any, their keys have changed."""
        repositories = self.unresolved_in(nodes)
        for repository in repositories:
            self.revisions.resolve(repository)
        return bool(repositories)


class Experiment(Project):
    def __init__(self, settings: Settings) -> None:
        self.settings, self.as_json = settings, SettingsAsJson(settings)
        targets = target_cells(settings)
        rules = _on_code_change(settings, targets["all"])
        super().__init__(settings.results, settings.name, targets, Recipes(settings, self.as_json), rules)
