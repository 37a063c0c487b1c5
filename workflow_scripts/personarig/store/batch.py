"""Many cells in one process, so that a model is loaded once. Each cell is stored as it ends."""

import multiprocessing
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from personarig.errors import UserError
from personarig.store.files import read_json
from personarig.store.graph import Purchase
from personarig.store.storage import Store
from personarig.store.tasks import Order, Task, compute, finished, open_job

MAX_FAILURES_IN_A_ROW = 2  # or a broken model would be loaded once per cell
# glibc would hand each large tensor back to the kernel and fault it in again: a tenth of the time on a CPU.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


def pinned(job: Path) -> Any:
    if (content := read_json(job)) is None:
        raise UserError(f"There is no job file {job}. A run writes it as it starts, unless given --no-hooks.")
    return content


@dataclass(frozen=True)
class PinnedBatch:
    """A batch's job file. It has either a purchase or an environment."""

    orders: list[dict[str, Any]]
    environment: str = ""
    repositories: Sequence[str] = ()  # its models on the Hub
    purchase: dict[str, Any] | None = None
    rests_on: Sequence[str] = ()  # the addresses of all that feeds the purchase

    def missing(self, store: Store) -> list[Task]:
        orders = [Order(**order) for order in self.orders]
        tasks = {task.memo: task for task in (one.task(store) for one in orders if one.needs_batch(store))}
        return [task for task in tasks.values() if not finished(store, task)]


def requests_of(store: Store, task: Task, purchase: Purchase) -> list[Any]:
    with store.scratch(task.memo) as scratch:
        return pkgutil.resolve_name(purchase.requests)(*open_job(store, task, scratch))


def buy(store: Store, tasks: list[Task], purchase: Purchase, run: str) -> None:
    """Hand the supplier what all the tasks need, in one call."""
    if requests := [request for task in tasks for request in requests_of(store, task, purchase)]:
        pkgutil.resolve_name(purchase.supplier)(requests, purchase.options, store.root, run)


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
