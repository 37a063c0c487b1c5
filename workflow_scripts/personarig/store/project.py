"""A set of targets with the store and the view that they are built into."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from personarig.store.graph import Cell
from personarig.store.plan import Plan
from personarig.store.recipes import Recipes
from personarig.store.storage import STORE_FOLDER, OnCodeChange, Store
from personarig.store.view import View


class Project:
    def __init__(
        self,
        results: Path,
        name: str,
        targets: Mapping[str, Sequence[Cell]],
        recipes: Recipes,
        on_code_change: Mapping[str, OnCodeChange],
    ) -> None:
        self.name, self.targets, self.recipes, self.on_code_change = name, targets, recipes, on_code_change
        self.store = Store(results / STORE_FOLDER)
        self.view = View(results / name, self.store)

    def plan(self) -> Plan:
        """Audits the store afresh, and writes nothing."""
        self.store.wait_for_cleaning()
        cells = [cell for target in self.targets.values() for cell in target]
        view = self.view
        return Plan(cells, self.recipes, self.store, view.cells, self.on_code_change, self.name, view.memos)
