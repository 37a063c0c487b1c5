"""The commands that rules run. Each reads what the plan pinned, and never plans again."""

import argparse
import sys
from pathlib import Path

from personarig.errors import UserError
from personarig.machines.launch import launch
from personarig.store.batch import PinnedBatch, buy, describe_failure, pinned, serve
from personarig.store.crossing import link_all, packages, write_tasks
from personarig.store.files import read_json, write_json
from personarig.store.graph import Purchase
from personarig.store.storage import Store, read_record
from personarig.store.tasks import Order, Task, compute, finished


def make(store: Store, job: Path) -> None:
    """Write one cell's manifest. Compute the cell first, unless that was its batch's job."""
    order = Order(**pinned(job))
    task = order.task(store)
    record = finished(store, task) if order.needs_batch(store) else compute(store, task)
    if record is None:
        failure = read_json(job.with_name(f"{task.memo}.failure"))
        raise UserError(
            f"{order.label} failed: {failure or 'its stored result is damaged or gone. Run again.'}"
        )
    for path in (order.own_manifest(order.address), store.manifest(order.address)):
        write_json(path, record)


def _serve(store: Store, tasks: list[Task], job: Path) -> None:
    """A cell that fails is reported by its own rule, so that the rest go on."""
    for memo, cause in serve(store, tasks).items():
        write_json(job.with_name(f"{memo}.failure"), cause)


def serve_listed(store: Store, job: Path) -> None:
    """Compute a list of tasks, in this environment."""
    _serve(store, [Task(**task) for task in pinned(job)], job)


def batch(store: Store, job: Path) -> None:
    """Compute the missing cells of a batch: buy what they need, or start their model's environment."""
    plan = PinnedBatch(**pinned(job))
    if not (tasks := plan.missing(store)):
        return
    if plan.purchase is None:
        listed, code = job.with_suffix(".tasks"), job.with_suffix(".code")
        write_tasks(listed, tasks)
        link_all(packages(tasks), code)
        launch(
            Path(plan.environment), code, ["-m", "personarig.store", str(store.root), "serve", str(listed)]
        )
    for record in filter(None, (read_record(store.manifest(address)) for address in plan.rests_on)):
        store.mark_paid(record)
    buy(store, tasks, Purchase(**plan.purchase), run=job.parent.name)
    _serve(store, tasks, job)
    for record in filter(None, (store.recall(task.memo) for task in tasks)):
        store.mark_paid(record)


def main() -> None:
    commands = {"make": make, "batch": batch, "serve": serve_listed}
    parser = argparse.ArgumentParser(prog="python -m personarig.store", description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("command", choices=commands)
    parser.add_argument("job", type=Path)
    arguments = parser.parse_args()
    try:
        commands[arguments.command](Store(arguments.store), arguments.job)
    except Exception as error:
        sys.exit(describe_failure(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
