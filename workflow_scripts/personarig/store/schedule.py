"""The jobs of one run: which batch computes each missing cell, and the file that each job reads."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from personarig.store.batch import PinnedBatch
from personarig.store.files import write_json
from personarig.store.plan import Node, Plan, upstream
from personarig.store.shards import Needs, spread
from personarig.store.summary import pin_lineage
from personarig.store.tasks import Order


class Schedule:
    def __init__(self, requested: Iterable[Node], gpus: int, needs: Callable[[Node], Needs]) -> None:
        awaiting = [node for node in requested if node.awaits_batch]
        self._needs = {node: needs(node) for node in awaiting if node.cell.gpu}
        self.job_of = spread(awaiting, gpus, lambda node: self._needs[node].seconds)
        self.batches: defaultdict[str, list[Node]] = defaultdict(list)  # by job
        for node, job in self.job_of.items():
            self.batches[job].append(node)

    def needs(self, job: str) -> list[Needs]:
        """Of each cell of a job that runs a model."""
        return [self._needs[node] for node in self.batches[job]]

    def write_jobs(self, plan: Plan, run: Path) -> None:
        """A file for every cell and every batch, in the run's folder."""
        for node in plan.nodes.values():
            write_json(run / f"{node.key}.json", _order(node, run))
        for job in self.batches:
            write_json(run / f"{job}.json", vars(self._pinned_batch(job, run)))

    def _pinned_batch(self, job: str, run: Path) -> PinnedBatch:
        nodes = self.batches[job]
        orders = [_order(node, run) for node in nodes]
        if purchase := nodes[0].cell.purchase:
            feeding = upstream(one for node in nodes for one in node.inputs.values())
            return PinnedBatch(orders, purchase=vars(purchase), rests_on=[node.address for node in feeding])
        needs = self.needs(job)
        repositories = sorted({one.repository for one in needs if one.repository})
        return PinnedBatch(orders, str(needs[0].environment), repositories)


def _order(node: Node, run: Path) -> dict[str, Any]:
    order = Order(
        label=node.cell.label,
        address=node.address,
        recipe=node.recipe,
        files=node.files,
        upstream={name: needed.address for name, needed in node.inputs.items()},
        batched=node.cell.batch is not None,
        on_code_change=node.on_code_change,
        todo=node.cell.todo,
        run=str(run),
        work=vars(node.cell.work),
        last_used=node.last_used,
        lineage=pin_lineage(node),
    )
    return vars(order)
