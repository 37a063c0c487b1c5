"""Keys, and which cells are stale and why. Decided from content alone; nothing is written."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from personarig.store.files import digest
from personarig.store.graph import Cell
from personarig.store.recipes import Recipes, differences
from personarig.store.storage import Recipe, Record, Store, memo_name, read_record, used_files

KEY_LENGTH = 20
MAX_CAUSES = 4


@dataclass(eq=False)
class Node:
    """All the cells that have one key."""

    key: str
    cell: Cell
    recipe: Recipe
    files: dict[str, str]
    inputs: dict[str, "Node"]
    record: Record | None = None  # the result, if the store holds it
    causes: list[str] = field(default_factory=list)  # why its rule must run

    @property
    def address(self) -> str:
        return f"{self.cell.stage}/{self.key}"

    @property
    def awaits_batch(self) -> bool:
        return self.cell.gpu and self.record is None


class Plan:
    def __init__(
        self, cells: Iterable[Cell], recipes: Recipes, store: Store, before: Mapping[str, str]
    ) -> None:
        """`before` gives the address that each label had when it was last current."""
        self.store, self._recipes, self._before = store, recipes, before
        self.nodes: dict[str, Node] = {}  # by key, upstream first
        self.node_of: dict[Cell, Node] = {}
        for cell in cells:
            self._add(cell)
        self.audit()

    def _add(self, cell: Cell) -> Node:
        if cell not in self.node_of:
            inputs = {name: self._add(upstream) for name, upstream in cell.inputs.items()}
            recipe, files = self._recipes.of(cell)
            key = digest([recipe, {name: node.key for name, node in inputs.items()}])[:KEY_LENGTH]
            self.node_of[cell] = self.nodes.setdefault(key, Node(key, cell, recipe, files, inputs))
        return self.node_of[cell]

    def audit(self) -> None:
        for node in self.nodes.values():
            manifest = read_record(self.store.manifest(node.address))
            node.record = self._stored_result(node, manifest)
            if node.record is None:
                node.causes = self._explain(node, manifest)
            elif manifest is None or any(
                manifest[part] != node.record[part] for part in ("inputs", "outputs")
            ):
                node.causes = ["already computed, so only its manifest is written"]
            else:
                node.causes = []

    def _stored_result(self, node: Node, manifest: Record | None) -> Record | None:
        inputs = {
            name: used_files(node.recipe, name, upstream.record["outputs"])
            for name, upstream in node.inputs.items()
            if upstream.record
        }
        if len(inputs) < len(node.inputs):
            return None
        if record := self.store.recall(memo_name(node.recipe, inputs)):
            return record
        intact = manifest and manifest["inputs"] == inputs and self.store.holds(manifest["outputs"])
        return manifest if intact else None

    def _explain(self, node: Node, manifest: Record | None) -> list[str]:
        address = self._before.get(node.cell.label)
        old = manifest or (read_record(self.store.manifest(address)) if address else None)
        if old is None:
            return ["never built" if address is None else "its manifest is gone"]
        if changed := differences(old["recipe"], node.recipe):
            return changed
        if manifest and not self.store.holds(manifest["outputs"]):
            return ["a stored file is missing or damaged"]
        waiting = {upstream.cell.stage for upstream in node.inputs.values() if upstream.record is None}
        return [f"after {stage}" for stage in sorted(waiting)] or ["its inputs changed"]

    def closure(self, cells: Iterable[Cell]) -> list[Node]:
        """The cells' nodes and all that they need, upstream first."""
        wanted = {self.node_of[cell] for cell in cells}
        for node in reversed(self.nodes.values()):
            if node in wanted:
                wanted.update(node.inputs.values())
        return [node for node in self.nodes.values() if node in wanted]


def summarise(nodes: Iterable[Node]) -> list[str]:
    """One line for each stage that has a stale cell."""
    stages: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        stages[node.cell.stage].append(node)
    lines = []
    for stage, members in stages.items():
        if stale := [node for node in members if node.causes]:
            causes = list(dict.fromkeys(cause for node in stale for cause in node.causes))
            causes.sort(key=lambda cause: cause.startswith("after "))
            more = f"; and {len(causes) - MAX_CAUSES} more" if len(causes) > MAX_CAUSES else ""
            count = f"{len(stale)} of {len(members)}"
            lines.append(f"{stage:<20}{count:>10}  {'; '.join(causes[:MAX_CAUSES])}{more}")
    return lines
