"""Finds what is damaged in a store, and leaves it so that the next run rebuilds that and no more.

Nothing is deleted. A damaged file is renamed, and put back from another copy of it if there is one."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from personarig.errors import UserError
from personarig.store.files import digest, file_digest, write_json
from personarig.store.inventory import Inventory, is_sound
from personarig.store.ledger import Ledger
from personarig.store.storage import Record, Store, memo_names, objects_of

SET_ASIDE = ".damaged"
RESTORE = "Restore it from a copy."
PAID_FOR = (
    " Paid answers rest on it, and sampled text that comes back different is paid for again, so first "
    "restore it from a copy if you have one."
)


@dataclass(frozen=True)
class Damage:
    path: Path
    text: str  # what is wrong, and what happens next


def _set_aside(path: Path) -> None:
    path.replace(path.with_name(path.name + SET_ASIDE))


class Inspection:
    def __init__(self, store: Store) -> None:
        # Records first: a run that is going on writes them after their payloads.
        self.store, self.inventory = store, Inventory(store)
        self.views = {name: view for name, view in self.inventory.views.items() if is_sound(view)}
        self.payloads = [path for path in sorted(store.objects.glob("[!.]*")) if path.suffix != SET_ASIDE]
        self.bytes = sum(path.stat().st_size for path in self.payloads)

    def mend(self) -> Iterator[Damage]:
        with ThreadPoolExecutor() as pool:
            digests = dict(zip(self.payloads, pool.map(file_digest, self.payloads), strict=True))
        sizes = {path.name: path.stat().st_size for path, found in digests.items() if found == path.stem}
        faulty = {*self.inventory.unreadable, *self._altered(sizes)}
        sound = {path: record for path, record in self.inventory.records.items() if path not in faulty}
        for path in sorted(faulty):
            yield self._mend_record(path, sound)
        yield from self._mend_payloads(set(sizes), sound)
        yield from self._ledgers(sound)
        for view in (view for name, view in self.inventory.views.items() if name not in self.views):
            text = (
                f"cannot be read, so {view.folder} may show older results. Delete that folder and run again."
            )
            yield Damage(view.index, text)

    def _altered(self, sizes: dict[str, int]) -> Iterator[Path]:
        """Records that can be read, but contradict their own name, a sound payload or their other copies."""
        records, kinds = self.inventory.records, self.inventory.memo_kinds
        contents = {path: digest(record) for path, record in records.items()}
        copies = Counter(contents.values())
        agreed = {mark for path, one in records.items() if copies[contents[path]] > 1 for mark in _marks(one)}
        for path, record in records.items():
            same_cell, same_bytes = _marks(record)
            outvoted = copies[contents[path]] == 1 and (
                same_cell in agreed or (path not in kinds and same_bytes in agreed)
            )
            entries = record["outputs"].values()
            wrong_size = any(sizes.get(entry["object"], entry["size"]) != entry["size"] for entry in entries)
            if outvoted or wrong_size or kinds.get(path, "manifest") is None:
                yield path

    def _mend_record(self, path: Path, sound: dict[Path, Record]) -> Damage:
        _set_aside(path)
        if path.parent != self.store.memos:
            return Damage(path, "is damaged. The next run that needs it writes it again.")
        copies = [record for record in sound.values() if path.stem in memo_names(record).values()]
        if len({digest(record["outputs"]) for record in copies}) == 1:
            write_json(path, copies[0])
            return Damage(path, "was damaged, and is now restored from another record of the same result.")
        return Damage(
            path, "is damaged. A run that needs its result, and finds no other record, computes it."
        )

    def _mend_payloads(self, whole: set[str], sound: dict[Path, Record]) -> Iterator[Damage]:
        """A missing payload that no experiment uses is no damage: nothing would ever rebuild it."""
        users = defaultdict(list)
        for view in self.views.values():
            for label, address in view.cells.items():
                record = sound.get(self.store.manifest(address))
                for file, entry in record["outputs"].items() if record else ():
                    users[entry["object"]].append(f"{file} of {label} in '{view.folder.name}'")
            for file, entry in view.files.items():
                users.setdefault(entry["object"], [f"{file} in '{view.folder.name}'"])
        paid = objects_of(*(sound[path]["outputs"] for path in self.inventory.paid & sound.keys()))
        for name in sorted({*users, *(path.name for path in self.payloads)} - whole):
            if present := (path := self.store.objects / name).exists():
                _set_aside(path)
            state = "damaged" if present else "missing"
            warning = PAID_FOR * (name in paid)
            if name not in users:
                yield Damage(path, f"is {state}. No experiment's view uses it.{warning}")
            elif copy := self._restore(path):
                yield Damage(path, f"({users[name][0]}) was {state}, and is now restored from {copy}.")
            else:
                yield Damage(path, f"({users[name][0]}) is {state}. The next run computes it again.{warning}")

    def _restore(self, payload: Path) -> Path | None:
        """Small files of a view are copies."""
        for view in self.views.values():
            for copy in (
                view.folder / name for name, one in view.files.items() if one["object"] == payload.name
            ):
                if copy.is_file() and file_digest(copy) == payload.stem:
                    with self.store.scratch(payload.stem) as scratch:
                        shutil.copyfile(copy, scratch / payload.name)
                        self.store.take(scratch)
                    return copy
        return None

    def _ledgers(self, sound: dict[Path, Record]) -> Iterator[Damage]:
        """Entries are only added, so each state that a cell has read must begin today's ledger."""
        read: dict[str, set[str]] = {path.stem: set() for path in self.store.root.glob("ledgers/*.json")}
        for recipe in (record["recipe"] for record in sound.values() if "ledger" in record["recipe"]):
            read.setdefault(recipe["ledger"], set()).add(recipe.get("ledger_state", ""))
        for name, states in read.items():
            ledger = Ledger(self.store.root, name)
            try:
                if not states <= set(ledger.past_states()):
                    yield Damage(ledger.path, f"has lost or changed entries that results rest on. {RESTORE}")
            except UserError:
                yield Damage(ledger.path, f"cannot be read. {RESTORE}")


def _marks(record: Record) -> tuple[str, str]:
    """Two ways to know the copies of one computation, of which damage in one place leaves one whole."""
    when = record["provenance"]
    return digest([when, record["recipe"], record["inputs"]]), digest([when, record["outputs"]])
