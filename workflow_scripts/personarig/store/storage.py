"""The store on disk.

objects/<sha256>.<ext>          a payload, read-only
memo/<hash>.json                hash(recipe, input bytes) -> payloads; written last
manifests/<stage>/<key>.json    the memo's record again, at the only path that Snakemake knows

Two more memos leave the code out of that hash: the latest result, and the one that a purchase rests on.
That is how a stage is pinned, and how new code is stopped from replacing what was paid for.
"""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

from filelock import FileLock, Timeout

from personarig.errors import UserError
from personarig.store.files import digest, file_digest, members, read_json, write_json
from personarig.store.ledger import Ledger

FORMAT = 1
STORE_FOLDER = "store"  # inside the results folder, beside the views
CLEANING = "gc"  # the lock that is held while unused results are removed

Recipe = dict[str, Any]  # stage, function, settings, cell, uses and code
Outputs = dict[str, dict[str, Any]]  # file name -> its "object" and "size"
# What becomes of a stored result when nothing but its stage's code has changed.
OnCodeChange = Literal["redo", "keep", "ask"]


class Record(TypedDict):
    format: int
    recipe: Recipe
    inputs: dict[str, Outputs]
    outputs: Outputs
    provenance: dict[str, Any]


def memo_name(recipe: Recipe, inputs: Mapping[str, Outputs]) -> str:
    return digest([recipe, inputs])


def _by_any_code(recipe: Recipe, inputs: Mapping[str, Outputs], which: Literal["latest", "paid"]) -> str:
    return memo_name({**recipe, "code": which}, inputs)


def memo_names(record: Record) -> dict[str, str]:
    """The three memos that may hold this record."""
    recipe, inputs = record["recipe"], record["inputs"]
    return {
        "exact": memo_name(recipe, inputs),
        "latest": _by_any_code(recipe, inputs, "latest"),
        "paid": _by_any_code(recipe, inputs, "paid"),
    }


def used_files(recipe: Recipe, input_name: str, outputs: Outputs) -> Outputs:
    """The part of an upstream cell's result that a stage gets."""
    names = recipe["uses"].get(input_name.partition("/")[0], outputs)
    return {name: entry for name, entry in outputs.items() if name in names}


def is_outputs(value: object) -> bool:
    return isinstance(value, dict) and all(
        isinstance(entry, dict)
        and isinstance(entry.get("object"), str)
        and isinstance(entry.get("size"), int)
        for entry in value.values()
    )


def read_record(path: Path) -> Record | None:
    """None if the file is missing, or so damaged that it has lost a record's shape."""
    match record := read_json(path):
        case {"format": int(version)} if version > FORMAT:
            raise UserError(
                f"{path} was written by a later version of personarig. Upgrade to use these results."
            )
        case {
            "format": int(),
            "recipe": {"stage": str(), "settings": dict(), "cell": dict(), "uses": dict(), "code": dict()},
            "inputs": dict(inputs),
            "outputs": outputs,
            "provenance": dict(),
        } if all(map(is_outputs, [outputs, *inputs.values()])):
            return record
    return None


def objects_of(*outputs: Outputs) -> set[str]:
    return {entry["object"] for files in outputs for entry in files.values()}


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.objects, self.memos, self.manifests = root / "objects", root / "memo", root / "manifests"

    def manifest(self, address: str) -> Path:
        """An address is "stage/key"."""
        return self.manifests / f"{address}.json"

    def holds(self, outputs: Outputs) -> bool:
        """Whether each payload is there at its size. Reads no payload and changes nothing."""
        paths = [(self.objects / entry["object"], entry["size"]) for entry in outputs.values()]
        return all(path.is_file() and path.stat().st_size == size for path, size in paths)

    def verify(self, outputs: Outputs) -> bool:
        """Rehashes the payloads, and drops any that is damaged so that the next plan makes it again."""
        for entry in outputs.values():
            path = self.objects / entry["object"]
            if path.is_file() and file_digest(path) != path.stem:
                path.unlink(missing_ok=True)
        return self.holds(outputs)

    def recall(self, memo: str) -> Record | None:
        record = read_record(self.memos / f"{memo}.json")
        return record if record and self.holds(record["outputs"]) else None

    def find(
        self, recipe: Recipe, inputs: Mapping[str, Outputs], rule: OnCodeChange, last_used: str | None = None
    ) -> Record | None:
        """`last_used` is the experiment's last memo for this cell. A pin keeps to that while it fits."""
        exact = self.recall(memo_name(recipe, inputs))
        if rule == "keep":
            own = self.recall(last_used) if last_used else None
            if own and memo_names(own)["latest"] == _by_any_code(recipe, inputs, "latest"):
                return own
            paid, latest = (self.recall(_by_any_code(recipe, inputs, which)) for which in ("paid", "latest"))
            return paid or exact or latest
        return None if rule == "ask" and self.would_replace_paid(recipe, inputs) else exact

    def would_replace_paid(self, recipe: Recipe, inputs: Mapping[str, Outputs]) -> bool:
        """Whether a purchase rests on this cell's result by other code, and this code may give another."""
        paid = self.recall(_by_any_code(recipe, inputs, "paid"))
        if not paid or paid["recipe"] == recipe:
            return False
        exact = self.recall(memo_name(recipe, inputs))
        return not exact or exact["outputs"] != paid["outputs"]

    def remember(self, record: Record) -> None:
        for kind in ("latest", "exact"):
            write_json(self.memos / f"{memo_names(record)[kind]}.json", record)

    def mark_paid(self, record: Record) -> None:
        write_json(self.memos / f"{memo_names(record)['paid']}.json", record)

    def records(self) -> dict[Path, Record | None]:
        """Every memo and manifest. One that cannot be read is None."""
        paths = [*self.memos.glob("*.json"), *self.manifests.glob("*/*.json")]
        return {path: read_record(path) for path in sorted(paths)}

    def experiments(self) -> list[str]:
        return sorted(index.stem for index in self.root.glob("views/*.json"))

    def as_of_now(self, recipe: Recipe) -> Recipe:
        """With the state of the ledger that it reads. That is in its memo, but cannot be in its key."""
        if "ledger" not in recipe:
            return recipe
        return {**recipe, "ledger_state": digest(Ledger(self.root, recipe["ledger"]).entries())}

    def take(self, folder: Path) -> Outputs:
        """Move a folder's files into the store."""
        self.objects.mkdir(exist_ok=True)
        outputs: Outputs = {}
        for name, path in members(folder).items():
            outputs[name] = {"object": file_digest(path) + path.suffix, "size": path.stat().st_size}
            path.chmod(0o444)
            path.replace(self.objects / outputs[name]["object"])
        return outputs

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / "locks" / name)

    def wait_for_cleaning(self) -> None:
        """A run calls this after it has taken its own lock, which keeps any later cleaning from starting."""
        if Path((lock := self.lock(CLEANING)).lock_file).exists():
            with lock:
                pass

    @contextlib.contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder on the store's disk. Whoever else asks for this name waits."""
        folder = self.root / "tmp" / name
        with self.lock(name):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def sweep(self) -> None:
        """Remove the scratch folders of killed jobs."""
        for folder in self.root.glob("tmp/*"):
            with contextlib.suppress(Timeout), self.lock(folder.name).acquire(blocking=False):
                shutil.rmtree(folder, ignore_errors=True)
