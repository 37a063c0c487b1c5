"""Many cells in one process, so that a model is loaded once. Each cell is stored as it ends."""

import dataclasses
import multiprocessing
import os
import pkgutil
import shutil
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from personarig.errors import UserError
from personarig.store.files import members, write_json
from personarig.store.graph import Purchase
from personarig.store.storage import Store
from personarig.store.tasks import Order, Task, check_inputs, compute, finished, open_job

MAX_FAILURES_IN_A_ROW = 2  # or a broken model would be loaded once per cell
JOB_FILE = "job.json"
# glibc would hand each large tensor back to the kernel and fault it in again: a tenth of the time on a CPU.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


def missing_tasks(store: Store, orders: list[Order]) -> list[Task]:
    tasks = {task.memo: task for task in (order.task(store) for order in orders)}
    return [task for task in tasks.values() if not finished(store, task)]


def requests_of(store: Store, task: Task, purchase: Purchase) -> list[Any]:
    with store.scratch(task.memo) as scratch:
        return pkgutil.resolve_name(purchase.requests)(*open_job(store, task, scratch))


def buy(store: Store, tasks: list[Task], purchase: Purchase, run: str) -> None:
    """Hand the supplier what all the tasks need, in one call."""
    if requests := [request for task in tasks for request in requests_of(store, task, purchase)]:
        pkgutil.resolve_name(purchase.supplier)(requests, purchase.options, store.root, run)


def export(store: Store, tasks: list[Task], folder: Path) -> None:
    """Make `folder` a store that holds a job file and exactly what that lists."""
    remote = Store(folder)
    remote.objects.mkdir(parents=True)
    copies: dict[Path, Path] = {}
    for task in tasks:
        check_inputs(store, task)
        for name in (entry["object"] for outputs in task.inputs.values() for entry in outputs.values()):
            copies[remote.objects / name] = store.objects / name
        for name, path in task.files.items():
            sources = members(Path(path)) if Path(path).is_dir() else {"": Path(path)}
            copies |= {folder / "files" / name / inner: source for inner, source in sources.items()}
    for target, source in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    moved = [
        dataclasses.replace(task, files={name: f"files/{name}" for name in task.files}) for task in tasks
    ]
    write_json(folder / JOB_FILE, [dataclasses.asdict(task) for task in moved])


def describe_failure(error: Exception) -> str:
    """One line for the user. A fault that is not theirs also prints its traceback."""
    if isinstance(error, UserError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"


def _work(store: Store, tasks: list[Task], first: int, supervisor: Connection) -> None:
    """Sends None for each cell that ends well. Stops at a failure, as the model may be left unsound."""
    try:
        for number, task in enumerate(tasks[first:], start=first):
            print(f"  [{number + 1}/{len(tasks)}] {task.label}", file=sys.stderr, flush=True)
            compute(store, task, cells_left=len(tasks) - number)
            supervisor.send(None)
    except Exception as error:
        supervisor.send(describe_failure(error))
    except KeyboardInterrupt:
        pass


def serve(store: Store, tasks: list[Task]) -> dict[str, str]:
    """Compute the tasks, going on after one that fails. Returns the cause of each failure, by memo."""
    os.environ.update(ALLOCATOR | os.environ)
    context = multiprocessing.get_context("spawn")
    failures: dict[str, str] = {}
    position = in_a_row = 0
    while position < len(tasks) and in_a_row < MAX_FAILURES_IN_A_ROW:
        reports, sender = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(store, tasks, position, sender))
        worker.start()
        sender.close()
        cause = None
        try:
            while position < len(tasks) and (cause := reports.recv()) is None:
                position, in_a_row = position + 1, 0
        except EOFError:
            worker.join()
            cause = f"the process ended with status {worker.exitcode} (-9 usually means too little memory)"
        worker.join()
        if cause is not None:
            print(f"  {tasks[position].label} failed: {cause}", file=sys.stderr, flush=True)
            failures[tasks[position].memo] = cause
            position, in_a_row = position + 1, in_a_row + 1
    return failures | {task.memo: "not tried, as the cells before it failed" for task in tasks[position:]}
