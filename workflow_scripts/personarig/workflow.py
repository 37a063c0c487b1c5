"""What the Snakefile starts from: settings, the studies' cells and the checks before a run."""

import json
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from personarig import preflight
from personarig.hub import UNRESOLVED, Repository, Revisions
from personarig.leakage import graph as leakage
from personarig.personas import graph as personas
from personarig.report import graph as report
from personarig.settings import Settings, load_settings
from personarig.store.flow import Flow, plain_errors
from personarig.store.graph import Cell
from personarig.store.plan import Node
from personarig.store.recipes import Recipes
from personarig.store.storage import STORE_FOLDER
from personarig.transfer import graph as transfer

STUDIES = {"personas": personas.cells, "leakage": leakage.cells, "transfer": transfer.cells}


def target_cells(settings: Settings) -> dict[str, list[Cell]]:
    studies = {name: cells(settings) if name in settings.studies else [] for name, cells in STUDIES.items()}
    everything = [cell for cells in studies.values() for cell in cells]
    return {
        **studies,
        "dataset": [cell for cell in studies["personas"] if cell.stage == "build_personas"],
        "all": [*everything, report.cell(studies)],
    }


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


class Experiment(Flow):
    def __init__(self, workflow: Any, settings: Settings) -> None:
        self.as_json = SettingsAsJson(settings)
        recipes = Recipes(settings, self.as_json)
        super().__init__(workflow, settings.results, settings.name, target_cells(settings), recipes)

    def prepare(self, missing: Callable[[], list[Node]]) -> None:
        nodes = missing()
        preflight.check_back_ends(nodes)
        if repositories := self.as_json.unresolved_in(nodes):
            for repository in repositories:
                self.as_json.revisions.resolve(repository)
            nodes = missing()
        preflight.check_models(nodes)

    def remarks(self, stale: list[Node]) -> list[str]:
        repositories = self.as_json.unresolved_in(stale)
        return [
            f"The revision of {one} is {UNRESOLVED}; the first real run records it." for one in repositories
        ]

    def finish(self, succeeded: bool) -> None:
        super().finish(succeeded)
        for name in (name for name in self.view.files if name.endswith("verdict.json")):
            verdict = json.loads((self.view.folder / name).read_bytes())
            summary = textwrap.fill(verdict["summary"], 100, initial_indent="  ", subsequent_indent="  ")
            print(f"\n{name.removesuffix('/verdict.json')}: {verdict['label']}\n{summary}")
        state = "Results are" if succeeded else "The run failed; the cause is above. What did finish is"
        print(f"\n{state} in {self.view.folder}\n", flush=True)


def start(workflow: Any, config: Mapping[str, Any]) -> Experiment:
    with plain_errors():
        return Experiment(workflow, load_settings(config))
