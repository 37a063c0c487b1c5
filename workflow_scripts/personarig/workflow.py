"""What the Snakefile starts from: settings, the studies' cells and the checks before a run."""

import json
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from personarig import preflight, spending
from personarig.errors import UserError
from personarig.hub import UNRESOLVED, Repository, Revisions
from personarig.leakage import graph as leakage
from personarig.personas import graph as personas
from personarig.report import graph as report
from personarig.schema import nearest
from personarig.settings import Settings, load_settings
from personarig.store.flow import Flow, plain_errors
from personarig.store.graph import Cell
from personarig.store.plan import Node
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
        "all": [*everything, report.cell(studies)],
    }


def _on_code_change(settings: Settings, cells: list[Cell]) -> dict[str, OnCodeChange]:
    seen = set(cells)
    while more := {one for cell in seen for one in (*cell.inputs.values(), *cell.after)} - seen:
        seen |= more
    stages = {cell.stage for cell in seen}
    for key, names in {"pin": settings.pin, "redo": settings.redo}.items():
        for name in (name for name in names if name not in stages):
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


class Experiment(Flow):
    def __init__(self, workflow: Any, settings: Settings) -> None:
        self.as_json = SettingsAsJson(settings)
        recipes = Recipes(settings, self.as_json)
        self.settings, targets = settings, target_cells(settings)
        rules = _on_code_change(settings, targets["all"])
        super().__init__(workflow, settings.results, settings.name, targets, recipes, rules)

    def prepare(self, missing: Callable[[], list[Node]]) -> None:
        nodes = missing()
        to_buy = spending.still_to_buy(nodes, self.store)
        preflight.check_back_ends(nodes, buying=bool(to_buy))
        preflight.check_supplied_axis(nodes, self.settings)
        spending.check_claude(to_buy, self.settings.claude)
        if repositories := self.as_json.unresolved_in(nodes):
            for repository in repositories:
                self.as_json.revisions.resolve(repository)
            nodes = missing()
        preflight.check_models(nodes)

    def remarks(self, stale: list[Node]) -> list[str]:
        repositories = self.as_json.unresolved_in(stale)
        lines = [
            f"The revision of {one} is {UNRESOLVED}; the first real run records it." for one in repositories
        ]
        if dollars := spending.estimate(stale):
            lines.append(
                f"Claude will cost about ${dollars:,.2f}, less any answers that are saved already. "
                f"claude.spending_cap is {self.settings.claude.spending_cap:g}."
            )
        return lines

    def finish(self, succeeded: bool) -> None:
        super().finish(succeeded)
        for name in (name for name in self.view.files if name.endswith("verdict.json")):
            verdict = json.loads((self.view.folder / name).read_bytes())
            summary = textwrap.fill(verdict["summary"], 100, initial_indent="  ", subsequent_indent="  ")
            label = verdict["label"] + ", post_hoc" * verdict["post_hoc"]
            print(f"\n{name.removesuffix('/verdict.json')}: {label}\n{summary}")
        with plain_errors():
            for line in spending.settle_up(self.store, self.run.name):
                print(f"\n{line}")
        state = "Results are" if succeeded else "The run failed; the cause is above. What did finish is"
        print(f"\n{state} in {self.view.folder}\n", flush=True)


def start(workflow: Any, config: Mapping[str, Any]) -> Experiment:
    with plain_errors():
        return Experiment(workflow, load_settings(config))
