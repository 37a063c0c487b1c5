"""The commands that rules run. Each reads what the plan pinned, and never plans again."""

import argparse
import sys
from pathlib import Path
from typing import Any

from personarig.errors import UserError
from personarig.store.batch import JOB_FILE, buy, describe_failure, export, missing_tasks, serve
from personarig.store.files import read_json, write_json
from personarig.store.graph import Purchase
from personarig.store.storage import Store, read_record
from personarig.store.tasks import Order, Task, compute, finished


def _pinned(job: Path) -> Any:
    if (content := read_json(job)) is None:
        raise UserError(f"There is no job file {job}. A run writes it as it starts, unless given --no-hooks.")
    return content


def make(store: Store, job: Path) -> None:
    """Write one cell's manifest. Compute the cell first, unless that was its batch's job."""
    order = Order(**_pinned(job))
    task = order.task(store)
    record = finished(store, task) if order.batched else compute(store, task)
    if record is None:
        failure = read_json(job.with_name(f"{task.memo}.failure"))
        raise UserError(
            f"{order.label} failed: {failure or 'its stored result is damaged or gone. Run again.'}"
        )
    write_json(store.manifest(order.address), record)


def _missing(store: Store, job: Path) -> list[Task]:
    return missing_tasks(store, [Order(**order) for order in _pinned(job)["orders"]])


def batch(store: Store, job: Path) -> None:
    """Compute a stage's missing cells. One that fails is reported by its own rule, so the rest go on."""
    tasks, pinned = _missing(store, job), _pinned(job)
    if paying := bool(tasks) and "purchase" in pinned:
        for record in filter(None, (read_record(store.manifest(address)) for address in pinned["rests_on"])):
            store.mark_paid(record)
        buy(store, tasks, Purchase(**pinned["purchase"]), run=job.parent.name)
    for memo, cause in serve(store, tasks).items():
        write_json(job.with_name(f"{memo}.failure"), cause)
    for record in filter(None, (store.recall(task.memo) for task in tasks if paying)):
        store.mark_paid(record)


def export_batch(store: Store, job: Path, folder: Path) -> None:
    """Copy what a batch needs to a folder that can go to another machine."""
    export(store, _missing(store, job), folder)


def serve_exported(store: Store) -> None:
    """Compute an exported batch into its own folder."""
    tasks = [Task(**task) for task in _pinned(store.root / JOB_FILE)]
    for task in tasks:
        task.files.update({name: str(store.root / path) for name, path in task.files.items()})
    if failures := serve(store, tasks):
        raise UserError(f"{len(failures)} of {len(tasks)} cells failed.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m personarig.store", description=__doc__)
    parser.add_argument("store", type=lambda root: Store(Path(root)))
    commands = parser.add_subparsers(required=True)
    for name, function, paths in [
        ("make", make, ["job"]),
        ("batch", batch, ["job"]),
        ("export", export_batch, ["job", "folder"]),
        ("serve", serve_exported, []),
    ]:
        command = commands.add_parser(name, help=function.__doc__)
        command.set_defaults(function=function)
        for path in paths:
            command.add_argument(path, type=Path)
    arguments = vars(parser.parse_args())
    try:
        arguments.pop("function")(**arguments)
    except Exception as error:
        sys.exit(describe_failure(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
