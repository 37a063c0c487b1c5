"""How a batch crosses to a machine that shares no files with the store, and how its cells come back."""

import dataclasses
import importlib.util
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from personarig.store.files import file_digest, members, write_json
from personarig.store.job import PARTIAL_FOLDER
from personarig.store.storage import Outputs, Record, Store, memo_name
from personarig.store.tasks import Task, check_inputs, finished

TASKS_FILE = "tasks.json"


def packages(tasks: Iterable[Task]) -> dict[str, Path]:
    """The folders of the code that this process runs, whether they are a checkout's or installed."""
    names = {"personarig", *(task.recipe["function"].partition(".")[0] for task in tasks)}
    specs = {name: importlib.util.find_spec(name) for name in names}
    return {name: Path(spec.origin).parent for name, spec in specs.items() if spec and spec.origin}


def link_all(sources: Mapping[str, Path], folder: Path) -> None:
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(source.absolute())


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    write_json(path, [dataclasses.asdict(task) for task in tasks])


def outgoing(store: Store, tasks: Sequence[Task], folder: Path, job: str) -> None:
    """Makes `folder` a store of links to exactly what the tasks read. Their list and code go under `job`.

    Inputs are hashed first, or a damaged one would be found only after renting."""
    sources: dict[str, Path] = {}
    for task in tasks:
        check_inputs(store, task)
        for name in (entry["object"] for outputs in task.inputs.values() for entry in outputs.values()):
            sources[f"objects/{name}"] = store.objects / name
        for name, path in task.files.items():
            if Path(path).is_dir():
                sources |= {f"files/{name}/{inner}": one for inner, one in members(Path(path)).items()}
            else:
                sources[f"files/{name}"] = Path(path)
        saved = f"{PARTIAL_FOLDER}/{task.memo}"
        sources |= {f"{saved}/{name}": path for name, path in members(store.root / saved).items()}
    for package, root in packages(tasks).items():
        code = {name: path for name, path in members(root).items() if "__pycache__" not in name}
        sources |= {f"{job}/code/{package}/{name}": path for name, path in code.items()}
    link_all(sources, folder)
    moved = (
        dataclasses.replace(task, files={name: f"files/{name}" for name in task.files}) for task in tasks
    )
    write_tasks(folder / job / TASKS_FILE, moved)


def answers(record: Record, task: Task) -> bool:
    """Whether a record from elsewhere is this task's, and names no file outside the store or the view."""
    return memo_name(record["recipe"], record["inputs"]) == task.memo and all(
        re.fullmatch(r"[0-9a-f]{64}(\.\w+)?", entry["object"])
        and not {"/", ".."} & {*PurePosixPath(name).parts}
        for name, entry in record["outputs"].items()
    )


def _arrived(store: Store, outputs: Outputs, folder: Path) -> bool:
    for entry in outputs.values():
        path = folder / "objects" / entry["object"]
        if path.is_file() and file_digest(path) == path.stem:
            path.chmod(0o444)
            store.objects.mkdir(exist_ok=True)
            path.replace(store.objects / path.name)
        path.unlink(missing_ok=True)
    return store.holds(outputs)


def adopt(store: Store, task: Task, record: Record, folder: Path) -> bool:
    """Takes in a cell whose objects were fetched to `folder`: checked objects first, and the memo last.

    False if one is missing or damaged, so that it must be fetched again."""
    with store.lock(task.memo):
        if not finished(store, task):  # what another run stored meanwhile stands
            if not _arrived(store, record["outputs"], folder):
                return False
            store.remember(record)
        shutil.rmtree(store.root / PARTIAL_FOLDER / task.memo, ignore_errors=True)
    return True


def adopt_partial(store: Store, task: Task, fetched: Path) -> None:
    """Keeps an unfinished cell's last saved step, in place of any earlier one."""
    target = store.root / PARTIAL_FOLDER / task.memo
    with store.lock(task.memo):
        target.parent.mkdir(exist_ok=True)
        if target.exists():
            earlier = target.rename(fetched.with_suffix(".earlier"))
            shutil.rmtree(earlier)
        fetched.rename(target)
