"""Computing one cell, or finding that the store already holds it."""

import functools
import os
import pkgutil
import platform
import shutil
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from personarig.errors import UserError
from personarig.store.files import content_name, read_json, room_for
from personarig.store.fingerprint import Fingerprints
from personarig.store.job import Job
from personarig.store.recipes import as_attributes
from personarig.store.storage import (
    FORMAT,
    OnCodeChange,
    Outputs,
    Recipe,
    Record,
    Store,
    memo_name,
    read_record,
    used_files,
)
from personarig.store.summary import Step, read_lineage

LIBRARIES = (
    "datasets",
    "matplotlib",
    "numpy",
    "pandas",
    "peft",
    "pyarrow",
    "scipy",
    "torch",
    "transformers",
    "vllm",
)

# A process imports its code and loads its model once, so it checks them once.
_fingerprints = Fingerprints()
_content_name = functools.cache(content_name)


@dataclass(frozen=True)
class Task:
    """A cell whose input bytes are known. It needs nothing but the objects and files that it names."""

    label: str
    recipe: Recipe
    files: dict[str, str]  # content name -> path
    inputs: dict[str, Outputs]
    on_code_change: OnCodeChange = "redo"
    lineage: dict[str, Step] = field(default_factory=dict)
    work: dict[str, float] = field(default_factory=dict)  # its estimated size, to give a rate
    last_used: str | None = None

    @property
    def memo(self) -> str:
        return memo_name(self.recipe, self.inputs)


@dataclass(frozen=True)
class Order:
    """A cell as the plan pinned it, before its upstream cells had run."""

    label: str
    address: str
    recipe: Recipe
    files: dict[str, str]
    upstream: dict[str, str]  # input name -> address
    batched: bool
    on_code_change: OnCodeChange
    todo: tuple[str, str] | None
    run: str  # its folder
    lineage: dict[str, Any] = field(default_factory=dict)
    work: dict[str, float] = field(default_factory=dict)
    last_used: str | None = None

    def own_manifest(self, address: str) -> Path:
        """This run's copy. Snakemake in another folder removes the shared one before it writes it again."""
        return Path(self.run, "manifests", f"{address}.json")

    def needs_batch(self, store: Store) -> bool:
        """A cell with nothing to do is computed by its own rule, so that it takes no GPU."""
        if not self.todo:
            return self.batched
        name, file = self.todo
        return read_json(store.objects / self.task(store).inputs[name][file]["object"]) not in ({}, [])

    def task(self, store: Store) -> Task:
        def manifest(address: str) -> Record:
            if record := read_record(self.own_manifest(address)) or read_record(store.manifest(address)):
                return record
            raise UserError(f"{self.label} needs {store.manifest(address)}, which is gone. Run again.")

        inputs = {
            name: used_files(self.recipe, name, manifest(address)["outputs"])
            for name, address in self.upstream.items()
        }
        lineage = read_lineage(store, self.lineage, self.upstream, manifest)
        return Task(
            self.label,
            store.as_of_now(self.recipe),
            self.files,
            inputs,
            self.on_code_change,
            lineage,
            self.work,
            self.last_used,
        )


def finished(store: Store, task: Task) -> Record | None:
    record = store.find(task.recipe, task.inputs, task.on_code_change, task.last_used)
    return record if record and store.verify(record["outputs"]) else None


def consent_needed(stages: list[str]) -> UserError:
    names = f"[{', '.join(stages)}]"
    return UserError(
        f"Only the code has changed for {names}, on whose results paid answers rest. Sampled text does not "
        "come back the same, so running it again can mean paying again. Add one of these to your config:\n"
        f"  pin: {names}    # keep the stored results\n"
        f"  redo: {names}   # run the new code"
    )


def check_inputs(store: Store, task: Task) -> None:
    if task.on_code_change == "ask" and store.would_replace_paid(task.recipe, task.inputs):
        raise consent_needed([task.recipe["stage"]])
    changed = [path for name, path in task.files.items() if _content_name(Path(path)) != name]
    if _fingerprints.of(task.recipe["function"]) != task.recipe["code"]:
        changed.append(f"The code of {task.recipe['stage']}")
    if changed:
        raise UserError(f"{changed[0]} changed after this run was planned. Run again.")
    for name, outputs in task.inputs.items():
        if not store.verify(outputs):
            raise UserError(
                f"The stored input '{name}' of {task.label} was damaged. Run again to rebuild it."
            )


def open_job(store: Store, task: Task, scratch: Path, cells_left: int = 1) -> tuple[Any, Job]:
    """The two arguments of a stage function."""
    check_inputs(store, task)
    inputs = {name: scratch / "in" / str(number) for number, name in enumerate(task.inputs)}
    for name, folder in inputs.items():
        _link(store, task.inputs[name], folder)
    (out := scratch / "out").mkdir()
    files = {name: Path(path) for name, path in task.files.items()}
    settings, cell = (as_attributes(task.recipe[part], files) for part in ("settings", "cell"))
    return settings, Job(cell, inputs, out, store.root, cells_left, task.lineage)


def compute(store: Store, task: Task, cells_left: int = 1) -> Record:
    with room_for(store.root), store.scratch(task.memo) as scratch:
        # Looking under the lock also finds what another run finished while this one waited.
        if not task.lineage and (record := finished(store, task)):
            return record
        settings, job = open_job(store, task, scratch, cells_left)
        function = pkgutil.resolve_name(task.recipe["function"])
        started = time.monotonic()
        function(settings, job)
        provenance = _provenance(time.monotonic() - started) | {"work": task.work}
        record = Record(
            format=FORMAT,
            recipe=task.recipe,
            inputs=task.inputs,
            outputs=store.take(job.out),
            provenance=provenance,
        )
        store.remember(record)
        shutil.rmtree(job.partial, ignore_errors=True)
        return record


def _link(store: Store, outputs: Outputs, folder: Path) -> None:
    for name, entry in outputs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to((store.objects / entry["object"]).absolute())


def _provenance(seconds: float) -> dict[str, Any]:
    torch = sys.modules.get("torch")
    return {
        "seconds": round(seconds, 3),
        "python": platform.python_version(),
        "libraries": {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules},
        "processor": f"{platform.machine()}, {os.cpu_count()} cores",
        "gpu": torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None,
    }
