"""The readable folder of one experiment. It shows only results that are current.

Small files are copies, so that editing one cannot harm the store. The view removes only what it put
there itself and finds unchanged; anything else that is in the way is renamed and kept."""

import contextlib
import itertools
import os
import shutil
import sys
from pathlib import Path, PurePosixPath

from personarig.errors import UserError
from personarig.store.files import file_digest, read_json, room_for, write_json
from personarig.store.plan import Plan
from personarig.store.storage import FORMAT, Outputs, Store, memo_name

MAX_COPIED_BYTES = 32 * 2**20


class View:
    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store = folder, store
        self.index = store.root / "views" / f"{folder.name}.json"
        index = read_json(self.index) or {}
        self.cells: dict[str, str] = index.get("cells", {})  # label -> address when it was last current
        self.memos: dict[str, str] = index.get("memos", {})  # likewise; what a pin holds on to
        self.files: Outputs = index.get("files", {})

    def is_current(self, plan: Plan) -> bool:
        cells, files = self._wanted(plan)
        return (cells, files) == (self.cells, self.files) and all(self._shows(name, files) for name in files)

    def update(self, plan: Plan) -> None:
        self.cells, wanted = self._wanted(plan)
        for name in [name for name, entry in self.files.items() if wanted.get(name) != entry]:
            self._clear(name, self.files)
        self.files = wanted
        self.memos = {label: memo for label, memo in self.memos.items() if label in self.cells} | {
            cell.label: memo_name(node.record["recipe"], node.record["inputs"])
            for cell, node in plan.node_of.items()
            if node.record
        }
        write_json(self.index, {"format": FORMAT, "cells": self.cells, "memos": self.memos, "files": wanted})
        for name in wanted:
            if not self._shows(name, wanted):
                self._clear(name, wanted)
                with room_for(self.folder / name):
                    self._place(name)

    def _wanted(self, plan: Plan) -> tuple[dict[str, str], Outputs]:
        labels = {cell.label for cell in plan.node_of}
        cells = {label: address for label, address in self.cells.items() if label in labels}
        files: Outputs = {}
        for cell, node in plan.node_of.items():
            if node.record:
                cells[cell.label] = node.address
                if cell.show is not None:
                    outputs = node.record["outputs"].items()
                    files |= {str(PurePosixPath(cell.show, name)): entry for name, entry in outputs}
        return cells, files

    def _link_text(self, name: str, files: Outputs) -> Path:
        target = self.store.objects.resolve() / files[name]["object"]
        return Path(os.path.relpath(target, (self.folder / name).parent.resolve()))

    def _shows(self, name: str, files: Outputs) -> bool:
        if files[name]["size"] <= MAX_COPIED_BYTES:
            return self._is_copy(name, files)
        path = self.folder / name
        return path.is_symlink() and path.readlink() == self._link_text(name, files)

    def _is_copy(self, name: str, files: Outputs) -> bool:
        path = self.folder / name
        return path.is_file() and file_digest(path) == Path(files[name]["object"]).stem

    def _clear(self, name: str, files: Outputs) -> None:
        path = self.folder / name
        is_our_link = path.is_symlink() and path.readlink().name == files[name]["object"]
        if is_our_link or self._is_copy(name, files):
            path.unlink()
            for parent in PurePosixPath(name).parents[:-1]:
                with contextlib.suppress(OSError):
                    (self.folder / parent).rmdir()
        elif os.path.lexists(path):
            candidates = (path.with_name(f"{path.name}.yours-{number}") for number in itertools.count(1))
            kept = path.rename(next(candidate for candidate in candidates if not os.path.lexists(candidate)))
            print(f"{path} was changed by hand. Your version is kept as {kept.name}.", file=sys.stderr)

    def _place(self, name: str) -> None:
        path, entry = self.folder / name, self.files[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry["size"] > MAX_COPIED_BYTES:
            path.symlink_to(self._link_text(name, self.files))
        elif self.store.verify({name: entry}):
            draft = path.with_name(f".{path.name}")
            shutil.copyfile(self.store.objects / entry["object"], draft)
            draft.replace(path)
        else:
            raise UserError(f"The stored copy of {path} was damaged. Run again to rebuild it.")
