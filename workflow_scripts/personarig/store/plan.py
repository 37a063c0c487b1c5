"""Keys, and which cells are stale and why. Decided from content alone; nothing is written."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from personarig.store.files import digest
from personarig.store.graph import Cell, upstream_first
from personarig.store.recipes import Recipes, differences
from personarig.store.storage import OnCodeChange, Outputs, Recipe, Record, Store, read_record, used_files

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
    after: list["Node"]
    on_code_change: OnCodeChange = "redo"
    last_used: str | None = None  # the memo that a pinned cell had in this experiment
    record: Record | None = None  # the result, if the store holds it
    causes: list[str] = field(default_factory=list)  # why its rule must run

    @property
    def address(self) -> str:
        return f"{self.cell.stage}/{self.key}"

    @property
    def awaits_batch(self) -> bool:
        return self.cell.batch is not None and self.record is None

    @property
    def is_pinned(self) -> bool:
        return self.record is not None and self.record["recipe"]["code"] != self.recipe["code"]

    @property
    def needs(self) -> list["Node"]:
        return [*self.inputs.values(), *self.after]

    @property
    def input_files(self) -> dict[str, Outputs] | None:
        """None until every upstream cell has its result."""
        files = {
            name: used_files(self.recipe, name, one.record["outputs"])
            for name, one in self.inputs.items()
            if one.record
        }
        return files if len(files) == len(self.inputs) else None


def cell_key(recipe: Recipe, input_keys: Mapping[str, str], pinned_by: str | None = None) -> str:
    # A pinned cell has a manifest of its own, as another experiment may hold a result of other code.
    return digest([recipe, input_keys] if pinned_by is None else [recipe, input_keys, pinned_by])[:KEY_LENGTH]


def upstream(nodes: Iterable[Node]) -> list[Node]:
    """These and all whose results reach them."""
    return upstream_first(nodes, lambda node: node.inputs.values())


class Plan:
    def __init__(
        self,
        cells: Iterable[Cell],
        recipes: Recipes,
        store: Store,
        before: Mapping[str, str],
        on_code_change: Mapping[str, OnCodeChange],
        name: str = "",
        memos: Mapping[str, str] = {},
    ) -> None:
        """`before` and `memos` give each label's address and memo when it was last current under that `name`.

        `on_code_change` is the user's word, by stage. Without it a stage asks if it makes or feeds a
        purchase, as sampled text does not come back the same and would be paid for again."""
        self._pinned = {stage for stage, rule in on_code_change.items() if rule == "keep"}
        self.store, self._recipes, self._before = store, recipes, before
        self._name, self._memos = name, memos
        self.nodes: dict[str, Node] = {}  # by key, upstream first
        self.node_of: dict[Cell, Node] = {}
        for cell in cells:
            self._add(cell)
        paying = set(upstream(node for node in self.nodes.values() if node.cell.purchase))
        for node in self.nodes.values():
            node.on_code_change = on_code_change.get(node.cell.stage, "ask" if node in paying else "redo")
        self.audit()

    def _add(self, cell: Cell) -> Node:
        if cell not in self.node_of:
            inputs = {name: self._add(one) for name, one in cell.inputs.items()}
            after = [self._add(earlier) for earlier in cell.after]
            recipe, files = self._recipes.of(cell)
            keys = {name: one.key for name, one in inputs.items()}
            is_pinned = cell.stage in self._pinned
            key = cell_key(recipe, keys, self._name if is_pinned else None)
            self.node_of[cell] = node = self.nodes.setdefault(
                key, Node(key, cell, recipe, files, inputs, after)
            )
            if is_pinned:
                node.last_used = node.last_used or self._memos.get(cell.label)
        return self.node_of[cell]

    def audit(self, *, ending: bool = False) -> None:
        """When a run is `ending`, what it read from a ledger stands, whatever other runs have added since."""
        for node in self.nodes.values():
            manifest = read_record(self.store.manifest(node.address))
            node.record = self._stored_result(node, manifest, ending)
            if node.record is None:
                node.causes = self._explain(node, manifest)
            elif manifest is None or any(
                manifest[part] != node.record[part] for part in ("inputs", "outputs")
            ):
                node.causes = ["already computed, so only its manifest is written"]
            else:
                node.causes = []

    def _stored_result(self, node: Node, manifest: Record | None, ending: bool) -> Record | None:
        if (inputs := node.input_files) is None:
            return None
        recipe = self.store.as_of_now(node.recipe)
        if ending and manifest and node.cell.ledger:
            recipe["ledger_state"] = manifest["recipe"].get("ledger_state")
        if record := self.store.find(recipe, inputs, node.on_code_change, node.last_used):
            return record
        if not manifest or (manifest["recipe"], manifest["inputs"]) != (recipe, inputs):
            return None
        return manifest if self.store.holds(manifest["outputs"]) and not self.awaits_consent(node) else None

    def awaits_consent(self, node: Node) -> bool:
        """Whether the store holds this result by other code, and the user must say what to do."""
        if node.on_code_change != "ask" or (inputs := node.input_files) is None:
            return False
        return self.store.would_replace_paid(node.recipe, inputs)

    def _explain(self, node: Node, manifest: Record | None) -> list[str]:
        address = self._before.get(node.cell.label)
        old = manifest or (read_record(self.store.manifest(address)) if address else None)
        if old is None:
            return ["never built" if address is None else "its manifest is gone"]
        if changed := differences(old["recipe"], node.recipe):
            return changed
        if manifest and not self.store.holds(manifest["outputs"]):
            return ["a stored file is missing or damaged"]
        waiting = {one.cell.stage for one in node.inputs.values() if one.record is None}
        otherwise = (
            f"the ledger of {node.cell.ledger} has grown" if node.cell.ledger else "its inputs changed"
        )
        return [f"after {stage}" for stage in sorted(waiting)] or [otherwise]

    def closure(self, cells: Iterable[Cell]) -> list[Node]:
        """The cells' nodes and all that they need, upstream first."""
        wanted = set(upstream_first((self.node_of[cell] for cell in cells), lambda node: node.needs))
        return [node for node in self.nodes.values() if node in wanted]


def stale_stages(nodes: Iterable[Node]) -> dict[str, list[Node]]:
    """All the nodes of each stage that has a stale one."""
    stages: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        stages[node.cell.stage].append(node)
    return {stage: members for stage, members in stages.items() if any(node.causes for node in members)}


def stale_count(nodes: Sequence[Node]) -> str:
    return f"{sum(bool(node.causes) for node in nodes)} of {len(nodes)}"


def main_causes(nodes: Iterable[Node]) -> str:
    causes = list(dict.fromkeys(cause for node in nodes for cause in node.causes))
    causes.sort(key=lambda cause: cause.startswith("after "))
    more = f"; and {len(causes) - MAX_CAUSES} more" if len(causes) > MAX_CAUSES else ""
    return "; ".join(causes[:MAX_CAUSES]) + more


def summarise(nodes: Iterable[Node]) -> list[str]:
    """One line for each stage that has a stale cell."""
    stages = stale_stages(nodes).items()
    return [f"{stage:<20}{stale_count(members):>10}  {main_causes(members)}" for stage, members in stages]
