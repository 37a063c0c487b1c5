"""How a cell's inputs were made, for a cell that reports on a run. None of it is in a key."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from personarig.store.graph import Cell, upstream_first
from personarig.store.plan import Node
from personarig.store.storage import Record, Store, memo_name


class Summary(Cell):
    """A cell that gets `job.lineage`. It is computed whenever its rule runs, as no memo covers that.

    List under `after` whatever its upstream cells wait for, so that all of them have ended."""


@dataclass(frozen=True, eq=False)
class Step:
    address: str
    record: Record
    needs: list["Step"]

    @property
    def stage(self) -> str:
        return self.record["recipe"]["stage"]


def ancestry(steps: Iterable[Step]) -> list[Step]:
    """These and all that they need, each once, upstream first."""
    return upstream_first(steps, lambda step: step.needs)


def pin_lineage(node: Node) -> dict[str, Any]:
    """By address, what each cell above a summary needs, and its memo if it has a result already.

    A finished cell's manifest may be missing, or be written again while the summary is computed."""
    if not isinstance(node.cell, Summary):
        return {}
    return {
        one.address: {
            "memo": one.record and memo_name(one.record["recipe"], one.record["inputs"]),
            "needs": [needed.address for needed in one.needs],
        }
        for one in upstream_first(node.needs, lambda one: one.needs)
    }


def read_lineage(
    store: Store, pinned: dict[str, Any], upstream: dict[str, str], manifest: Callable[[str], Record]
) -> dict[str, Step]:
    """The step behind each input, given their addresses."""
    steps: dict[str, Step] = {}

    def step(address: str) -> Step:
        if address not in steps:
            memo = pinned[address]["memo"]
            record = (memo and store.recall(memo)) or manifest(address)
            steps[address] = Step(address, record, [step(one) for one in pinned[address]["needs"]])
        return steps[address]

    return {name: step(address) for name, address in upstream.items()} if pinned else {}
