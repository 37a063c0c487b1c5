"""Everything that a store has on record, read once, and which of it the experiments use."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from personarig.store.files import digest, read_json
from personarig.store.storage import Recipe, Record, Store, is_outputs, memo_names, objects_of
from personarig.store.view import View


def is_sound(view: View) -> bool:
    """Whether its index can be read."""
    match read_json(view.index):
        case {"cells": dict(), "files": files}:
            return is_outputs(files)
    return False


def any_code(recipe: Recipe) -> str:
    return digest({**recipe, "code": None})


class Inventory:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.views = {name: View(store.root.parent / name, store) for name in store.experiments()}
        found = store.records()
        self.unreadable = [path for path, record in found.items() if record is None]
        self.records = {path: record for path, record in found.items() if record}
        # By path, for each memo: "exact", "latest", "paid", or None if its content no longer fits its name.
        self.memo_kinds = {
            path: {name: kind for kind, name in memo_names(record).items()}.get(path.stem)
            for path, record in self.records.items()
            if path.parent == store.memos
        }

    @functools.cached_property
    def paid(self) -> set[Path]:
        """The records of purchases and of all that they rest on, whatever has replaced those since."""
        makers = defaultdict(list)
        for path, record in self.records.items():
            for name, entry in record["outputs"].items():
                makers[name, entry["object"]].append(path)
        found = {path for path, kind in self.memo_kinds.items() if kind == "paid"}
        todo = list(found)
        while todo:
            for files in self.records[todo.pop()]["inputs"].values():
                for name, entry in files.items():
                    todo += (new := makers.pop((name, entry["object"]), []))
                    found.update(new)
        return found

    def manifests_of(self, view: View) -> set[Path]:
        return set(map(self.store.manifest, view.cells.values()))

    def with_memos(self, paths: Iterable[Path]) -> set[Path]:
        """These records, and the memos by which a plan finds them, pinned or not."""
        held = self.records.keys() & set(paths)
        names = {name for path in held for name in memo_names(self.records[path]).values()}
        return held | self.records.keys() & {self.store.memos / f"{name}.json" for name in names}

    def objects(self, paths: Iterable[Path]) -> set[str]:
        """That these records read or wrote."""
        records = [self.records[path] for path in paths]
        return {name for one in records for name in objects_of(one["outputs"], *one["inputs"].values())}

    def reachable(self, manifests: Collection[Path], planned: Iterable[Recipe] = ()) -> set[Path]:
        """The records that a plan of these cells could find.

        A cell that has ended may have no manifest yet, or an outdated one. So every memo counts that has
        one of their recipes and whose inputs are reachable. Where a manifest is missing, the recipe is not
        known, and any of that stage counts."""
        found = self.with_memos(manifests)
        known = [self.records[path]["recipe"] for path in manifests if path in self.records]
        recipes = [self.store.as_of_now(recipe) for recipe in (*known, *planned)]
        exact, latest = set(map(digest, recipes)), set(map(any_code, recipes))
        open_stages = {path.parent.name for path in manifests if path not in self.records}

        def is_wanted(record: Record, kind: str | None) -> bool:
            recipe = record["recipe"]
            return recipe["stage"] in open_stages or (
                any_code(recipe) in latest if kind == "latest" else digest(recipe) in exact
            )

        waiting = {
            path: objects_of(*self.records[path]["inputs"].values())
            for path, kind in self.memo_kinds.items()
            if path not in found and is_wanted(self.records[path], kind)
        }
        available = self.objects(found)
        while ready := self.with_memos(path for path, inputs in waiting.items() if inputs <= available):
            found |= ready
            available |= self.objects(ready)
            waiting = {path: inputs for path, inputs in waiting.items() if path not in ready}
        return found
